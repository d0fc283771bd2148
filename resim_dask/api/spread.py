"""Running an estimate's iterations here, on threads, or on Dask workers, with the same result."""

import math
import os
import pickle
import signal
import time
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from multiprocessing.pool import ThreadPool
from typing import Any, NamedTuple

import numpy as np

from resim_dask.errors import InputError
from resim_dask.estimators.base import Case, Estimator, Trials
from resim_dask.sweep.progress import Progress

# The seconds of work that must be left before threads, or processes, repay their start.
_WORTH_THREADS, _WORTH_PROCESSES = 0.5, 10.0
_TASK_SECONDS = 0.25
_INLINE_BYTES = 100_000


class Task(NamedTuple):
    estimator: Estimator
    seed: np.random.SeedSequence
    iterations: range


Finished = Generator[tuple[Task, Trials], None, None]


def run_tasks(
    case: Case, tasks: Sequence[Task], workers: int | None, client: Any, progress: bool
) -> dict[str, Trials]:
    """Each method's trials. Unless told where to run, time a few iterations and then choose."""
    waiting, each = list(tasks), None
    with ExitStack() as stack:
        total = sum(len(task.iterations) for task in tasks)
        collected = _Collector(stack.enter_context(Progress(total, progress, "iteration")))
        if client is None and workers in (None, 1):
            waiting, each = _run_while_quick(case, waiting, workers or _cores(), collected)
        if not waiting:
            return collected.joined
        # Our own learners release the interpreter's lock, so threads are enough for them.
        if client is None and not case.learner.compiled:
            client = stack.enter_context(_own_workers(workers))
        threads = max(1, sum(client.nthreads().values())) if client else workers or _cores()
        parts = [part for task in waiting for part in _split(task, threads, each)]
        finished = _on_client(case, parts, client) if client else _on_threads(case, parts, threads)
        for number, (part, trials) in enumerate(stack.enter_context(closing(finished))):
            collected.add(part, trials)
            # A worker's first part also pays for its imports.
            if number < threads:
                collected.restart_clock(threads)
            collected.advance(len(part.iterations))
    return collected.joined


class _Collector:
    """Joins parts in the order of their iterations, in whatever order they finish."""

    def __init__(self, meter: Progress) -> None:
        self.meter = meter
        self.joined: dict[str, Trials] = {}
        self.early: dict[tuple[str, int], Trials] = {}
        self.restart_clock(1)

    def restart_clock(self, threads: int) -> None:
        self.threads, self.timed = threads, 0
        self.started = self.shown = time.monotonic()

    def advance(self, iterations: int) -> None:
        self.meter.done += iterations
        self.timed += iterations
        if (now := time.monotonic()) - self.shown > 0.1 and self.timed > 1:
            self.shown, pace = now, (now - self.started) / self.timed
            self.meter.show(self.threads, pace * (self.meter.total - self.meter.done))

    def add(self, part: Task, trials: Trials) -> None:
        label = part.estimator.label
        self.early[label, part.iterations.start] = trials
        ready = [self.joined[label]] if label in self.joined else []
        while (key := (label, sum(len(each.counts) for each in ready))) in self.early:
            ready.append(self.early.pop(key))
        if ready:
            self.joined[label] = Trials.join(ready)


def _run_while_quick(
    case: Case, waiting: list[Task], cores: int, collected: _Collector
) -> tuple[list[Task], float | None]:
    """Run ever larger parts here. Gives what is better spread, and an iteration's seconds."""
    worth = _WORTH_THREADS if case.learner.compiled else _WORTH_PROCESSES
    size, warm = 1, False
    while waiting:
        task = waiting.pop(0)
        if task.estimator.splits and len(task.iterations) > size:
            waiting.insert(0, task._replace(iterations=task.iterations[size:]))
            task = task._replace(iterations=task.iterations[:size])
        started = time.perf_counter()
        collected.add(task, task.estimator.run(case, task.seed, task.iterations, collected.advance))
        each = (time.perf_counter() - started) / len(task.iterations)
        left = sum(len(other.iterations) for other in waiting if other.estimator.splits)
        # The first iteration also pays for imports and compiling, so its time says little.
        if not warm:
            collected.restart_clock(1)
        elif cores > 1 and each * left > worth:
            return waiting, each
        size, warm = size * 8 if warm else 1, True
    return [], None


def _split(task: Task, threads: int, each: float | None) -> list[Task]:
    total = len(task.iterations)
    # Enough parts that progress shows and no worker idles at the end.
    size = math.ceil(total / (25 * threads)) if each is None else math.ceil(_TASK_SECONDS / each)
    size = min(size, math.ceil(total / threads)) if task.estimator.splits else total
    starts = range(0, total, size)
    return [task._replace(iterations=task.iterations[start : start + size]) for start in starts]


@contextmanager
def _own_workers(workers: int | None) -> Iterator[Any]:
    from resim_dask.sweep.clusters import local_client

    with local_client(workers) as client:
        try:
            yield client
        except BaseException:
            # A worker that is asked to stop first waits for its task, which holds up Ctrl-C.
            for nanny in client.cluster.workers.values():
                nanny.close_gracefully()
                if nanny.pid:
                    with suppress(ProcessLookupError):
                        os.kill(nanny.pid, signal.SIGTERM)
            raise


def _on_threads(case: Case, parts: list[Task], threads: int) -> Finished:
    # Unlike an executor's, this pool's threads do not hold up Ctrl-C.
    with ThreadPool(min(threads, len(parts))) as pool:
        yield from pool.imap_unordered(lambda part: (part, _run(case, *part)), parts)


def _on_client(case: Case, parts: list[Task], client: Any) -> Finished:
    from distributed import KilledWorker, as_completed

    # Pickled here, because Dask would take the records inside for collections of its own.
    payload: Any = pickle.dumps(case)
    if len(payload) > _INLINE_BYTES:
        payload = client.scatter([payload], hash=False)[0]
    futures = {
        client.submit(_run_pickled, payload, pickle.dumps(part), pure=False): part for part in parts
    }
    try:
        for future in as_completed(futures, loop=client.loop):
            yield futures[future], future.result()
    except KilledWorker:
        raise InputError(
            f"the learner {case.learner.settings.name} killed its worker, by a crash or for lack "
            "of memory; try it with one worker (--workers 1)"
        ) from None
    finally:
        client.cancel(list(futures))


def _run(case: Case, estimator: Estimator, seed: Any, iterations: range) -> Trials:
    return estimator.run(case, seed, iterations)


def _run_pickled(case: bytes, part: bytes) -> Trials:
    return _run(pickle.loads(case), *pickle.loads(part))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
