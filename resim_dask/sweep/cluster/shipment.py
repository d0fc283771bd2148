"""Make Dask tasks that use one object, such as a study, on any worker."""

import hashlib
import pickle
import sys
import uuid
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cloudpickle
from dask.task_spec import DataNode, Task, TaskRef

from resim_dask.errors import InputError

Key = Any
_INLINE_BYTES = 100_000


class Shipment:
    """The scheduler sees only bytes and one function sent by value, so it needs no resim_dask."""

    def __init__(self, subject: Any, timeout: float) -> None:
        try:
            pickled = cloudpickle.dumps(subject)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the job cannot be sent to workers: {error}") from None
        self.token, self._timeout = uuid.uuid4().hex, timeout
        # A small one rides in each task, which can then go to any worker. A large one is a node
        # of the graph, which the scheduler keeps for workers that come late or replace others.
        key = f"job-{self.token}"
        self.nodes = {key: DataNode(key, pickled)} if len(pickled) > _INLINE_BYTES else {}
        self._argument = TaskRef(key) if self.nodes else pickled
        self._perform = remote("perform")

    def key(self, name: str, *place: int) -> Key:
        # Dask shows a key up to its first hyphen.
        return (f"{name.replace('-', '_')}-{self.token}", *place)

    def task(
        self,
        key: Key,
        function: Callable[..., Any],
        *arguments: Any,
        isolated: bool,
        after: Any = (),
    ) -> Task:
        """Calls `function(supervisor, *arguments, *results of the keys after)`; see host.py."""
        order = pickle.dumps(
            (function, arguments, self._timeout, isolated), pickle.HIGHEST_PROTOCOL
        )
        return Task(key, self._perform, self.token, self._argument, order, *map(TaskRef, after))


def remote(name: str) -> Callable[..., Any]:
    """A function of host.py, to be called on a worker only if that runs the same code as we do."""
    ours = fingerprint()

    def call(*arguments: Any) -> Any:
        from importlib import import_module

        try:
            theirs = import_module("resim_dask.sweep.cluster.shipment").fingerprint()
        except Exception as error:
            theirs = f"another resim_dask or none ({error})"
        if theirs != ours:
            raise ImportError(
                f"a worker has {theirs}, but this machine has {ours}; "
                "install the same on both, or rebuild the image"
            )
        return getattr(import_module("resim_dask.sweep.cluster.host"), name)(*arguments)

    return call


@cache
def fingerprint() -> str:
    """Equal on two machines only if they run the same source, on Pythons that share pickles."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*.py"), key=Path.as_posix):
        if ".ipynb_checkpoints" not in path.parts:
            digest.update(path.read_text(encoding="utf-8").encode())
    python = "{}.{}".format(*sys.version_info)
    return f"resim_dask {version('resim-dask')} (source {digest.hexdigest()[:10]}, Python {python})"
