"""Run a few named pieces of work here, on threads or on Dask workers, with the same result."""

import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING, Any, NamedTuple

from resim_dask.errors import InputError
from resim_dask.sweep.progress import Progress
from resim_dask.threads import cores, one_blas_thread, using_threads

if TYPE_CHECKING:
    from resim_dask.sweep.cluster.attempts import Attempt
    from resim_dask.sweep.cluster.host import Supervisor
    from resim_dask.sweep.cluster.shipment import Key, Shipment

# The seconds of work that must be left before threads, or processes, repay their start.
_WORTH_THREADS, _WORTH_PROCESSES = 0.5, 10.0
_TASK_SECONDS = 0.25


class Work(NamedTuple):
    # What the dashboard and errors call it.
    name: str
    # From a range of steps to their result. It may report finished steps to its second argument,
    # if that is not None. Workers get it by value, with all that it refers to.
    run: Callable[[range, Callable[[int], None] | None], Any]
    steps: int = 1
    # From the results of consecutive ranges, or of earlier joins, to that of them all. Without
    # it, the steps run together.
    join: Callable[[list[Any]], Any] | None = None


def spread(
    works: Sequence[Work],
    *,
    compiled: bool,
    workers: int | None = None,
    client: Any = None,
    progress: bool = True,
    timeout: float = 3600,
    wait: float = 300,
) -> list[Any]:
    """Each work's result. Unless told where to run, time a few steps and then choose.

    compiled: whether the work is in our kernels, which release the interpreter's lock. Other work
        gets processes of its own, which can be killed.
    timeout, wait: on Dask, the seconds for one task, and for a cluster that has no worker.
    """
    waiting = [_Part(at, work.name, range(work.steps)) for at, work in enumerate(works)]
    total, each = sum(work.steps for work in works), None
    with ExitStack() as stack:
        # Steps multiply small matrices, which BLAS's own threads slow several times over.
        stack.enter_context(one_blas_thread())
        found = _Collector(works, stack.enter_context(Progress(total, progress, "iteration")))
        if client is None and workers in (None, 1):
            worth = _WORTH_THREADS if compiled else _WORTH_PROCESSES
            each = _run_while_quick(works, waiting, found, worth, workers or cores())
        if not waiting:
            return found.results
        if client is None and not compiled:
            from resim_dask.sweep.cluster.clients import local_client

            client = stack.enter_context(local_client(workers, processes=False))
        threads = max(1, sum(client.nthreads().values())) if client else workers or cores()
        parts = [p for part in waiting for p in _split(part, works[part.work], threads, each)]
        if client:
            parts = [part._replace(isolated=not compiled) for part in parts]
            finished = _on_dask(works, parts, client, timeout, wait)
        else:
            finished = _on_threads(works, parts, threads)
        for number, (part, result) in enumerate(stack.enter_context(closing(finished))):
            found.add(part, result)
            # A worker's first part also pays for its imports.
            if number < threads:
                found.restart_clock(threads)
            found.advance(len(part.steps))
    return found.results


class _Part(NamedTuple):
    """Some steps of one work: a Lot for the executor."""

    work: int
    name: str
    steps: range
    seconds: float = _TASK_SECONDS
    isolated: bool = False

    def tasks(self, shipment: "Shipment", losses: int) -> tuple[dict["Key", Any], dict["Key", Any]]:
        key = shipment.key(self.name, self.work, self.steps.start, losses)
        return {key: shipment.task(key, _attempt, self, isolated=self.isolated)}, {key: self}

    def singles(self) -> list["_Part"]:
        return [self]


class _Collector:
    """Joins parts in the order of their steps, in whatever order they finish."""

    def __init__(self, works: Sequence[Work], meter: Progress) -> None:
        self.works, self.meter = works, meter
        self.results: list[Any] = [None] * len(works)
        self.joined_steps = [0] * len(works)
        self.early: dict[tuple[int, int], tuple[int, Any]] = {}
        self.restart_clock(1)

    def restart_clock(self, threads: int) -> None:
        self.threads, self.timed = threads, 0
        self.started = self.shown = time.monotonic()

    def advance(self, steps: int) -> None:
        self.meter.done += steps
        self.timed += steps
        if (now := time.monotonic()) - self.shown > 0.1 and self.timed > 1:
            self.shown, pace = now, (now - self.started) / self.timed
            self.meter.show(self.threads, pace * (self.meter.total - self.meter.done))

    def add(self, part: _Part, result: Any) -> None:
        at, join = part.work, self.works[part.work].join
        self.early[at, part.steps.start] = part.steps.stop, result
        while (at, start := self.joined_steps[at]) in self.early:
            self.joined_steps[at], result = self.early.pop((at, start))
            self.results[at] = join([self.results[at], result]) if join and start else result


def _run_while_quick(
    works: Sequence[Work], waiting: list[_Part], found: _Collector, worth: float, threads: int
) -> float | None:
    """Run ever larger parts here, until the rest is better spread. Gives a step's seconds."""
    size, warm = 1, False
    while waiting:
        part = waiting.pop(0)
        work, counted = works[part.work], found.meter.done
        if work.join and len(part.steps) > size:
            waiting.insert(0, part._replace(steps=part.steps[size:]))
            part = part._replace(steps=part.steps[:size])
        started = time.perf_counter()
        found.add(part, work.run(part.steps, found.advance))
        each = (time.perf_counter() - started) / len(part.steps)
        found.advance(counted + len(part.steps) - found.meter.done)
        whole = max((len(p.steps) for p in waiting if not works[p.work].join), default=0)
        # The first step also pays for imports and compiling, so its time says little.
        if not warm:
            found.restart_clock(1)
        elif threads > 1 and each * (found.meter.total - found.meter.done - whole) > worth:
            return each
        size, warm = size * 8 if warm else 1, True
    return None


def _split(part: _Part, work: Work, threads: int, each: float | None) -> list[_Part]:
    total = len(part.steps)
    # Enough parts that progress shows and no worker idles at the end.
    size = math.ceil(total / (25 * threads)) if each is None else math.ceil(_TASK_SECONDS / each)
    size = min(size, math.ceil(total / threads)) if work.join else total
    return [part._replace(steps=part.steps[at : at + size]) for at in range(0, total, size)]


def _on_threads(
    works: Sequence[Work], parts: list[_Part], threads: int
) -> Generator[tuple[_Part, Any], None, None]:
    from multiprocessing.pool import ThreadPool

    def run(part: _Part) -> tuple[_Part, Any]:
        with using_threads(1):
            return part, works[part.work].run(part.steps, None)

    # Unlike an executor's, this pool's threads do not hold up Ctrl-C.
    with ThreadPool(min(threads, len(parts))) as pool:
        yield from pool.imap_unordered(run, parts)


def _on_dask(
    works: Sequence[Work], parts: list[_Part], client: Any, timeout: float, wait: float
) -> Generator[tuple[_Part, Any], None, None]:
    from resim_dask.sweep.cluster.executor import KILLED, Executor
    from resim_dask.sweep.cluster.shipment import Shipment

    supply = iter(parts)
    with Executor(client, Shipment([w._replace(join=None) for w in works], timeout), wait) as run:
        for finished in run.results(lambda _: next(supply, None)):
            for part, attempt in finished:
                if failure := attempt.failure if attempt else KILLED:
                    raise InputError(f"{part.name}: {failure}")
                yield part, attempt.value


def _attempt(supervisor: "Supervisor", part: _Part) -> "Attempt":
    return supervisor.run(_produce, [part])[0]


def _produce(works: Sequence[Work], parts: Sequence[_Part]) -> Iterator[Any]:
    return (works[part.work].run(part.steps, None) for part in parts)
