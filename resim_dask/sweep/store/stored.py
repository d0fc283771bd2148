"""A store as its last completed growth left it, less any cells whose chunks are lost.

Readers see only the root's consolidated metadata, which is one atomically written file. So
writing it commits a growth, and a half-done resize is invisible.
"""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import zarr

from resim_dask.cube_terms import DONE, FAILED, MISSING
from resim_dask.errors import InputError
from resim_dask.sweep.grid import RECORD, Grid
from resim_dask.sweep.protocol import Study, Values
from resim_dask.sweep.store import format_1
from resim_dask.sweep.store.checksums import CHECKSUMS, OWN, Survey
from resim_dask.sweep.store.chunks import Region, blocks, member, read_block, side_by_side
from resim_dask.sweep.store.location import Location

FORMAT_VERSION = 2
REASON = f"{RECORD}/reason"
# A root attribute, present until the store's first commit.
CREATING = "resim_dask_creating"
_PACKAGES = ("resim-dask", "numpy", "scipy", "numba", "dask", "zarr")


def provenance(study: Study) -> dict[str, Any]:
    """The root attributes that a run of the study leaves."""
    job = study.job()
    versions = {name.replace("-", "_"): version(name) for name in _PACKAGES}
    return {
        "format_version": FORMAT_VERSION,
        "study": study.kind,
        "job": job,
        "seed": job.get("seed", 0),
        "versions": versions | {"python": platform.python_version()},
    }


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
    if (found := root.attrs["format_version"]) not in (1, FORMAT_VERSION):
        raise InputError(
            f"{location} has format version {found}, and this release reads up to "
            f"{FORMAT_VERSION}; upgrade resim_dask"
        )
    return None if CREATING in root.attrs and not root.metadata.consolidated_metadata else root


@dataclass(frozen=True)
class Stored:
    location: Location
    root: zarr.Group
    record: dict[str, Any]
    grid: Grid
    # These two vouch only for values that match their checksums.
    status: np.ndarray
    iterations_done: np.ndarray
    # Cell × (scenario, estimator, replicate): those that the store's own `status` calls done.
    lost: np.ndarray

    @classmethod
    def read(cls, location: Location, root: zarr.Group | None = None) -> Self | None:
        if root is None and (root := open_root(location)) is None:
            return None
        if RECORD not in root:
            raise InputError(
                f"{location} is an exported copy of a cube, with no record of its runs; "
                "name the original store, or a new one"
            )
        record = format_1.translate(root[RECORD].attrs.asdict())
        grid = Grid.from_json(record["grid"])
        with location.explaining("read"):
            # The reverse of the order of writing, so that a cell that is done here is whole.
            status = _read_sparse(location, member(root, "status"), FAILED)
            iterations = _read_sparse(location, member(root, "iterations_done"), grid.iterations)
            if OWN in root:
                survey = Survey.take(root, grid.variables | CHECKSUMS, status, iterations)
                wrong, wrong_iterations = survey.mismatches()
            else:
                survey = Survey.take(root, grid.variables, status, iterations)
                wrong = format_1.lost_cells(root, grid.variables, survey, grid.shape)
                wrong_iterations = wrong.copy()
        wrong &= status == DONE
        wrong_iterations &= iterations > 0
        status[wrong], iterations[wrong_iterations] = MISSING, 0
        return cls(location, root, record, grid, status, iterations, np.argwhere(wrong))

    def earlier(self, scenario: int, methods: np.ndarray, replicates: np.ndarray) -> list[Values]:
        """The finished iterations of some cells of a scenario: the variables along `iteration`."""
        (rows, row), (columns, column) = (
            np.unique(each, return_inverse=True) for each in (methods, replicates)
        )
        lengths = self.iterations_done[scenario, methods, replicates]
        wanted = np.zeros((1, len(rows), len(columns)), bool)
        wanted[0, row, column] = lengths > 0
        indices = (np.array([scenario]), rows, columns)
        found = {
            name: gather(self.location, member(self.root, name), indices, wanted)[0, row, column]
            for name, variable in self.grid.variables.items()
            if "iteration" in variable.dims
        }
        return [
            {name: values[cell, :length] for name, values in found.items()}
            for cell, length in enumerate(lengths)
        ]

    def reasons(self) -> dict[tuple[int, ...], str]:
        """Why each failed cell failed, by its position."""
        array, failed, found = member(self.root, REASON), self.status == FAILED, {}
        with self.location.explaining("read"):
            for region in blocks(failed, array.chunks):
                texts = read_block(array, region)
                for cell in np.argwhere(failed[region]):
                    position = tuple((cell + [part.start for part in region]).tolist())
                    found[position] = "" if texts is None else str(texts[*cell])
        return {cell: found[cell] or "the reason is lost" for cell in sorted(found)}


def gather(
    location: Location, array: zarr.Array, indices: Sequence[np.ndarray], wanted: np.ndarray
) -> np.ndarray:
    """The values at the product of rising `indices`, and fill in the cells that are not `wanted`.

    Axes past the indices are read whole. Only chunks with a wanted cell are read.
    """
    shape = (*map(len, indices), *array.shape[len(indices) :])
    values = np.full(shape, array.fill_value, array.dtype)

    def read(part: Region) -> None:
        chosen = [
            *(axis[each] for axis, each in zip(indices, part, strict=False)),
            *indices[len(part) :],
        ]
        if (block := read_block(array, tuple(map(_as_slice, chosen)))) is None:
            raise InputError(
                f"a chunk of {array.path} in {location} has been damaged since it was opened; "
                "open it again, and `resim run` computes what is lost"
            )
        mask = wanted[part].reshape(wanted[part].shape + (1,) * (block.ndim - len(part)))
        np.copyto(values[part], block, where=mask)

    if values.size:
        with location.explaining("read"):
            list(side_by_side(read, blocks(wanted, array.chunks, indices)))
    return values


def _as_slice(indices: np.ndarray) -> slice | np.ndarray:
    """Zarr copies a slice many times faster than a list of positions."""
    first, last = int(indices[0]), int(indices[-1])
    return slice(first, last + 1) if (np.diff(indices) == 1).all() else indices


def _read_sparse(location: Location, array: zarr.Array, highest: int) -> np.ndarray:
    """An array of counts, with 0 for what is absent or damaged. Untouched zeros take no memory."""
    values, folder = np.zeros(array.shape, array.dtype), f"{location.path}/{array.path}/c"

    def read(path: str) -> None:
        index = path.split("/")[-array.ndim :]
        if all(each.isdecimal() for each in index):
            region = tuple(
                slice(int(each) * size, (int(each) + 1) * size)
                for each, size in zip(index, array.chunks, strict=True)
            )
            if values[region].size and (block := read_block(array, region)) is not None:
                np.copyto(values[region], block, where=(block > 0) & (block <= highest))

    list(side_by_side(read, location.files.find(folder)))
    return values
