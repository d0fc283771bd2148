"""Turn a DaskCluster file into the resources of one run."""

import re
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from resim_dask.errors import InputError, naming_field
from resim_dask.sweep.yaml_files import read_yaml

API_VERSION = "kubernetes.dask.org/v1"
NAME_LABEL = "dask.org/cluster-name"
_MOST_WORKERS = "resim-dask/max-workers"
_DEFAULT_IDLE_SECONDS = 600


@dataclass(frozen=True)
class Manifest:
    name: str
    namespace: str | None
    cluster: dict[str, Any]
    # The range for the operator's autoscaler, if the cluster is to scale.
    scaling: tuple[int, int] | None
    scheduler_port: int
    dashboard_port: int | None

    def autoscaler(self, cluster_uid: str) -> dict[str, Any]:
        assert self.scaling
        owner = {"apiVersion": API_VERSION, "kind": "DaskCluster", "name": self.name}
        return {
            "apiVersion": API_VERSION,
            "kind": "DaskAutoscaler",
            "metadata": {
                "name": self.name,
                "labels": {NAME_LABEL: self.name},
                "ownerReferences": [owner | {"uid": cluster_uid}],
            },
            "spec": {"cluster": self.name, "minimum": self.scaling[0], "maximum": self.scaling[1]},
        }


def read_manifest(path: Path, workers: int | None = None) -> Manifest:
    """The API server checks the whole resource; this checks only what it needs to change."""
    with naming_field("cluster"):
        # As kubectl reads it, so that a file mode such as 0644 is octal.
        cluster = read_yaml(path, version="1.1")

    def field(keys: str, kind: type) -> Any:
        value = cluster
        for key in keys.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if not isinstance(value, kind):
            raise InputError(f"cluster: {path} needs a valid `{keys}`, as cluster.yaml has")
        return value

    if field("kind", str) != "DaskCluster":
        raise InputError(f"cluster: {path} is a {cluster['kind']}, not a DaskCluster")
    if not re.fullmatch(r"[a-z]([-a-z0-9]{0,28})", stem := field("metadata.name", str)):
        raise InputError(
            f"cluster: metadata.name in {path} must be at most 29 lower-case letters, digits "
            "and hyphens, starting with a letter"
        )
    # A name of its own, so that two people can submit the same file.
    name = cluster["metadata"]["name"] = f"{stem}-{uuid.uuid4().hex[:6]}"
    field("spec.scheduler.service.selector", dict)[NAME_LABEL] = name
    replicas = field("spec.worker.replicas", int)
    cluster["spec"]["worker"]["replicas"] = workers or replicas
    cluster["spec"].setdefault("idleTimeout", _DEFAULT_IDLE_SECONDS)
    most = None
    if not workers and cluster["metadata"].get("annotations"):
        most = field("metadata.annotations", dict).get(_MOST_WORKERS)
    if most is not None and not (str(most).isdecimal() and int(most) >= replicas):
        raise InputError(
            f"cluster: {_MOST_WORKERS} in {path} must be a whole number, at least `replicas`"
        )
    ports = {
        port.get("name"): port.get("containerPort")
        for container in field("spec.scheduler.spec.containers", list)
        if isinstance(container, dict)
        for port in container.get("ports") or ()
        if isinstance(port, dict)
    }
    return Manifest(
        name,
        cluster["metadata"].get("namespace"),
        cluster,
        scaling=None if most is None else (replicas, int(most)),
        scheduler_port=ports.get("tcp-comm") or 8786,
        dashboard_port=ports.get("http-dashboard"),
    )
