"""Read a store: as an xarray Dataset, or as counts of cells."""

from typing import TYPE_CHECKING, Any

import numpy as np

from resim_dask.cube_terms import DONE, STATES
from resim_dask.errors import InputError
from resim_dask.sweep.grid import RECORD
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.stored import Stored, open_root

if TYPE_CHECKING:
    import xarray


def read_cube(
    location: Location, chunked: bool = True, stored: Stored | None = None
) -> "xarray.Dataset":
    """`stored` spares checking the store again."""
    # Imported late, since `resim status` needs no xarray.
    from resim_dask.sweep.store import labelled

    if (root := open_root(location)) is None:
        raise _nothing_at(location)
    if RECORD in root and (stored := stored or Stored.read(location, root)):
        return labelled.open_stored(stored, chunked)
    with location.explaining("read"):
        return labelled.open_exported(root, chunked)


def read_with_reasons(location: Location) -> tuple["xarray.Dataset", list[str]]:
    """The cube, and why each failed cell failed. An exported copy does not say."""
    root = open_root(location)
    stored = Stored.read(location, root) if root is not None and RECORD in root else None
    return read_cube(location, False, stored), list(stored.reasons().values()) if stored else []


def read_status(location: Location) -> dict[str, Any]:
    if (stored := Stored.read(location)) is None:
        raise _nothing_at(location)
    status, grid, asked = stored.status, stored.grid, stored.record["asked"]
    failures = [
        {
            "scenario": grid.scenarios[scenario],
            "estimator": grid.methods[method],
            "replicate": replicate,
            "reason": reason,
        }
        for (scenario, method, replicate), reason in stored.reasons().items()
    ]
    last_job = status[np.c_[asked["scenarios"]], asked["methods"], : asked["replicates"]]
    lengths = np.unique(stored.iterations_done[status == DONE])
    return _count(status) | {
        "last_job": _count(last_job),
        "iterations": lengths[lengths > 0].tolist(),
        "lost": len(stored.lost),
        "failures": failures,
    }


def _count(status: np.ndarray) -> dict[str, Any]:
    return {name: int(np.count_nonzero(status == state)) for name, state in STATES.items()}


def _nothing_at(location: Location) -> InputError:
    return InputError(f"there is no cube at {location}; `resim run JOB --store ...` makes one")
