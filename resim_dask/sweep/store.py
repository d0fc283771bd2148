"""A store as its last completed growth left it.

Readers see only the root's consolidated metadata, which is one atomically written file. So
writing it commits a growth, and a half-done resize is invisible.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import zarr

from resim_dask.errors import InputError
from resim_dask.sweep.grid import Grid
from resim_dask.sweep.location import Location

FORMAT_VERSION = 1
# The subgroup for what differs between equal cubes: the history and the failures' reasons.
RECORD = "sweep"
REASON = f"{RECORD}/reason"
# A root attribute, present until the store's first commit.
CREATING = "resim_dask_creating"


def open_root(location: Location) -> zarr.Group | None:
    """The cube's root group, or None if nothing is stored yet. Anything else is refused."""
    with location.explaining("read"):
        if location.is_vacant():
            return None
        try:
            root = zarr.open_group(location.zarr(read_only=True), mode="r")
        except (ValueError, TypeError, FileNotFoundError, NotADirectoryError):
            root = None
    if root is None or not {"format_version", "study"} <= set(root.attrs):
        raise InputError(f"{location} is not a resim_dask store, and is left alone; name another")
    if (version := root.attrs["format_version"]) != FORMAT_VERSION:
        raise InputError(
            f"{location} has format version {version}, and this release reads {FORMAT_VERSION}; "
            "upgrade resim_dask"
        )
    return None if CREATING in root.attrs and not root.metadata.consolidated_metadata else root


@dataclass(frozen=True)
class Stored:
    root: zarr.Group
    record: dict[str, Any]
    grid: Grid
    status: np.ndarray
    iterations_done: np.ndarray

    @classmethod
    def read(cls, location: Location) -> Self | None:
        if (root := open_root(location)) is None:
            return None
        if RECORD not in root:
            raise InputError(
                f"{location} is an exported copy of a cube, with no record of its runs; "
                "name the original store, or a new one"
            )
        record: dict[str, Any] = root[RECORD].attrs.asdict()
        with location.explaining("read"):
            status, iterations = read(root, "status"), read(root, "iterations_done")
        return cls(root, record, Grid.from_json(record["grid"]), status, iterations)


def read(root: zarr.Group, name: str, selection: Any = ...) -> np.ndarray:
    array = root[name]
    assert isinstance(array, zarr.Array)
    return np.asarray(array.oindex[selection])
