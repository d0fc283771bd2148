"""A real control plane on loopback, with the real operator. .ci/kubernetes provides the tools.

The driver has only the role that docs/clusters.md gives. All else runs as an administrator.
"""

import json
import os
import re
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

    def as_admin(self):
        return os.environ | {"KUBECONFIG": str(self.folder / "admin")}

    def grant_documented_role(self, namespace):
        manual = (ROOT / "docs/clusters.md").read_text("utf-8")
        (role,) = re.findall(r"```yaml\n(apiVersion: rbac.*?)```", manual, re.DOTALL)
        (self.folder / "role.yaml").write_text(role)
        self.kubectl("create", "-n", namespace, "-f", self.folder / "role.yaml")
        binding = "rolebinding", "resim", "--role=resim", "--user=driver"
        self.kubectl("create", "-n", namespace, *binding)

    @contextmanager
    def running(self, name, *command):
        with open(self.folder / f"{name}.log", "a") as log:
            process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.folder, env=self.as_admin()
            )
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
        return subprocess.run(
            command, check=check, capture_output=True, text=True, env=self.as_admin()
        ).stdout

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
    folder = tmp_path_factory.mktemp("kubernetes")
    tokens = {user: secrets.token_hex() for user in ("admin", "driver")}
    plane = ControlPlane(folder)
    (folder / "tokens.csv").write_text(
        "{admin},admin,admin,system:masters\n{driver},driver,driver\n".format_map(tokens)
    )
    subprocess.run(["openssl", "genrsa", "-out", folder / "key.pem", "2048"], check=True)
    server = {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": server}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }
    for user, token in tokens.items():
        users = [{"name": "test", "user": {"token": token}}]
        (folder / user).write_text(json.dumps(config | {"users": users}))
    etcd = """etcd --data-dir=etcd --unsafe-no-fsync --listen-client-urls=http://127.0.0.1:2379
        --advertise-client-urls=http://127.0.0.1:2379 --listen-peer-urls=http://127.0.0.1:2380"""
    apiserver = """kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs
        --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --endpoint-reconciler-type=none
        --service-cluster-ip-range=127.77.0.0/24 --kubelet-preferred-address-types=InternalIP
        --disable-admission-plugins=ServiceAccount --token-auth-file=tokens.csv
        --authorization-mode=RBAC
        --service-account-key-file=key.pem --service-account-signing-key-file=key.pem
        --service-account-issuer=https://127.0.0.1:6443"""
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("KUBECONFIG", str(folder / "driver"))
        # Pods import the toy study from the tests.
        patch.setenv("PYTHONPATH", str(ROOT))
        stack.enter_context(plane.running("etcd", *etcd.split()))
        stack.enter_context(plane.running("apiserver", *apiserver.split()))
        wait_until(lambda: plane.kubectl("get", "--raw=/readyz", check=False) == "ok", 120)
        wait_until(lambda: plane.kubectl("get", "namespace", "default", check=False))
        plane.grant_documented_role("default")
        yield plane


@pytest.fixture(scope="session")
def control_plane(api_server):
    """Runs pods, but has no operator."""
    manager = """kube-controller-manager --kubeconfig=admin --secure-port=0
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
