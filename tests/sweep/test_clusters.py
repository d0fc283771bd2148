import os
import re
import socket
import subprocess
import sys
import threading
import time

import dask
import numpy as np
import pytest
import yaml
from distributed import Client, LocalCluster, Security

from resim_dask import InputError, open_cube, run_study
from resim_dask.sweep.cluster import host, shipment
from resim_dask.sweep.cluster.clients import local_client
from resim_dask.sweep.cluster.manifest import read_manifest
from tests.sweep.support import ROOT, assert_right
from tests.sweep.toy import Toy

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "processes": False,
    "threads_per_worker": 1,
}


def test_a_running_scheduler_is_used_and_left_as_it_was(client, store):
    assert_right(run_study(Toy(), store, cluster=client.scheduler.address), Toy())
    assert not host._hosts
    assert client.submit(abs, -1).result() == 1


def test_tls_comes_from_dasks_settings(store, tmp_path):
    security = Security.temporary()
    settings = {"distributed.comm.require-encryption": True}
    (tmp_path / "cert").write_text(security.tls_ca_file)
    (tmp_path / "key").write_text(security.tls_client_key)
    settings["distributed.comm.tls.ca-file"] = str(tmp_path / "cert")
    for part in ("cert", "key"):
        settings[f"distributed.comm.tls.client.{part}"] = str(tmp_path / part)
    with LocalCluster(n_workers=1, protocol="tls://", security=security, **LOOPBACK) as cluster:
        with pytest.raises(InputError, match="cannot reach"):
            run_study(Toy(), store, cluster=cluster.scheduler_address, wait=1)
        with dask.config.set(settings):
            assert_right(run_study(Toy(), store, cluster=cluster.scheduler_address), Toy())


def test_the_documented_tls_file_leaves_local_runs_working(store):
    manual = (ROOT / "docs/clusters.md").read_text("utf-8")
    (text,) = re.findall(r"(?s)```yaml\n(distributed:.*?)```", manual)
    with dask.config.set(dask.config.merge(dask.config.config, yaml.safe_load(text))):
        assert_right(run_study(Toy(), store, workers=1), Toy())


@pytest.mark.parametrize("whose", ["", "learner_"], ids=["kernel", "plug-in"])
def test_the_dashboard_sees_the_memory_and_cpu_of_cells(store, whose):
    class Greedy(Toy):
        def compute(self, *asked):
            held, until = np.ones(400_000_000, np.uint8), time.monotonic() + 2.5
            while time.monotonic() < until:
                held.sum()
            return super().compute(*asked)

    def watch():
        while not over.wait(0.1):
            seen.extend(worker.metrics for worker in client.cluster.scheduler.workers.values())

    seen, over = [], threading.Event()
    with local_client(1) as client:
        (watcher := threading.Thread(target=watch)).start()
        try:
            faults = {(1, "once", 0): "print"} if whose else {}
            run_study(Greedy((1,), ("once",), replicates=1, faults=faults), store, client)
        finally:
            over.set()
            watcher.join()
    assert max(each[f"{whose}cpu"] for each in seen if each.get(f"{whose}memory", 0) > 400e6) > 5


def test_workers_may_come_late_but_not_never(store):
    with (
        LocalCluster(n_workers=0, protocol="tcp://", **LOOPBACK) as cluster,
        Client(cluster) as client,
    ):
        with pytest.raises(InputError, match=r"no worker for 0\.1 s"):
            run_study(Toy(), store, client, wait=0.1)
        threading.Timer(0.5, cluster.scale, [1]).start()
        assert_right(run_study(Toy(), store, client), Toy())


def test_workers_with_other_source_are_refused_before_the_store_is_made(run, store, monkeypatch):
    ours, driver = shipment.fingerprint(), threading.current_thread()
    monkeypatch.setattr(
        shipment,
        "fingerprint",
        lambda: "resim_dask 9" if threading.current_thread() is driver else ours,
    )
    with pytest.raises(InputError, match=r"has resim_dask 0.*this machine has resim_dask 9"):
        run(Toy())
    assert not store.exists()


def test_a_scheduler_that_is_not_there(store):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(InputError, match="cannot reach a scheduler"):
            run_study(Toy(), store, cluster=address, wait=0.2)
    assert not store.exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"workers": 0}, "workers: "),
        ({"workers": 9999}, "workers: 9999 is past the limit"),
        ({"timeout": -1}, "timeout: "),
        ({"cluster": "clutser.yaml"}, "neither a file nor"),
        ({"client": "tcp://127.0.0.1:1"}, "client: give a distributed.Client"),
    ],
)
def test_bad_options_are_named(store, options, words):
    with pytest.raises(InputError, match=words):
        run_study(Toy(), store, **options)
    assert not store.exists()


def test_a_script_needs_no_main_guard_and_its_own_code_travels_by_value(store, tmp_path):
    script = f"""
import sys; sys.path.append({str(ROOT)!r})
from resim_dask import run_study
from resim_dask.sweep.cluster.clients import local_client
from tests.sweep.toy import Toy
print("started")
class Mine(Toy):
    pass
with local_client(1) as client:
    run_study(Mine(), {str(store)!r}, client)
"""
    (tmp_path / "script.py").write_text(script)
    ran = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert ran.stdout == "started\n", ran.stderr
    assert_right(open_cube(store), Toy())


def test_each_run_of_cluster_yaml_gets_its_own_name():
    first, fixed = read_manifest(ROOT / "cluster.yaml"), read_manifest(ROOT / "cluster.yaml", 5)
    assert first.name != fixed.name
    selector = first.cluster["spec"]["scheduler"]["service"]["selector"]
    assert selector["dask.org/cluster-name"] == first.cluster["metadata"]["name"] == first.name
    assert first.scaling == (2, 32)
    assert (fixed.scaling, fixed.cluster["spec"]["worker"]["replicas"]) == (None, 5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"kind": "Pod"}, "not a DaskCluster"),
        ({"spec": None}, "spec.scheduler.service.selector"),
        ({"metadata": {"name": "My_Cluster"}}, "metadata.name"),
        ({"metadata": {"name": "a", "annotations": {"resim-dask/max-workers": "1"}}}, "at least"),
    ],
)
def test_a_bad_cluster_file_is_refused(tmp_path, change, words):
    cluster = yaml.safe_load((ROOT / "cluster.yaml").read_text()) | change
    (tmp_path / "bad.yaml").write_text(yaml.safe_dump(cluster))
    with pytest.raises(InputError, match=words):
        read_manifest(tmp_path / "bad.yaml")


def test_no_variable_is_added_to_the_environment_while_workers_start(monkeypatch):
    for name in ("OMP_NUM_THREADS", "PYTHONHASHSEED"):
        monkeypatch.delenv(name, raising=False)
    before, added = set(os.environ), []
    putenv = os.putenv

    def watched(name, value):
        if os.fsdecode(name) not in os.environ:
            added.append(threading.current_thread())
        putenv(name, value)

    monkeypatch.setattr(os, "putenv", watched)
    with local_client(1):
        assert added and set(added) == {threading.current_thread()}
    assert set(os.environ) == before
