"""What the tasks of a study do on a worker. Each gets a Supervisor (host.py), then its inputs."""

import pickle
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from resim_dask.cube_terms import CELL
from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.cluster.attempts import Attempt
from resim_dask.sweep.grid import Grid, fill_value
from resim_dask.sweep.protocol import Request, Scenario, Values

if TYPE_CHECKING:
    from resim_dask.sweep.cluster.host import Supervisor


class Subject:
    """What a run ships: the study, and the type and shape of each value of a cell."""

    def __init__(self, study: Any, grid: Grid) -> None:
        self.study, self.warm_up = study, study.warm_up
        self.specs = {
            name: (
                np.dtype(variable.dtype),
                "iteration" in variable.dims,
                grid.sizes(dim for dim in variable.dims if dim not in (*CELL, "iteration")),
            )
            for name, variable in grid.variables.items()
        }

    def checked(self, values: Values, iterations: int, longest: int) -> Values:
        """A cell as the cube holds it, with `iteration` padded to the longest."""
        row = {}
        for name, (dtype, iterates, inner) in self.specs.items():
            given = np.asarray(values[name])
            if given.shape != (shape := (iterations, *inner) if iterates else inner):
                raise ValueError(f"{name} has the shape {given.shape}, not {shape}")
            row[name] = given.astype(dtype)
            if dtype.kind != "f" and given.dtype != dtype and (row[name] != given).any():
                raise ValueError(f"{name} does not fit in {dtype}")
            if iterates and iterations < longest:
                padding = np.full((longest - iterations, *inner), fill_value(dtype.name), dtype)
                row[name] = np.concatenate([row[name], padding])
        return row


def step(
    supervisor: "Supervisor", name: str, scenario: Scenario, replicate: int, *last: Attempt
) -> Attempt:
    """One step of a data set's set-up. Its value stays pickled, so that Dask can weigh it."""
    return _after(supervisor, last, partial(_step, name, scenario, _values(last)), [replicate])[0]


def iterate(supervisor: "Supervisor", cell: Batch, iterations: range, *learned: Attempt) -> Attempt:
    """A block of one cell's iterations."""
    return _after(supervisor, learned, partial(_block, cell, _values(learned)), [iterations])[0]


def compute(supervisor: "Supervisor", batch: Batch, blocks: int = 0, *inputs: Attempt) -> Outcome:
    """A batch from scratch; or one cell from `blocks` of its iterations, and then its set-up."""
    earlier, learned = batch.earlier, inputs[blocks:]
    if blocks and not any(each.failure for each in inputs):
        parts = [*earlier.values(), *_values(inputs[:blocks])]
        earlier = {0: {name: np.concatenate([part[name] for part in parts]) for name in parts[-1]}}
    cells = zip(batch.replicates.tolist(), batch.methods, batch.stops.tolist(), strict=True)
    items = [
        (replicate, Request(batch.labels[method], stop, earlier.get(cell)))
        for cell, (replicate, method, stop) in enumerate(cells)
    ]
    produce = partial(_cells, batch.settings, int(batch.stops.max()), _values(learned))
    return _outcome(
        _after(supervisor, inputs, produce, items), sum(each.seconds for each in inputs)
    )


def compute_each(supervisor: "Supervisor", batches: Sequence[Batch]) -> list[Outcome]:
    return [compute(supervisor, batch) for batch in batches]


def share(
    supervisor: "Supervisor",
    steps: Sequence[str],
    scenario: Scenario,
    replicates: range,
    *learned: Attempt,
) -> Outcome:
    """Only the values that the methods of each data set share."""
    produce = partial(_shared, () if learned else steps, scenario, _values(learned))
    return _outcome(_after(supervisor, learned, produce, replicates), 0)


def _after(
    supervisor: "Supervisor", inputs: Sequence[Attempt], produce: Any, items: Any
) -> list[Attempt]:
    """A failure passes down the graph, to the cells that needed the value."""
    failure = next((each.failure for each in inputs if each.failure), None)
    return [Attempt(failure=failure)] * len(items) if failure else supervisor.run(produce, items)


def _values(inputs: Sequence[Attempt]) -> list[Any]:
    return [each.value for each in inputs]


def _step(
    name: str, scenario: Scenario, last: list[bytes], subject: Subject, replicates: Sequence[int]
) -> Iterator[bytes]:
    value = getattr(subject.study, name)(scenario, *replicates, *map(pickle.loads, last))
    yield pickle.dumps(value, pickle.HIGHEST_PROTOCOL)


def _block(
    cell: Batch, learned: list[bytes], subject: Subject, blocks: Sequence[range]
) -> Iterator[Values]:
    start, stop = blocks[0].start, blocks[0].stop
    skipped = {
        name: np.zeros((start, *inner), dtype)
        for name, (dtype, iterates, inner) in subject.specs.items()
        if iterates
    }
    request = Request(cell.labels[cell.methods[0]], stop, skipped if start else None)
    (values,) = _cells(cell.settings, stop, learned, subject, [(int(cell.replicates[0]), request)])
    yield {name: values[name][start:] for name in skipped}


def _cells(
    scenario: Scenario,
    longest: int,
    learned: list[bytes],
    subject: Subject,
    items: Sequence[tuple[int, Request]],
) -> Iterator[Values]:
    for replicate, group in groupby(items, lambda item: item[0]):
        requests = [request for _, request in group]
        cells = subject.study.compute(scenario, replicate, requests, *map(pickle.loads, learned))
        for request, values in zip(requests, cells, strict=True):
            yield subject.checked(values, request.iterations, longest)


def _shared(
    steps: Sequence[str],
    scenario: Scenario,
    learned: list[bytes],
    subject: Subject,
    replicates: Sequence[int],
) -> Iterator[Values]:
    for replicate in replicates:
        last = list(map(pickle.loads, learned))
        for name in steps:
            last = [getattr(subject.study, name)(scenario, replicate, *last)]
        yield last[0].shared


def _outcome(attempts: list[Attempt], earlier_seconds: float) -> Outcome:
    done = [cell for cell, each in enumerate(attempts) if not each.failure]
    rows = [attempts[cell].value for cell in done]
    return Outcome(
        done,
        [attempts[cell].seconds + earlier_seconds for cell in done],
        {name: _narrowed(np.array([row[name] for row in rows])) for name in (rows or [()])[0]},
        {cell: each.failure for cell, each in enumerate(attempts) if each.failure},
    )


def _narrowed(values: np.ndarray) -> np.ndarray:
    """Counts are small, and most of what travels."""
    if values.dtype.kind in "iu" and values.size and values.min() >= 0:
        return values.astype(np.min_scalar_type(values.max()))
    return values
