"""Create a DaskCluster for the dask-kubernetes operator, reach its scheduler, and delete it.

This talks to the API server itself. dask-kubernetes' KubeCluster waits for ever on a scheduler
that never starts, ignores the file's namespace and accepts misspelt keys.
"""

import asyncio
import json
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from distributed import Client

from resim_dask.errors import InputError
from resim_dask.sweep.cluster.manifest import API_VERSION, NAME_LABEL, Manifest, read_manifest

T = TypeVar("T")
_POLL_SECONDS = 0.25


class _NotFound(InputError):
    """The API server has no such resource."""


@contextmanager
def kubernetes_client(
    path: Path, workers: int | None, wait: float, note: Callable[[str], None]
) -> Iterator[tuple[Client, str | None]]:
    """A client of a new cluster that has a worker, and its dashboard's address."""
    manifest, deadline = read_manifest(path, workers), time.monotonic() + wait
    with ExitStack() as stack:
        cluster = _Cluster(manifest, stack.enter_context(_background_loop()))
        stack.callback(cluster.delete, note)
        cluster.create()
        note(f"Created the DaskCluster {manifest.name} in the namespace {cluster.namespace}.")

        def wait_for(component: str, ready: Callable[[], T]) -> T:
            while not (found := ready()):
                if time.monotonic() > deadline:
                    raise InputError(
                        f"cluster: no {component} started within {wait:g} s (--wait): "
                        + cluster.why_not(component)
                    )
                time.sleep(_POLL_SECONDS)
            return found

        pod = wait_for("scheduler", cluster.ready_scheduler)
        address = f"127.0.0.1:{cluster.forward(pod, manifest.scheduler_port)}"
        client = wait_for("scheduler", lambda: _client_or_none(address))
        assert client
        stack.enter_context(client)
        cluster.autoscale()
        # An autoscaler that starts from none adds workers only when it sees tasks.
        if not manifest.scaling or manifest.cluster["spec"]["worker"]["replicas"]:
            wait_for("worker", client.nthreads)
        port = manifest.dashboard_port and cluster.forward(pod, manifest.dashboard_port)
        yield client, f"http://127.0.0.1:{port}/status" if port else None


def _client_or_none(address: str) -> Client | None:
    with suppress(OSError):
        return Client(address, timeout=10, set_as_default=False)
    return None


@contextmanager
def _background_loop() -> Iterator[asyncio.AbstractEventLoop]:
    """Port forwarding needs a loop that runs while the driver works, in a notebook too."""
    loop = asyncio.new_event_loop()
    # A dropped connection shows as an error of the client that used it.
    loop.set_exception_handler(lambda *_: None)
    over = asyncio.Event()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(over.wait())

    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(over.set)
        thread.join(0.5)


class _Cluster:
    def __init__(self, manifest: Manifest, loop: asyncio.AbstractEventLoop) -> None:
        try:
            import kr8s.asyncio
        except ImportError:
            raise InputError(
                'cluster: Kubernetes needs the extra `kubernetes`: pip install ".[kubernetes]"'
            ) from None
        self._manifest, self._loop = manifest, loop
        self._api = self._run("connect to Kubernetes", kr8s.asyncio.api())
        self.namespace: str = manifest.namespace or self._api.namespace
        self._ours = f"{NAME_LABEL}={manifest.name}"
        self._may_exist, self._uid = False, ""

    def create(self) -> None:
        # Ctrl-C can come between the request and its answer.
        self._may_exist = True
        try:
            self._uid = self._post("daskclusters", self._manifest.cluster)["metadata"]["uid"]
        except InputError as error:
            self._may_exist = False
            if isinstance(error, _NotFound) and f'"{self.namespace}" not found' not in str(error):
                raise InputError(
                    "cluster: Kubernetes does not know DaskCluster; install the dask-kubernetes "
                    "operator (docs/clusters.md)"
                ) from None
            raise

    def autoscale(self) -> None:
        if self._manifest.scaling:
            self._post("daskautoscalers", self._manifest.autoscaler(self._uid))

    def delete(self, note: Callable[[str], None]) -> None:
        """Kubernetes then removes all that the DaskCluster owns."""
        if not self._may_exist:
            return
        name = self._manifest.name
        # The operator gives the worker group its owner only after a moment.
        for url in (f"daskclusters/{name}", f"daskworkergroups/{name}-default"):
            try:
                self._request("DELETE", url)
            except _NotFound:
                pass
            except InputError as error:
                note(f"{error}\nRemove it with: kubectl delete {url} -n {self.namespace}")

    def ready_scheduler(self) -> Any:
        for pod in self._pods("scheduler"):
            conditions = pod.get("status", {}).get("conditions", ())
            if any(each["type"] == "Ready" and each["status"] == "True" for each in conditions):
                return pod
        return None

    def forward(self, pod: dict[str, Any], port: int) -> int:
        from kr8s.asyncio.objects import Pod

        async def start() -> int:
            forwarder = Pod(pod, api=self._api).portforward(port, "auto", "127.0.0.1")
            return int(await forwarder.start())

        return self._run("forward a port", start())

    def why_not(self, component: str) -> str:
        if pods := self._pods(component):
            return self._trouble(pods[0])
        cluster = self._request("GET", f"daskclusters/{self._manifest.name}")
        if "status" not in cluster:
            return "the dask-kubernetes operator did not act on the DaskCluster; is it running?"
        wanted = {"labelSelector": f"{self._ours},dask.org/component={component}"}
        for deployment in self._request("GET", "deployments", "apps/v1", params=wanted)["items"]:
            for condition in deployment.get("status", {}).get("conditions", ()):
                if condition["type"] == "ReplicaFailure":
                    return str(condition["message"])
        return "it has no pod; see `replicas`, and the operator's log"

    def _trouble(self, pod: dict[str, Any]) -> str:
        name, status = pod["metadata"]["name"], pod.get("status", {})
        states = [each for each in status.get("conditions", ()) if each["status"] != "True"]
        for container in status.get("containerStatuses", ()):
            states += container.get("state", {}).values()
        reasons = [
            f"{state['reason']} {state.get('message', '')}".strip()
            for state in states
            if "reason" in state
        ]
        text = "; ".join([f"the pod {name} is {status.get('phase', 'Pending')}", *reasons])
        with suppress(InputError):
            if log := self._request("GET", f"pods/{name}/log", "v1", params={"tailLines": 10}):
                text += f". Its log ends:\n{log}"
        return text

    def _pods(self, component: str) -> list[dict[str, Any]]:
        wanted = {"labelSelector": f"{self._ours},dask.org/component={component}"}
        return list(self._request("GET", "pods", "v1", params=wanted)["items"])

    def _post(self, url: str, resource: dict[str, Any]) -> Any:
        body = json.dumps(resource, default=str)
        return self._request("POST", url, content=body, params={"fieldValidation": "Strict"})

    def _request(self, method: str, url: str, version: str = API_VERSION, **options: Any) -> Any:
        async def call() -> Any:
            async with self._api.call_api(
                method, version=version, namespace=self.namespace, url=url, **options
            ) as response:
                return response.text if url.endswith("/log") else response.json()

        verb = {"GET": "read", "POST": "create", "DELETE": "delete"}[method]
        return self._run(f"{verb} {url}", call())

    def _run(self, action: str, coroutine: Coroutine[Any, Any, T]) -> T:
        try:
            return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(timeout=30)
        except Exception as error:
            status = getattr(getattr(error, "response", None), "status_code", None)
            raise (_NotFound if status == 404 else InputError)(
                f"cluster: could not {action}: {str(error) or type(error).__name__}. "
                "Check the file, and that kubectl reaches the cluster"
            ) from None
