"""Read a store: as an xarray Dataset, or as counts of cells."""

from typing import TYPE_CHECKING, Any

import numpy as np

from resim_dask.errors import InputError
from resim_dask.sweep.grid import DONE, FAILED, MISSING, Grid
from resim_dask.sweep.location import Location
from resim_dask.sweep.store import CREATING, REASON, RECORD, Stored, open_root, read

if TYPE_CHECKING:
    import xarray


def read_cube(location: Location, chunked: bool = True) -> "xarray.Dataset":
    import xarray

    if (root := open_root(location)) is None:
        raise _nothing_at(location)
    with location.explaining("read"):
        cube: xarray.Dataset = xarray.open_zarr(
            root.store,
            consolidated=bool(root.metadata.consolidated_metadata),
            chunks={} if chunked else None,
        )
        # Read before any value, so a cell that is done here is whole, even during a run.
        for name in {"status", "iterations_done"} & set(cube):
            cube[name].load()
    if "method" in cube.dims:
        cube = cube.rename(method="estimator")
    cube.attrs.pop(CREATING, None)
    if RECORD in root:
        record: Any = root[RECORD].attrs["grid"]
        # From the record, strings are plain objects, which every library takes.
        coordinates = Grid.from_json(record).coordinates()
        if all(cube.sizes[dim] == len(values) for dim, values in coordinates.values()):
            cube = cube.assign_coords(coordinates)
        else:
            return read_cube(location, chunked)  # It grew between the two reads.
    done = cube["status"].variable == DONE
    if not done.all():
        for key, array in cube.data_vars.items():
            if array.dtype.kind == "f":
                cube[key] = array.variable.where(
                    done if "estimator" in array.dims else done.any("estimator")
                )
                cube[key].attrs = array.attrs
    return cube


def read_status(location: Location) -> dict[str, Any]:
    if (stored := Stored.read(location)) is None:
        raise _nothing_at(location)
    status, grid, asked = stored.status, stored.grid, stored.record["asked"]
    failures = []
    for scenario in np.flatnonzero((status == FAILED).any(axis=(1, 2))).tolist():
        with location.explaining("read"):
            reasons = read(stored.root, REASON, scenario)
        failures += [
            {
                "scenario": grid.scenarios[scenario],
                "estimator": grid.methods[method],
                "replicate": replicate,
                "reason": str(reasons[method, replicate]),
            }
            for method, replicate in np.argwhere(status[scenario] == FAILED).tolist()
        ]
    last_job = status[np.c_[asked["scenarios"]], asked["methods"], : asked["replicates"]]
    lengths = np.unique(stored.iterations_done[status == DONE])
    return _count(status) | {
        "last_job": _count(last_job),
        "iterations": lengths[lengths > 0].tolist(),
        "failures": failures,
    }


def _count(status: np.ndarray) -> dict[str, Any]:
    states = {"done": DONE, "missing": MISSING, "failed": FAILED}
    return {name: int(np.count_nonzero(status == state)) for name, state in states.items()}


def _nothing_at(location: Location) -> InputError:
    return InputError(f"there is no cube at {location}; `resim run JOB --store ...` makes one")
