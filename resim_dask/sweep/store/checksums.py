"""Checksums of cells' values, which tell a finished cell from one whose chunks are lost.

A checksum inside a chunk cannot show that the chunk is absent, or older than `status`, so these lie
in arrays of their own. They are part of the format: their arithmetic may never change.
"""

import math
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np
import zarr

from resim_dask.cube_terms import CELL, DONE
from resim_dask.sweep.grid import RECORD
from resim_dask.sweep.protocol import Values, Variable
from resim_dask.sweep.store.chunks import Region, blocks, member, read_block, side_by_side

# Iterations have their own, since they outlast a failed extension of their cell.
OWN, ITERATED, SHARED = (f"{RECORD}/{part}_checksum" for part in ("cell", "iteration", "shared"))
CHECKSUMS = {
    OWN: Variable(CELL, "uint32", "checksum of the cell's other variables"),
    ITERATED: Variable(CELL, "uint32", "checksum of the variables along iteration"),
    SHARED: Variable(("scenario", "replicate"), "uint32", "checksum of the shared variables"),
}
_NAN = np.uint64(0x7FF8_0000_0000_0000)


def of_cells(variables: Mapping[str, Variable], values: Values, iterations: np.ndarray) -> Values:
    """The checksums of new cells. Each of `values` has a row for each cell."""
    sums = {name: _start(name, iterations) for name in CHECKSUMS}
    for name, rows in values.items():
        sums[_checksum_of(name, variables[name])] += _hash(name, rows, 1)
    return sums


@dataclass(frozen=True)
class Survey:
    """What the blocks of a store hold. Regions and arrays are scenario × estimator × replicate.

    SHARED has one entry along `estimator`, and its regions span that axis.
    """

    # For each checksum: the values' hashes, less the stored checksum if that was surveyed too.
    sums: Values
    # The blocks that cannot be decoded, by checksum; and those of nothing but fill, by variable.
    damaged: list[tuple[str, Region]]
    blank: list[tuple[str, Region]]

    @classmethod
    def take(
        cls,
        root: zarr.Group,
        variables: Mapping[str, Variable],
        status: np.ndarray,
        iterations: np.ndarray,
    ) -> Self:
        """Read each block that holds a finished cell or a finished iteration."""
        held = (status == DONE) | (iterations > 0)
        shared = held.any(axis=1)
        tasks = []
        for name, variable in variables.items():
            array, own = member(root, name), "estimator" in variable.dims
            tasks += [(name, array, part) for part in blocks(held if own else shared, array.chunks)]

        def read(task: tuple[str, zarr.Array, Region]) -> tuple[str, Region, np.ndarray | None]:
            name, array, part = task
            region = part if len(part) == len(CELL) else (part[0], slice(None), part[1])
            if (values := read_block(array, part)) is None:
                return name, region, None
            if "iteration" in variables[name].dims:
                # An extension that was cut short may have left further iterations.
                for cell in np.argwhere(held[region] & (status[region] != DONE)):
                    values[*cell, iterations[region][*cell] :] = array.fill_value
            terms = values if name in CHECKSUMS else _hash(name, values, len(part))
            terms = terms if len(part) == len(CELL) else terms[:, None]
            if name in CHECKSUMS:
                terms = _start(name, iterations[region][:, : terms.shape[1]]) - terms
            return name, region, terms

        sums = {name: np.zeros(status.shape, np.uint32) for name in (OWN, ITERATED)}
        survey = cls(sums | {SHARED: np.zeros(shared[:, None].shape, np.uint32)}, [], [])
        for name, region, terms in side_by_side(read, tasks):
            checksum = _checksum_of(name, variables[name])
            if terms is None:
                survey.damaged.append((checksum, region))
            elif terms.any():
                survey.sums[checksum][region] += terms
            else:
                survey.blank.append((name, region))
        return survey

    def mismatches(self) -> tuple[np.ndarray, np.ndarray]:
        """Masks of the cells in which any value is wrong, and in which an iteration is."""
        for checksum, region in self.damaged:
            self.sums[checksum][region] = 1
        iterated = self.sums[ITERATED] != 0
        wrong = self.sums[OWN] != 0
        wrong |= iterated
        wrong |= self.sums[SHARED] != 0
        return wrong, iterated

    def store(
        self, arrays: Mapping[str, zarr.Array], iterations: np.ndarray, held: np.ndarray
    ) -> None:
        """Write the checksums of the `held` cells, for a store that has none."""
        for name in CHECKSUMS:
            wanted: Any = held
            sums, counts = self.sums[name], iterations
            if name == SHARED:
                sums, wanted, counts = sums[:, 0], np.any(held, 1), iterations[:, 0]
            for part in blocks(wanted, arrays[name].chunks):
                arrays[name][part] = (sums[part] + _start(name, counts[part])) * wanted[part]


def _checksum_of(name: str, variable: Variable) -> str:
    if name in CHECKSUMS:
        return name
    if "iteration" in variable.dims:
        return ITERATED
    return OWN if "estimator" in variable.dims else SHARED


def _start(checksum: str, iterations: np.ndarray) -> np.ndarray:
    """Never 0, so that absent values do not match an absent checksum."""
    return (1 + iterations * (checksum == ITERATED)).astype(np.uint32)


def _hash(name: str, values: np.ndarray, leading: int) -> np.ndarray:
    """A multiply-shift hash of each cell. Fill adds nothing, so `iteration` may grow."""
    shape = values.shape[:leading]
    rows = values.reshape(math.prod(shape), math.prod(values.shape[leading:]))
    if rows.dtype.kind == "f":
        bits = np.ascontiguousarray(rows, np.float64).view(np.uint64)
        rows = np.where(np.isnan(rows), 0, bits ^ _NAN).astype("<u8", order="C").view("<u4")
    weights = _weights(name, rows.shape[1])
    total = np.einsum("cv,v->c", rows, weights, dtype=np.uint64, casting="unsafe")
    return (total >> 32).astype(np.uint32).reshape(shape)


@lru_cache(maxsize=64)
def _weights(name: str, count: int) -> np.ndarray:
    """The first outputs of SplitMix64, seeded with the CRC-32 of the name."""
    state = np.arange(1, count + 1, dtype=np.uint64) * 0x9E3779B97F4A7C15
    state += zlib.crc32(name.encode())
    state = (state ^ state >> 30) * 0xBF58476D1CE4E5B9
    state = (state ^ state >> 27) * 0x94D049BB133111EB
    return state ^ state >> 31
