"""The driver's side of a Dask cluster: send batches, and collect what comes back."""

import asyncio
import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent import futures
from contextlib import suppress
from typing import Any, NamedTuple, cast

import cloudpickle
from distributed import Client, Future, KilledWorker

from resim_dask.errors import InputError
from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.protocol import Study
from resim_dask.sweep.worker import fingerprint

_RESUME = "Finished cells are stored; run again to resume"


class _Flight(NamedTuple):
    batch: Batch
    seconds: float
    task: Future


def _remote(name: str) -> Callable[..., Any]:
    """A function of worker.py, wrapped by value: the scheduler then needs no resim_dask."""

    def call(*arguments: Any) -> Any:
        from importlib import import_module

        return getattr(import_module("resim_dask.sweep.worker"), name)(*arguments)

    return call


class Dispatcher:
    def __init__(self, client: Client, study: Study, timeout: float, wait: float) -> None:
        self._client, self._timeout, self._wait = client, timeout, wait
        try:
            self._study = cloudpickle.dumps(study)
        except (pickle.PicklingError, TypeError) as error:
            raise InputError(f"the job cannot be sent to workers: {error}") from None
        self._loop = cast(Any, client.loop).asyncio_loop
        self._id, self._sent = uuid.uuid4().hex[:12], 0
        self._flights: dict[futures.Future[Any], _Flight] = {}
        self._admitted: set[str] = set()
        self._looked = self._had_workers = time.monotonic()
        self.threads = 0

    def __len__(self) -> int:
        return len(self._flights)

    def __iter__(self) -> Iterator[Batch]:
        return (flight.batch for flight in self._flights.values())

    @property
    def seconds(self) -> float:
        """The expected cost of the tasks in flight."""
        return sum(flight.seconds for flight in self._flights.values())

    def look(self) -> None:
        """Follow the cluster's size. Workers may come late, since some clusters start on demand."""
        try:
            workers = self._client.nthreads()
        except (OSError, RuntimeError, AttributeError) as error:
            raise InputError(f"lost the scheduler ({error}). {_RESUME}") from None
        self._admit(set(workers) - self._admitted)
        self.threads, self._looked = sum(workers.values()), time.monotonic()
        if workers:
            self._had_workers = self._looked
        elif self._looked - self._had_workers > self._wait:
            raise InputError(
                f"the cluster has had no worker for {self._wait:g} s (--wait). {_RESUME}"
            )

    def submit(self, batch: Batch, seconds: float) -> None:
        self._sent += 1
        task = self._client.submit(
            _remote("run_batch"),
            self._id,
            pickle.dumps(batch, pickle.HIGHEST_PROTOCOL),
            self._timeout,
            key=(f"cells-{self._id}", self._sent),
            priority=-self._sent,
        )
        fetch = asyncio.run_coroutine_threadsafe(_result(task), self._loop)
        self._flights[fetch] = _Flight(batch, seconds, task)

    def collect(self, patience: float) -> Iterator[tuple[Batch, list[Outcome] | None]]:
        """Finished batches with their outcomes, or with None if they went down with workers."""
        if time.monotonic() - self._looked > 1:
            self.look()
        ready, _ = futures.wait(self._flights, patience, futures.FIRST_COMPLETED)
        strangers, refused = set(), []
        for fetch in ready:
            batch, seconds, task = self._flights.pop(fetch)
            task.release()
            try:
                result = fetch.result()
            except KilledWorker:
                result = None
            except InputError:
                raise
            except Exception as error:
                self.look()
                raise InputError(f"the cluster failed ({error!r:.300}). {_RESUME}") from None
            if isinstance(result, str):
                strangers.add(result)
                refused.append((batch, seconds))
            else:
                yield batch, result
        self._admit(strangers)
        for batch, seconds in refused:
            self.submit(batch, seconds)

    def close(self) -> None:
        """Leave the cluster as it was found, as far as it still answers."""
        for fetch, flight in self._flights.items():
            fetch.cancel()
            flight.task.release()
        with suppress(Exception):
            self._client.sync(
                self._client.run,
                _remote("forget"),
                self._id,
                on_error="ignore",
                callback_timeout=1,
            )

    def _admit(self, workers: set[str]) -> None:
        """Check that new workers run our code, and send them the study."""
        if not workers:
            return
        found = self._client.run(_remote("fingerprint"), workers=list(workers), on_error="return")
        for address, theirs in found.items():
            # An OSError is a worker that has just left.
            if theirs != fingerprint() and not isinstance(theirs, OSError):
                has = theirs if isinstance(theirs, str) else f"no usable resim_dask ({theirs})"
                raise InputError(
                    f"the worker {address} has {has}, but this machine has {fingerprint()}; "
                    "install the same on both, or rebuild the image"
                )
        if same := [address for address in found if found[address] == fingerprint()]:
            install = _remote("install")
            self._client.run(install, self._id, self._study, workers=same, on_error="ignore")
        self._admitted.update(same)


async def _result(task: Future) -> Any:
    return await task
