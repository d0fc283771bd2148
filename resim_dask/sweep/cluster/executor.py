"""Submit a long graph to a Dask client a window at a time, and collect its results.

Dask places the tasks and moves their data. This adds what it lacks: a bound on what is in flight,
and a way to tell work that kills its worker from work that only stood beside it.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent import futures
from contextlib import suppress
from typing import Any, NamedTuple, Protocol, Self, cast

from distributed import Client, Future, KilledWorker, SchedulerPlugin

from resim_dask.errors import InputError
from resim_dask.sweep.cluster.shipment import Key, Shipment, remote

KILLED = "killed its Dask worker, even when run alone (perhaps out of memory)"
# For each worker thread. An adaptive cluster grows only past five seconds of waiting work.
_SECONDS_IN_FLIGHT = 8.0
_RESULTS_IN_FLIGHT = 16


class Lot(Protocol):
    """A part of the graph that is submitted at once."""

    @property
    def seconds(self) -> float:
        """What it is expected to cost."""

    def tasks(self, shipment: Shipment, losses: int) -> tuple[dict[Key, Any], dict[Key, Self]]:
        """Its graph, and the part of the lot that each final key stands for.

        After `losses` of workers it must be a single task, under a new key.
        """

    def singles(self) -> Sequence["Lot"]:
        """Its smallest parts."""


class _Flight(NamedTuple):
    lot: Lot
    seconds: float
    # The workers that it will have gone down with, if it is lost now.
    losses: int
    future: Future


class Executor:
    def __init__(self, client: Client, shipment: Shipment, wait: float, advice: str = "") -> None:
        self._client, self._shipment, self._wait, self._advice = client, shipment, wait, advice
        self._flights: dict[futures.Future[Any], _Flight] = {}
        # What went down with a worker: once, and twice, which may still be a neighbour's fault.
        self._lost: deque[Lot] = deque()
        self._suspects: deque[Lot] = deque()
        self._looked = self._had_workers = time.monotonic()
        self._sent = self.threads = 0

    def __enter__(self) -> Self:
        client, nodes = self._client, self._shipment.nodes
        self._look()
        # Any call checks the worker's code. Each task does too, for those that come later.
        for answer in client.run(remote("forget"), "", on_error="return").values():
            if isinstance(answer, ImportError):
                raise InputError(str(answer))
        client.register_plugin(_few_lives(self._shipment.token), name=self._shipment.token)
        self._held = client.get(nodes, list(nodes), sync=False) if nodes else []
        return self

    def __exit__(self, *_: object) -> None:
        """Leave the cluster as it was found, as far as it still answers."""
        client, token = self._client, self._shipment.token
        for fetch in self._flights:
            fetch.cancel()
        for future in (*(flight.future for flight in self._flights.values()), *self._held):
            future.release()
        with suppress(Exception):
            client.sync(client.run, remote("forget"), token, on_error="ignore", callback_timeout=1)
            client.sync(client.unregister_scheduler_plugin, token, callback_timeout=1)

    def results(self, supply: Callable[[int], Lot | None]) -> Iterator[list[tuple[Any, Any]]]:
        """Lots with their results, several times a second, until `supply(threads)` has no more.

        The result is None for a lot that kills its worker.
        """
        while self._top_up(supply):
            if time.monotonic() - self._looked > 1:
                self._look()
            ready, _ = futures.wait(self._flights, 0.2, futures.FIRST_COMPLETED)
            yield [found for fetch in ready for found in self._land(fetch)]

    def _top_up(self, supply: Callable[[int], Lot | None]) -> bool:
        flights, threads = self._flights.values(), max(self.threads, 1)
        if self._suspects and not flights:
            self._submit(self._suspects.popleft(), losses=2)
        if self._suspects or any(flight.losses > 2 for flight in flights):
            return True
        seconds = sum(flight.seconds for flight in flights)
        while len(flights) < 2 * threads or (
            len(flights) < _RESULTS_IN_FLIGHT * threads and seconds < _SECONDS_IN_FLIGHT * threads
        ):
            losses = int(bool(self._lost))
            if (lot := self._lost.popleft() if losses else supply(threads)) is None:
                break
            self._submit(lot, losses)
            seconds += lot.seconds
        return bool(flights)

    def _submit(self, lot: Lot, losses: int) -> None:
        graph, goals = lot.tasks(self._shipment, losses)
        self._sent += 1
        sent = self._client.get(graph, list(goals), sync=False, priority=-self._sent)
        loop = cast(Any, self._client.loop).asyncio_loop
        losses += 1 if len(graph) == 1 else 2
        for part, future in zip(goals.values(), sent, strict=True):
            fetch = asyncio.run_coroutine_threadsafe(_result(future), loop)
            self._flights[fetch] = _Flight(part, lot.seconds / len(goals), losses, future)

    def _land(self, fetch: futures.Future[Any]) -> list[tuple[Lot, Any]]:
        lot, _, losses, future = self._flights.pop(fetch)
        future.release()
        try:
            return [(lot, fetch.result())]
        except KilledWorker:
            if losses > 2:
                return [(lot, None)]
            (self._lost if losses == 1 else self._suspects).extend(lot.singles())
            return []
        except (InputError, ImportError) as error:
            raise InputError(str(error)) from None
        except Exception as error:
            self._look()
            raise InputError(f"the cluster failed ({error!r:.300}){self._advice}") from None

    def _look(self) -> None:
        """Follow the cluster's size. Workers may come late, since some clusters start on demand."""
        try:
            self.threads = sum(self._client.nthreads().values())
        except (OSError, RuntimeError, AttributeError) as error:
            raise InputError(f"lost the scheduler ({error}){self._advice}") from None
        self._looked = time.monotonic()
        if self.threads:
            self._had_workers = self._looked
        elif self._looked - self._had_workers > self._wait:
            raise InputError(
                f"the cluster has had no worker for {self._wait:g} s (--wait){self._advice}"
            )


async def _result(future: Future) -> Any:
    return await future


def _few_lives(token: str) -> SchedulerPlugin:
    """Dask lets a task kill four workers. Ours come back after one, to be split and tried again.

    The tasks of a larger graph get two, since giving it up wastes its finished parts. The class is
    local, so that it travels by value.
    """

    class FewLives(SchedulerPlugin):
        def update_graph(self, scheduler: Any, *, tasks: list[Key], **_: Any) -> None:
            ours = [key for key in tasks if isinstance(key, tuple) and token in str(key[0])]
            for key in ours:
                scheduler.tasks[key].suspicious = scheduler.allowed_failures - (len(ours) > 1)

    return FewLives()
