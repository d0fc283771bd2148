"""Create a store's arrays, or grow them, so that they hold a plan."""

import math
import platform
import warnings
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec

from resim_dask.sweep.grid import CELL, DONE, FAILED, MISSING, Grid, fill_value, renamed
from resim_dask.sweep.location import Location
from resim_dask.sweep.plan import Plan
from resim_dask.sweep.protocol import Variable
from resim_dask.sweep.store import CREATING, FORMAT_VERSION, REASON, RECORD

_BOOKKEEPING = {
    "status": Variable(CELL, "int8", "whether the cell holds a finished result"),
    "iterations_done": Variable(CELL, "int32", "the number of valid entries along iteration"),
    REASON: Variable(CELL, "str", "why the cell failed"),
}
_FLAGS: dict[str, Any] = {
    "flag_values": [MISSING, DONE, FAILED],
    "flag_meanings": "missing done failed",
}
_CHUNK_BYTES = 2**20
_COORDINATE_CHUNK = 4096
_PACKAGES = ("resim-dask", "numpy", "scipy", "numba", "dask", "zarr")


def grow(location: Location, plan: Plan) -> dict[str, zarr.Array]:
    """Returns the arrays of cells. Any step may be the last before a crash; each is repeatable."""
    location.tidy()
    store, grid, provenance = location.zarr(), plan.grid, _provenance(plan)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Consolidated metadata is currently not part")
        attributes = provenance if plan.stored else provenance | {CREATING: True}
        if location.is_vacant():
            zarr.create_group(store, attributes=attributes)
        else:
            zarr.open_group(store, mode="r+").attrs.put(attributes)
        root = zarr.open_group(store, mode="r+", use_consolidated=False)
        if not plan.stored:
            # What a run that died before its first commit left; it holds no cell.
            for name in list(root):
                del root[name]
        record = root.require_group(RECORD)
        variables, coordinates = grid.variables | _BOOKKEEPING, grid.coordinates()
        # Side by side, since an object store answers each request slowly.
        with ThreadPoolExecutor(8) as pool:
            made = pool.map(lambda name: _cell_array(root, name, variables[name], grid), variables)
            list(pool.map(lambda n: _write_coordinate(root, n, *coordinates[n]), coordinates))
            arrays = dict(zip(variables, made, strict=True))
        record.attrs.put(_record(plan, provenance))
        committed = zarr.consolidate_metadata(store)
        if not plan.stored:
            committed.attrs.put(provenance)
    return arrays


def _provenance(plan: Plan) -> dict[str, Any]:
    job = plan.study.job()
    versions = {name.replace("-", "_"): version(name) for name in _PACKAGES}
    return {
        "format_version": FORMAT_VERSION,
        "study": plan.study.kind,
        "job": job,
        "seed": job.get("seed", 0),
        "versions": versions | {"python": platform.python_version()},
    }


def _record(plan: Plan, provenance: dict[str, Any]) -> dict[str, Any]:
    history = list(plan.stored.record["history"]) if plan.stored else []
    run = {"job": provenance["job"], "versions": provenance["versions"]}
    if not history or any(history[-1][key] != value for key, value in run.items()):
        history.append(run | {"started": datetime.now(UTC).isoformat(timespec="seconds")})
    scenarios, methods = plan.grid.positions(plan.layout)
    return {
        "grid": plan.grid.to_json(),
        "identity": plan.identity,
        "asked": {"scenarios": scenarios, "methods": methods, "replicates": plan.layout.replicates},
        "history": history,
    }


def _cell_array(root: zarr.Group, name: str, variable: Variable, grid: Grid) -> zarr.Array:
    shape = grid.sizes(variable.dims)
    if isinstance(array := root.get(name), zarr.Array):
        if array.shape != shape:
            array.resize(shape)
        return array
    attributes: dict[str, Any] = {"long_name": variable.meaning}
    if name != REASON:
        attributes["coordinates"] = " ".join(grid.scenarios[0])
    return root.create_array(
        name,
        shape=shape,
        dtype=variable.dtype,
        chunks=_chunks(variable, grid),
        fill_value=fill_value(variable.dtype),
        compressors=BloscCodec(cname="zstd", clevel=1, shuffle="shuffle"),
        dimension_names=renamed(variable.dims, "estimator", "method"),
        attributes=attributes | (_FLAGS if name == "status" else {}),
    )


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
    name, dim = renamed((name, dim), "estimator", "method")
    array, text = root.get(name), values.dtype == object
    # A setting that was whole so far may become a fraction or a word.
    if not isinstance(array, zarr.Array) or array.dtype.kind != (
        "T" if text else values.dtype.kind
    ):
        array = root.create_array(
            name,
            shape=values.shape,
            dtype=str if text else values.dtype,
            chunks=(_COORDINATE_CHUNK,),
            dimension_names=(dim,),
            overwrite=True,
        )
    if array.shape != values.shape:
        array.resize(values.shape)
    array[...] = values
