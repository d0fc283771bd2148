"""The program that computes cells: `python -m resim_dask.sweep.cells`, driven by sidecar.py.

It reads pickles from standard input and answers on standard output. Its argument is a file in
which it keeps the position of the cell in progress, which outlives a crash and wakes nobody.
"""

import os
import pickle
import queue
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any, BinaryIO

import numpy as np

from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.grid import CELL, Grid, fill_value
from resim_dask.sweep.protocol import Request, Study, Values

# Finished cells are handed over this often, so that a later crash in the batch spares them.
_HAND_OVER_SECONDS = 1.0


def compute(
    study: Study, grid: Grid, batch: Batch, cells: Sequence[int], begin: Callable[[int], None]
) -> Iterator[Outcome]:
    """Outcomes that cover the cells. `begin` hears of each as it starts."""
    methods, replicates, stops = (
        a.tolist() for a in (batch.methods, batch.replicates, batch.stops)
    )
    results = _Results(grid, max(stops))
    handed_over = time.perf_counter()
    for replicate, group in groupby(cells, replicates.__getitem__):
        unit = list(group)
        requests = [Request(batch.labels[methods[c]], stops[c], batch.earlier.get(c)) for c in unit]
        answers: Iterator[Values] | None = None
        for turn, cell in enumerate(unit):
            begin(cell)
            start = time.perf_counter()
            try:
                if answers is None:
                    answers = iter(study.compute(batch.settings, replicate, requests[turn:]))
                results.add(cell, next(answers), stops[cell], time.perf_counter() - start)
            # A plug-in may call sys.exit.
            except BaseException as error:
                results.outcome.failures[cell] = describe(error)
                answers = None
            if time.perf_counter() - handed_over > _HAND_OVER_SECONDS:
                yield results.take()
                handed_over = time.perf_counter()
    yield results.take()


def describe(error: BaseException) -> str:
    place = traceback.extract_tb(error.__traceback__)[-1]
    where = f"{os.path.basename(place.filename)}, line {place.lineno}"
    # A message with lone surrogates could not be stored.
    message = f"{error!s:.500}".encode(errors="replace").decode()
    return f"{type(error).__name__}: {message} ({where})"


class _Results:
    """Checks each cell against the layout, and stacks them."""

    def __init__(self, grid: Grid, longest: int) -> None:
        self.longest = longest
        self.specs = {
            name: (
                np.dtype(variable.dtype),
                "iteration" in variable.dims,
                grid.sizes(dim for dim in variable.dims if dim not in (*CELL, "iteration")),
            )
            for name, variable in grid.variables.items()
        }
        self.outcome = Outcome()
        self.rows: list[Values] = []

    def add(self, cell: int, values: Values, iterations: int, seconds: float) -> None:
        row = {}
        for name, (dtype, iterates, inner) in self.specs.items():
            given = np.asarray(values[name])
            if given.shape != (shape := (iterations, *inner) if iterates else inner):
                raise ValueError(f"{name} has the shape {given.shape}, not {shape}")
            row[name] = given.astype(dtype)
            if dtype.kind != "f" and given.dtype != dtype and (row[name] != given).any():
                raise ValueError(f"{name} does not fit in {dtype}")
            if iterates and iterations < self.longest:
                padding = np.full(
                    (self.longest - iterations, *inner), fill_value(dtype.name), dtype
                )
                row[name] = np.concatenate([row[name], padding])
        self.rows.append(row)
        self.outcome.done.append(cell)
        self.outcome.seconds.append(seconds)

    def take(self) -> Outcome:
        outcome, rows = self.outcome, self.rows
        self.outcome, self.rows = Outcome(), []
        if rows:
            for name in self.specs:
                outcome.values[name] = _narrowed(np.array([row[name] for row in rows]))
        return outcome


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Counts are small, and most of what travels."""
    if values.dtype.kind in "iu" and values.size and values.min() >= 0:
        return values.astype(np.min_scalar_type(values.max()))
    return values


def _listen(source: BinaryIO, inbox: queue.SimpleQueue[Any]) -> None:
    """The pipe closes when the worker ends, however it ends; then stop, even in mid-cell."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            inbox.put(pickle.load(source))
    os._exit(0)


def main() -> None:
    # Keep the pipes from whatever a plug-in prints or reads.
    source, sink = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    inbox: queue.SimpleQueue[Any] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(source, inbox), daemon=True).start()

    def send(message: Any) -> None:
        try:
            sink.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
            sink.flush()
        except OSError:
            os._exit(0)

    in_progress = np.memmap(sys.argv[1], np.int64).data

    def begin(cell: int) -> None:
        in_progress[0] = cell

    try:
        study = pickle.loads(inbox.get())
        grid = Grid.of(study.layout())
        inbox.get()
        study.warm_up()
    except Exception as error:
        send(describe(error))
        os._exit(1)
    send(None)
    while True:
        batch, cells = inbox.get()
        for outcome in compute(study, grid, pickle.loads(batch), cells, begin):
            send(outcome)
        send(None)


if __name__ == "__main__":
    main()
