"""The whole graph of a study, as the arrays of its cube."""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import dask.array
import numpy as np
import xarray as xr
from dask.highlevelgraph import HighLevelGraph, MaterializedLayer
from dask.task_spec import Task, TaskRef

from resim_dask.cube_terms import CELL, DONE, FAILED
from resim_dask.sweep import cells
from resim_dask.sweep.batch import Batch, Outcome, most_replicates
from resim_dask.sweep.cluster.shipment import Key, Shipment
from resim_dask.sweep.graph import FEW_DATA_SETS, Cells, blocks_for
from resim_dask.sweep.grid import Grid, fill_value
from resim_dask.sweep.protocol import Layout, Study, Variable
from resim_dask.sweep.store.labelled import assemble
from resim_dask.sweep.store.stored import provenance

# Nothing is measured yet, so the graph is cut to keep about so many threads busy.
_THREADS = 32


def lazy_cube(study: Study, timeout: float) -> xr.Dataset:
    """A chunk is one scenario, one method and a block of replicates, and needs no other's tasks."""
    layout = study.layout()
    grid = Grid.of(layout)
    shipment = Shipment(cells.Subject(study, grid), timeout)
    size = _block_size(grid)
    blocks = [range(grid.replicates)[at : at + size] for at in range(0, grid.replicates, size)]
    graph: dict[Key, Any] = dict(shipment.nodes)
    sources = {}
    for scenario in range(len(grid.scenarios)):
        for block, replicates in enumerate(blocks):
            for method, key in _add_tasks(graph, shipment, layout, grid, scenario, replicates):
                sources[scenario, *method, block] = key
    arrays, tasks = {}, MaterializedLayer(graph)
    for name, variable in grid.arrays.items():
        (label,), shape = shipment.key(f"cube.{name}"), grid.sizes(variable.dims)
        lead = sum(dim in CELL for dim in variable.dims)
        layer: dict[Key, Any] = {}
        for place, source in sources.items():
            if len(place) == lead:
                key = (label, *place, *[0] * (len(shape) - lead))
                chunk = (*[1] * (lead - 1), len(blocks[place[-1]]), *shape[lead:])
                iterations = layout.methods[grid.methods[place[1]]] if lead == 3 else 0
                layer[key] = Task(key, _chunk, TaskRef(source), name, variable, chunk, iterations)
        layers = HighLevelGraph(
            {shipment.token: tasks, label: layer}, {shipment.token: set(), label: {shipment.token}}
        )
        chunks = (*[1] * (lead - 1), size, *shape[lead:])
        arrays[name] = dask.array.Array(layers, label, chunks, variable.dtype, shape=shape)
    return assemble(grid, arrays, provenance(study))


def _block_size(grid: Grid) -> int:
    data_sets = len(grid.scenarios) * grid.replicates
    # Small blocks keep a slice cheap; a huge study needs larger ones to keep its graph small.
    size = max(min(data_sets / (2 * _THREADS), 32), data_sets / 10_000)
    return min(math.ceil(size), most_replicates(grid))


def _add_tasks(
    graph: dict[Key, Any],
    shipment: Shipment,
    layout: Layout,
    grid: Grid,
    scenario: int,
    replicates: range,
) -> Iterator[tuple[tuple[int, ...], Key]]:
    """Yields each method's position and final key; and () with that of the values they share."""
    data_sets, settings = len(grid.scenarios) * grid.replicates, grid.scenarios[scenario]
    few = data_sets <= FEW_DATA_SETS
    blocks = blocks_for(_THREADS, data_sets * len(grid.methods)) if few else 0
    ones = np.ones(len(replicates), int)
    for method, stop in enumerate(layout.methods.values()):
        columns = method * ones, np.array(replicates), 0 * ones, stop * ones
        lot = Cells(Batch(scenario, settings, grid.methods, *columns), layout, blocks=blocks)
        tasks, (key,) = lot.tasks(shipment)
        # The methods of a data set name the same steps, and so share them.
        graph |= tasks
        yield (method,), key
    if any(CELL[1] not in variable.dims for variable in grid.variables.values()):
        place = scenario, replicates.start
        key = shipment.key("shared_values", *place)
        graph[key] = shipment.task(
            key,
            *(cells.share, layout.steps, settings, replicates),
            isolated=lot.isolated,
            after=[shipment.key(layout.steps[-1], *place)] if few else [],
        )
        yield (), key


def _chunk(
    outcome: Outcome, name: str, variable: Variable, shape: tuple[int, ...], iterations: int
) -> np.ndarray:
    if outcome.failures:
        warnings.warn(f"a cell failed: {next(iter(outcome.failures.values()))}", stacklevel=1)
    chunk = np.full(shape, FAILED if name == "status" else fill_value(variable.dtype))
    chunk = chunk.astype(variable.dtype)
    rows = chunk[(0,) * variable.dims.index("replicate")]
    if outcome.done:
        values = (outcome.values | {"status": DONE, "iterations_done": iterations})[name]
        rows[outcome.done, *[slice(iterations)] * ("iteration" in variable.dims)] = values
    return chunk
