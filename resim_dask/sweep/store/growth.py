"""Create a store's arrays, grow them to hold a plan, or bring them to today's format.

Any step may be the last before a crash. Each is repeatable, and unseen until the commit.
"""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from resim_dask.cube_terms import CELL, DONE
from resim_dask.sweep.grid import RECORD, Grid, attributes, fill_value
from resim_dask.sweep.protocol import Variable
from resim_dask.sweep.store import format_1
from resim_dask.sweep.store.checksums import CHECKSUMS, OWN, Survey
from resim_dask.sweep.store.chunks import UNDECODABLE, guarded, member, side_by_side
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from resim_dask.sweep.store.stored import (
    CREATING,
    FORMAT_VERSION,
    REASON,
    Stored,
    open_root,
    provenance,
)

_UNLISTED = {REASON: Variable(CELL, "str", "why the cell failed")} | CHECKSUMS
_CHUNK_BYTES = 2**20
_COORDINATE_CHUNK = 4096


def grow(location: Location, plan: Plan) -> dict[str, zarr.Array]:
    """Returns the arrays of cells."""
    location.tidy()
    if plan.stored:
        _migrate(plan.stored)
    store, attrs = location.zarr(), provenance(plan.study)
    with _quietly():
        first = attrs if plan.stored else attrs | {CREATING: True}
        if location.is_vacant():
            zarr.create_group(store, attributes=first)
        else:
            zarr.open_group(store, mode="r+").attrs.put(first)
        arrays = _lay_out(location, plan.grid, _record(plan, attrs), bool(plan.stored))
        committed = zarr.consolidate_metadata(store)
        if not plan.stored:
            committed.attrs.put(attrs)
    return arrays


def upgrade(location: Location) -> bool:
    """Bring a store to today's format, for a run with nothing to compute. False if it was."""
    if (root := open_root(location)) is None or format_1.METHOD not in root:
        return False
    from resim_dask.sweep.store.lock import writer_lock

    with writer_lock(location), location.explaining("write to"):
        location.tidy()
        if stored := Stored.read(location):
            _migrate(stored)
    return True


def _migrate(stored: Stored) -> None:
    """No chunk of values is rewritten: the arrays get the dimension's new name, and checksums."""
    if format_1.METHOD not in stored.root:
        return
    store, status, iterations = stored.location.zarr(), stored.status, stored.iterations_done
    with _quietly():
        if OWN not in stored.root:
            # First, so that an older release never writes to a half-migrated store.
            zarr.open_group(store, mode="r+").attrs["format_version"] = FORMAT_VERSION
            arrays = _lay_out(stored.location, stored.grid, stored.record, True)
            survey = Survey.take(stored.root, stored.grid.variables, status, iterations)
            survey.store(arrays, iterations, (status == DONE) | (iterations > 0))
            zarr.consolidate_metadata(store)
        del zarr.open_group(store, mode="r+")[format_1.METHOD]


@contextmanager
def _quietly() -> Iterator[None]:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        yield


def _lay_out(
    location: Location, grid: Grid, record: dict[str, Any], keep: bool
) -> dict[str, zarr.Array]:
    """Give each array the grid's shape. Unless the store's cells are to be kept, empty it first."""
    root = zarr.open_group(location.zarr(), mode="r+", use_consolidated=False)
    committed = open_root(location) if keep else None
    for name in () if keep else list(root):
        del root[name]
    root.require_group(RECORD).attrs.put(record)
    variables, coordinates = grid.arrays | _UNLISTED, grid.coordinates()

    def make(name: str) -> zarr.Array | None:
        if name in coordinates:
            _write_coordinate(root, name, *coordinates[name])
            return None
        if committed is None or name not in committed:
            return _new_array(root, name, variables[name], grid)
        # From the committed metadata, since the array's own may be lost or half grown.
        dims, metadata = variables[name].dims, member(committed, name).metadata.to_dict()
        array = guarded(root, name, metadata | {"shape": grid.sizes(dims), "dimension_names": dims})
        return array.update_attributes(_settings(name, grid))

    made = side_by_side(make, [*variables, *coordinates])
    return {array.path: array for array in made if array is not None}


def _record(plan: Plan, attrs: dict[str, Any]) -> dict[str, Any]:
    history = list(plan.stored.record["history"]) if plan.stored else []
    run = {"job": attrs["job"], "versions": attrs["versions"]}
    if not history or any(history[-1][key] != value for key, value in run.items()):
        history.append(run | {"started": datetime.now(UTC).isoformat(timespec="seconds")})
    scenarios, methods = plan.grid.positions(plan.layout)
    return {
        "grid": plan.grid.to_json(),
        "identity": plan.identity,
        "asked": {"scenarios": scenarios, "methods": methods, "replicates": plan.layout.replicates},
        "history": history,
    }


def _settings(name: str, grid: Grid) -> dict[str, Any]:
    """The attribute by which xarray knows the settings for coordinates."""
    return {} if name in _UNLISTED else {"coordinates": " ".join(grid.scenarios[0])}


def _new_array(root: zarr.Group, name: str, variable: Variable, grid: Grid) -> zarr.Array:
    array = root.create_array(
        name,
        shape=grid.sizes(variable.dims),
        dtype=variable.dtype,
        chunks=_chunks(variable, grid),
        fill_value=fill_value(variable.dtype),
        # The chunk's own checksum protects readers that know nothing of ours.
        compressors=[BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"), Crc32cCodec()],
        dimension_names=variable.dims,
        attributes=attributes(name, variable) | _settings(name, grid),
        overwrite=True,
    )
    return guarded(root, name, array.metadata.to_dict())


def _chunks(variable: Variable, grid: Grid) -> tuple[int, ...]:
    """Neighbouring replicates finish together, so they share a chunk; small axes get room."""
    chunk = dict(zip(variable.dims, grid.sizes(variable.dims), strict=True))
    if "iteration" in chunk:
        chunk["iteration"] = min(max(grid.iterations, 32), 1024)
    inner = math.prod(size for dim, size in chunk.items() if dim not in CELL)
    cells = _CHUNK_BYTES // (inner * (np.dtype(variable.dtype).itemsize or 64))
    wanted = {"replicate": max(grid.replicates, 128), "estimator": 4, "scenario": 16}
    for dim in (dim for dim in wanted if dim in chunk):
        chunk[dim] = max(1, min(cells, wanted[dim]))
        cells //= chunk[dim]
    return tuple(chunk.values())


def _write_coordinate(root: zarr.Group, name: str, dim: str, values: np.ndarray) -> None:
    text = values.dtype == object
    with suppress(*UNDECODABLE):
        array = root.get(name)
        # A setting that was whole so far may become a fraction or a word.
        if isinstance(array, zarr.Array) and array.dtype.kind == (
            "T" if text else values.dtype.kind
        ):
            if array.shape != values.shape:
                array.resize(values.shape)
            array[...] = values
            return
    array = root.create_array(
        name,
        shape=values.shape,
        dtype=str if text else values.dtype,
        chunks=(_COORDINATE_CHUNK,),
        dimension_names=(dim,),
        overwrite=True,
    )
    array[...] = values
