"""A cube as an xarray Dataset."""

import json
import uuid
from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr
import zarr
from xarray.backends import BackendArray, BackendEntrypoint
from xarray.core import indexing

from resim_dask.cube_terms import DONE
from resim_dask.sweep.grid import Grid, attributes
from resim_dask.sweep.store import format_1
from resim_dask.sweep.store.chunks import member
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.stored import CREATING, Stored, gather


def assemble(grid: Grid, arrays: Mapping[str, Any], attrs: Mapping[str, Any]) -> xr.Dataset:
    """Label an array for each of `grid.arrays`. `attrs` are a store's root attributes."""
    variables = {
        name: xr.Variable(variable.dims, arrays[name], attributes(name, variable))
        for name, variable in grid.arrays.items()
    }
    return xr.Dataset(variables, grid.coordinates(), _flat(attrs))


def open_stored(stored: Stored, chunked: bool) -> xr.Dataset:
    cube = xr.open_dataset(stored, engine=_Engine, cache=not chunked)  # type: ignore[arg-type]
    _drop_encoding(cube)
    for name in ("status", "iterations_done"):
        cube[name].load()
    for name in stored.grid.variables if chunked else ():
        variable = cube.variables[name]
        chunks = dict(zip(variable.dims, member(stored.root, name).chunks, strict=True))
        # A name of its own spares Dask from hashing the mask.
        cube[name] = variable.chunk(chunks, name=f"read-{name}-{uuid.uuid4().hex}")
    return cube


def open_exported(root: zarr.Group, chunked: bool) -> xr.Dataset:
    """A cube that was saved with `to_zarr`."""
    cube: xr.Dataset = xr.open_zarr(
        root.store,
        consolidated=bool(root.metadata.consolidated_metadata),
        chunks={} if chunked else None,
    )
    if format_1.METHOD in cube.dims:
        cube = cube.rename({format_1.METHOD: "estimator"})
    _drop_encoding(cube)
    return cube.assign_attrs(_flat(cube.attrs))


def _drop_encoding(cube: xr.Dataset) -> None:
    """In place, since xarray's own method reads every array in some versions."""
    cube.encoding = {}
    for variable in cube.variables.values():
        variable.encoding = {}


def _flat(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """netCDF has no nested attributes, so those become JSON."""
    return {
        name: json.dumps(value) if isinstance(value, dict) else value
        for name, value in attrs.items()
        if name != CREATING
    }


class _Engine(BackendEntrypoint):
    def open_dataset(self, stored: Any, *, drop_variables: Any = None) -> xr.Dataset:
        done = stored.status == DONE
        masks = {True: done, False: done.any(axis=1)}
        arrays = {
            name: indexing.LazilyIndexedArray(
                _Finished(
                    stored.location, member(stored.root, name), masks["estimator" in variable.dims]
                )
            )
            for name, variable in stored.grid.variables.items()
        }
        arrays |= {"status": stored.status, "iterations_done": stored.iterations_done}
        return assemble(stored.grid, arrays, stored.root.attrs.asdict())


class _Finished(BackendArray):
    """A stored array that is read on demand, and holds fill in every cell that is not done."""

    def __init__(self, location: Location, array: zarr.Array, done: np.ndarray) -> None:
        self.location, self.array, self.done = location, array, done
        self.shape, self.dtype = array.shape, array.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER
        return indexing.explicit_indexing_adapter(key, self.shape, support, self._read)

    def _read(self, key: tuple[Any, ...]) -> np.ndarray:
        chosen = [np.arange(size)[each] for size, each in zip(self.shape, key, strict=True)]
        indices = [np.atleast_1d(each) for each in chosen]
        wanted = self.done[np.ix_(*indices[: self.done.ndim])]
        values = gather(self.location, self.array, indices, wanted)
        return values.reshape([len(each) for each in chosen if each.ndim])
