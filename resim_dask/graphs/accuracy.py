"""How a learned graph compares with the truth: six counts, and the scores made from them."""

import numpy as np

from resim_dask.graphs.marks import adjacencies, arrows, is_pag
from resim_dask.graphs.stacks import edges_of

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
_PAIRS_AT_ONCE = 1 << 20


def count(truth: np.ndarray, learned: np.ndarray, scored: np.ndarray | bool = True) -> np.ndarray:
    """The six counts over the scored pairs. Stacks of matrices, in either form, broadcast."""
    return _count(adjacencies(truth), arrows(truth), learned, scored)


def count_against(
    true_arrows: np.ndarray, confounded: np.ndarray | None, learned: np.ndarray
) -> np.ndarray:
    """Truth × COUNTS, for one graph's matrix against a stack of truths.

    A truth is its arrows, which may form cycles, and the pairs that share a hidden cause. A DAG or
    CPDAG is held to the arrows, and a PAG to the ancestral graph that both imply.
    """
    if not is_pag(learned):
        return _count_edges(true_arrows, learned)
    from resim_dask.graphs.hidden import ancestral

    parts = []
    # A few at a time: on hundreds of variables the whole stack is 100 MB.
    step = _PAIRS_AT_ONCE // learned.size + 1
    for at in range(0, len(true_arrows), step):
        heads = true_arrows[at : at + step]
        shared = np.zeros_like(heads) if confounded is None else confounded[at : at + step]
        parts.append(_count(*ancestral(heads, shared), learned, True))
    return np.concatenate(parts)


def _count_edges(true_arrows: np.ndarray, learned: np.ndarray) -> np.ndarray:
    truth, tail, head = edges_of(true_arrows)
    once = (tail < head) | ~true_arrows[truth, head, tail]
    joined, heads = adjacencies(learned), arrows(learned)
    counts = np.empty((len(true_arrows), len(COUNTS)), np.int64)
    counts[:, 2], counts[:, 5] = np.count_nonzero(joined) // 2, np.count_nonzero(heads)
    for at, which in {0: once & joined[tail, head], 1: once, 3: heads[tail, head], 4: ...}.items():
        counts[:, at] = np.bincount(truth[which], minlength=len(counts))
    return counts


def scores_against(truth: np.ndarray, learned: np.ndarray) -> np.ndarray:
    """SCORES against one DAG or CPDAG. An edge that is undirected in both is no mistake."""
    if is_pag(learned):
        return scores(count_against(truth[None], None, learned)[0], pag=True)
    found = scores(count(truth, learned))
    found[SCORES.index("SHD")] -= np.count_nonzero(truth & truth.T & learned & learned.T) // 2
    return found


def _count(
    joined: np.ndarray, heads: np.ndarray, learned: np.ndarray, scored: np.ndarray | bool
) -> np.ndarray:
    counts = []
    for true, found, cells_each in ((joined, adjacencies(learned), 2), (heads, arrows(learned), 1)):
        true, found = np.broadcast_arrays(true & scored, found & scored)
        counts += [_cells(part) // cells_each for part in (true & found, true, found)]
    return np.stack(counts, axis=-1)


def _cells(graphs: np.ndarray) -> np.ndarray:
    packed = np.packbits(graphs.reshape(*graphs.shape[:-2], -1), axis=-1)
    return np.bitwise_count(packed).sum(axis=-1, dtype=np.int64)


def by_chance(counts: np.ndarray, variables: int) -> np.ndarray:
    """The expected counts if the learned graph's edges and arrows were placed at random."""
    expected, pairs = np.array(counts, np.float64), variables * (variables - 1) / 2
    expected[..., 0] = expected[..., 1] * expected[..., 2] / pairs
    expected[..., 3] = expected[..., 4] * expected[..., 5] / (2 * pairs)
    return expected


def scores(counts: np.ndarray, pag: bool = False) -> np.ndarray:
    """From [..., COUNTS] to [..., SCORES]; 0/0 is NaN.

    So is the SHD of a PAG, which the counts do not settle: an edge may have two arrowheads.
    """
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
                true + learned - shared - shared_arrows + (np.nan if pag else 0),
            ],
            axis=-1,
        )
