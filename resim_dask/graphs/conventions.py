"""How other tools write a graph as a matrix of numbers."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

from resim_dask.errors import InputError, look_up
from resim_dask.graphs.marks import ARROW, CIRCLE, MARK, TAIL, as_marks, is_pag, simplest

Convention = Literal["row-to-column", "column-to-row", "causal-learn"]
WHO_USES_WHICH = (
    "row-to-column (gCastle, bnlearn's amat(), and pcalg's as(graph, \"matrix\"), as for ges()), "
    'column-to-row (lingam, and pcalg\'s as(fit, "amat") only) or causal-learn'
)
# In causal-learn, [i, j] is the mark at i's end.
_CODES = {TAIL: -1, ARROW: 1, CIRCLE: 2}


def decode(values: np.ndarray, names: Sequence[str], convention: Convention | None) -> np.ndarray:
    """A graph's matrix. Weights need a stated convention, since tools differ most on those."""
    if convention is None and (others := values[(values != 0) & (values != 1)]).size:
        raise InputError(
            f"a graph's matrix holds only 0 and 1, with [i, j] = 1 for i → j, not {others[0]:g}; "
            "for weights or another tool's coding, use Graph.from_numpy(matrix, names, convention) "
            f"with {WHO_USES_WHICH}"
        )
    for i, j in np.argwhere(~np.isfinite(values))[:1]:
        raise InputError(f"the matrix has {values[i, j]} for {names[i]!r} and {names[j]!r}")
    if _known(convention or "row-to-column") == "causal-learn":
        return _from_codes(values, names)
    joined = values != 0
    for i, j in np.argwhere(joined & joined.T & ~np.isclose(values, values.T, atol=0))[:1]:
        raise InputError(
            f"{names[i]!r} and {names[j]!r} have {values[i, j]:g} one way and {values[j, i]:g} the "
            "other, which is no edge of a graph; set to 0 the weights or frequencies that are not "
            "edges, or if these are causal-learn's codes, state that convention"
        )
    return joined.T if convention == "column-to-row" else joined


def encode(matrix: np.ndarray, convention: Convention) -> np.ndarray:
    if _known(convention) == "causal-learn":
        marks = as_marks(matrix).T
        return np.select([marks == mark for mark in _CODES], list(_CODES.values()))
    if is_pag(matrix) and is_pag(matrix := simplest(matrix)):
        raise InputError("0 and 1 cannot hold a PAG's marks; use the convention 'causal-learn'")
    return (matrix.T if convention == "column-to-row" else matrix).astype(np.int64, order="C")


def _known(convention: str) -> str:
    return look_up({name: name for name in get_args(Convention)}, convention, "matrix convention")


def _from_codes(values: np.ndarray, names: Sequence[str]) -> np.ndarray:
    marks = np.zeros(values.shape, MARK)
    for mark, code in _CODES.items():
        marks[code == values.T] = mark
    for i, j in np.argwhere((values != 0) & ((marks == "") | (marks.T == "")))[:1]:
        raise InputError(
            f"{names[i]!r} and {names[j]!r} have {values[i, j]:g} and {values[j, i]:g}, but in "
            "causal-learn each end of an edge is -1 (tail), 1 (arrowhead) or 2 (circle)"
        )
    return simplest(marks)
