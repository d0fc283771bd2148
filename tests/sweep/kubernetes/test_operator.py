"""The fixtures build the control plane up in stages, so the first two tests come first."""

import json
import re
import signal
import time
import urllib.request

import pytest
import yaml

from resim_dask import InputError, open_cube, run_study
from resim_dask.studies import load_study
from tests.sweep.support import (
    ROOT,
    assert_right,
    assert_same,
    count_done,
    resim,
    start_driver,
    start_resim,
    wait_until,
)
from tests.sweep.toy import Toy

pytestmark = pytest.mark.kubernetes
CLUSTER = ROOT / "cluster.yaml"


def edited(tmp_path, change):
    cluster = yaml.safe_load(CLUSTER.read_text())
    change(cluster)
    (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(cluster))
    return tmp_path / "cluster.yaml"


def container(cluster, component):
    return cluster["spec"][component]["spec"]["containers"][0]


def worker_pods(plane, *options):
    wanted = "dask.org/component=worker"
    return plane.kubectl("get", "pods", "-l", wanted, "-o", "name", *options).split()


def test_without_the_operators_definitions(api_server, tmp_path):
    with pytest.raises(InputError, match="install the dask-kubernetes operator"):
        run_study(Toy(), tmp_path / "s", cluster=CLUSTER)


def test_without_a_running_operator(control_plane, tmp_path):
    with pytest.raises(InputError, match="operator did not act"):
        run_study(Toy(), tmp_path / "s", cluster=CLUSTER, wait=1)
    assert not control_plane.resources()
    assert not (tmp_path / "s").exists()


def test_a_namespace_without_the_role_is_refused(control_plane, tmp_path):
    cluster = edited(tmp_path, lambda cluster: cluster["metadata"].update(namespace="kube-public"))
    with pytest.raises(InputError, match=r'forbidden.*"driver" cannot create'):
        run_study(Toy(), tmp_path / "s", cluster=cluster)


def test_the_study_survives_a_deleted_pod_and_equals_the_local_one(kubernetes, tmp_path):
    job = yaml.safe_load((ROOT / "jobs/paper.yaml").read_text()) | {"replicates": 100}
    (tmp_path / "job.yaml").write_text(yaml.safe_dump(job))
    store = tmp_path / "remote.zarr"
    local = run_study(job, tmp_path / "local.zarr")
    run = ("run", tmp_path / "job.yaml", "--store", store, "--cluster", CLUSTER, "--workers", 2)
    with start_resim(*run) as driver:
        line = next(line for line in driver.stderr if line.startswith("Dashboard"))
        with urllib.request.urlopen(re.search(r"http://127\.0\.0\.1\S+", line)[0]) as page:
            assert b"Dask" in page.read()
        wait_until(lambda: count_done(store) > 0, 120)
        kubernetes.kubectl("delete", worker_pods(kubernetes)[0], "--timeout=20s")
        assert count_done(store) < local["status"].size
        _, errors = driver.communicate(timeout=180)
    assert driver.returncode == 0, errors
    assert "Traceback" not in errors
    assert_same(open_cube(store), local)
    assert json.loads(resim("status", store, "--json").stdout)["failed"] == 0


def test_it_scales_up_in_its_own_namespace_and_ctrl_c_removes_it(kubernetes, tmp_path):
    def change(cluster):
        cluster["metadata"] |= {"namespace": "lab", "annotations": {"resim-dask/max-workers": "2"}}
        cluster["spec"]["worker"]["replicas"] = 1

    kubernetes.kubectl("create", "namespace", "lab")
    kubernetes.grant_documented_role("lab")
    toy, store = Toy(replicates=2000, pause=0.05), tmp_path / "s"
    with start_driver(toy, store, cluster=edited(tmp_path, change)) as driver:
        wait_until(lambda: len(worker_pods(kubernetes, "-n", "lab")) == 2, 90)
        driver.send_signal(signal.SIGINT)
        driver.wait(10)
    assert count_done(store) > 0


def test_the_idle_timeout_removes_a_killed_drivers_cluster(kubernetes, tmp_path):
    cluster = edited(tmp_path, lambda cluster: cluster["spec"].update(idleTimeout=12))
    toy, store = Toy(replicates=200, pause=0.02), tmp_path / "s"
    with start_driver(toy, store, cluster=cluster, workers=1) as driver:
        wait_until(lambda: count_done(store) > 0, 90)
        driver.kill()
    assert kubernetes.resources()
    assert_right(run_study(toy.but(pause=0), store), toy)

    def is_gone():
        # At times the operator finishes its own deletion only when the cluster next changes.
        note = f"looked-at={time.time()}"
        kubernetes.kubectl("annotate", "daskclusters", "--all", "--overwrite", note, check=False)
        return not kubernetes.resources()

    wait_until(is_gone, 90, explain=kubernetes.resources)


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda c: container(c, "scheduler").update(image="absent"), "scheduler.*ImagePullBackOff"),
        (
            lambda c: container(c, "worker").update(args=["dask", "worker", "--nthreads", "many"]),
            "(?s)no worker started.*CrashLoopBackOff.*not a valid integer",
        ),
        (lambda c: c["spec"].update(idleTimout=5), "unknown field.*idleTimout"),
    ],
    ids=["no image", "crashing worker", "misspelt key"],
)
def test_a_cluster_that_never_starts_says_why(kubernetes, tmp_path, change, reason):
    with pytest.raises(InputError, match=reason):
        run_study(Toy(), tmp_path / "s", cluster=edited(tmp_path, change), workers=1, wait=15)


def test_a_generator_in_a_local_file_gives_the_same_scores(kubernetes, tmp_path):
    page = (ROOT / "docs/your-own-study.md").read_text("utf-8")
    for text, name in re.findall(r"```\w+\n(# (mine\.\w+)\n.*?)```", page, re.DOTALL):
        (tmp_path / name).write_text(text, "utf-8")
    local = run_study(tmp_path / "mine.yaml", tmp_path / "local.zarr", workers=1)
    study = load_study(tmp_path / "mine.yaml")
    # The stand-in pods share this disk.
    (tmp_path / "mine.py").unlink()
    remote = run_study(study, tmp_path / "remote.zarr", cluster=CLUSTER, workers=1)
    assert (remote["status"] == 1).all() and remote["score"].equals(local["score"])
