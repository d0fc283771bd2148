"""What is particular to reading a store of format 1, which has no checksums."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import zarr

from resim_dask.sweep.protocol import Variable
from resim_dask.sweep.store.checksums import Survey
from resim_dask.sweep.store.chunks import Region, member, read_block

# Its name for the dimension `estimator`.
METHOD = "method"
# Zarr writes no chunk that holds only NaN or 0, so an absent one may be true. But no finished cell
# is blank in one of these variables while it has values in all the variables of one of the tuples.
_WITNESSES: dict[str, list[tuple[str, ...]]] = {
    "error": [("estimate", "actual")],
    "estimate": [("error",), ("counts",)],
    "actual": [("error",)],
    "counts": [("estimate", "iterations_done")],
    "f1": [()],
    "best_f1": [()],
    "model_error": [()],
}


def translate(record: dict[str, Any]) -> dict[str, Any]:
    """The record as format 2 has it."""
    variables = {
        name: spec | {"dims": ["estimator" if dim == METHOD else dim for dim in spec["dims"]]}
        for name, spec in record["grid"]["variables"].items()
    }
    return record | {"grid": record["grid"] | {"variables": variables}}


def lost_cells(
    root: zarr.Group, variables: Mapping[str, Variable], survey: Survey, shape: tuple[int, ...]
) -> np.ndarray:
    """A mask of the cells in chunks that cannot be decoded, or that other variables show absent."""

    def has_values(name: str, region: Region) -> Any:
        array = member(root, name)
        shared = name in variables and "estimator" not in variables[name].dims
        if (values := read_block(array, region[::2] if shared else region)) is None:
            return False
        values = values[:, None] if shared else values
        known = ~np.isnan(values) if values.dtype.kind == "f" else values != 0
        return known.any(axis=tuple(range(3, values.ndim)))

    lost = np.zeros(shape, bool)
    for _, region in survey.damaged:
        lost[region] = True
    for name, region in survey.blank:
        for witnesses in _WITNESSES.get(name, ()):
            proven = np.ones_like(lost[region])
            for witness in witnesses:
                proven &= witness in root and has_values(witness, region)
            lost[region] |= proven
    return lost
