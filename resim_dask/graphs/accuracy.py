"""How a learned graph compares with a true DAG: six counts, and the scores made from them."""

from typing import Any

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph

COUNTS = (
    "shared_adjacencies",
    "true_adjacencies",
    "learned_adjacencies",
    "shared_arrows",
    "true_arrows",
    "learned_arrows",
)
MEASURES = ("AR", "AP", "OR", "OP")
SCORES = (*MEASURES, "F1", "OF1", "SHD")


def adjacencies(graphs: np.ndarray) -> np.ndarray:
    return graphs | graphs.swapaxes(-1, -2)


def arrows(graphs: np.ndarray) -> np.ndarray:
    return graphs & ~graphs.swapaxes(-1, -2)


def count(truth: np.ndarray, learned: np.ndarray, scored: np.ndarray | bool = True) -> np.ndarray:
    """The six counts over the scored pairs. Stacks of boolean matrices broadcast."""
    counts = []
    for feature, cells_each in ((adjacencies, 2), (arrows, 1)):
        true, found = np.broadcast_arrays(feature(truth) & scored, feature(learned) & scored)
        counts += [_cells(part) // cells_each for part in (true & found, true, found)]
    return np.stack(counts, axis=-1)


def _cells(graphs: np.ndarray) -> np.ndarray:
    packed = np.packbits(graphs.reshape(*graphs.shape[:-2], -1), axis=-1)
    return np.bitwise_count(packed).sum(axis=-1, dtype=np.int64)


def scores(counts: np.ndarray) -> np.ndarray:
    """From [..., COUNTS] to [..., SCORES]; 0/0 is NaN."""
    shared, true, learned, shared_arrows, true_arrows, learned_arrows = np.moveaxis(
        np.asarray(counts, dtype=np.float64), -1, 0
    )
    with np.errstate(invalid="ignore"):
        return np.stack(
            [
                shared / true,
                shared / learned,
                shared_arrows / true_arrows,
                shared_arrows / learned_arrows,
                2 * shared / (true + learned),
                2 * shared_arrows / (true_arrows + learned_arrows),
                # Every pair that either graph joins, less those with the same arrow in both.
                true + learned - shared - shared_arrows,
            ],
            axis=-1,
        )


def compare_graphs(truth: Any, guess: Any) -> dict[str, float]:
    """AR, AP, OR, OP, F1, OF1, SHD and the six counts of `guess`, matching variables by name.

    A bare matrix takes the other graph's names.
    An undirected edge is an adjacency without an arrow, so against a true DAG even a perfect
    CPDAG has an orientation recall below 1.
    """
    if isinstance(truth, np.ndarray | list):
        guess = Graph.coerce(guess)
        truth = Graph.coerce(truth, guess.names)
    else:
        truth = Graph.coerce(truth)
        guess = Graph.coerce(guess, truth.names if isinstance(guess, np.ndarray | list) else None)
    if strays := set(truth.names) ^ set(guess.names):
        raise InputError(f"only one of the two graphs has {', '.join(sorted(strays))}")
    order = [guess.names.index(name) for name in truth.names]
    true, learned = truth.matrix, guess.matrix[np.ix_(order, order)]
    counts = count(true, learned)
    result = dict(zip(SCORES + COUNTS, scores(counts).tolist() + counts.tolist(), strict=True))
    # The counts assume a true DAG; an edge that both graphs leave undirected is no difference.
    result["SHD"] -= int((true & true.T & learned & learned.T).sum()) // 2
    return result
