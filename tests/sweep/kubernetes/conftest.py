"""A real control plane on loopback, with the real operator. .ci/kubernetes provides the tools."""

import json
import os
import secrets
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from tests.sweep.support import ROOT, wait_until


class ControlPlane:
    def __init__(self, folder):
        self.folder = folder

    @contextmanager
    def running(self, name, *command):
        with open(self.folder / f"{name}.log", "a") as log:
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        try:
            yield
        finally:
            process.kill()
            process.wait()

    def operator(self):
        command = "kopf run -m dask_kubernetes.operator.controller --all-namespaces --standalone"
        return self.running("operator", *command.split())

    def kubectl(self, *arguments, check=True):
        command = ["kubectl", "--cache-dir", self.folder / "cache", *arguments]
        return subprocess.run(command, check=check, capture_output=True, text=True).stdout

    def resources(self):
        kinds = "daskclusters,daskworkergroups,daskautoscalers,deploy,replicasets,pods,services"
        names = self.kubectl("get", kinds, "--all-namespaces", "-o", "name").split()
        return [name for name in names if name != "service/kubernetes"]

    def install_crds(self):
        package = Path(find_spec("dask_kubernetes").origin).parent
        self.kubectl("create", "-f", next(package.rglob("crds")))
        self.kubectl("wait", "--for=condition=Established", "crd", "--all")


@pytest.fixture(scope="session")
def api_server(tmp_path_factory):
    """Knows no DaskCluster yet."""
    if "RESIM_TEST_HOSTS" not in os.environ or [n for _, n in socket.if_nameindex()] != ["lo"]:
        pytest.fail("run these tests through .ci/kubernetes, which isolates them")
    folder, token = tmp_path_factory.mktemp("kubernetes"), secrets.token_hex()
    plane = ControlPlane(folder)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    subprocess.run(["openssl", "genrsa", "-out", folder / "key.pem", "2048"], check=True)
    server = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))
    etcd = """etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:2379
        --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380"""
    apiserver = """kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --service-cluster-ip-range=127.77.0.0/24 --kubelet-preferred-address-types=InternalIP
        --disable-admission-plugins=ServiceAccount --token-auth-file=tokens.csv
        --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
        --service-account-issuer=https://127.0.0.1:6443"""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(folder / "kubeconfig"))
        # Pods import the toy study from the tests.
        patch.setenv("PYTHONPATH", str(ROOT))
        stack.enter_context(plane.running("etcd", *etcd.split()))
        stack.enter_context(plane.running("apiserver", *apiserver.split()))
        wait_until(lambda: plane.kubectl("get", "--raw=/readyz", check=False) == "ok", 120)
        yield plane


@pytest.fixture(scope="session")
def control_plane(api_server):
    """Runs pods, but has no operator."""
    manager = """kube-controller-manager --kubeconfig=kubeconfig --secure-port=0
        --leader-elect=false
        --controllers=deployment-controller,replicaset-controller,garbage-collector-controller"""
    kubelet = [sys.executable, Path(__file__).with_name("kubelet.py"), api_server.folder]
    api_server.install_crds()
    with api_server.running("manager", *manager.split()), api_server.running("kubelet", *kubelet):
        yield api_server


@pytest.fixture(scope="session")
def operated(control_plane):
    with control_plane.operator():
        yield control_plane


@pytest.fixture
def kubernetes(operated):
    """The whole of it. Every test must leave nothing behind."""
    yield operated
    wait_until(lambda: not operated.resources(), 60, explain=operated.resources)
