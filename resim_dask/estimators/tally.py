"""Resimulation's trials: each relearned graph against its model, on the pairs that it can judge."""

from collections.abc import Sequence

import numpy as np

from resim_dask.estimators.base import Trials
from resim_dask.graphs.accuracy import COUNTS
from resim_dask.graphs.marks import adjacencies, arrows, is_pag, stacked
from resim_dask.jit import inline, kernel

# The model's DAG, the redrawn variables, the relearned graph, and whether that has no extension.
Outcome = tuple[np.ndarray, np.ndarray, np.ndarray, bool]


def tally(outcomes: Sequence[Outcome]) -> Trials:
    models, redrawn, relearned, invalid = zip(*outcomes, strict=True)
    counts = np.zeros((len(outcomes), len(COUNTS)), np.int64)
    pairs = np.zeros((3, *models[0].shape), np.int64)
    _tally(_ends(models), _ends(relearned), np.array(redrawn), counts, pairs)
    return Trials(counts, pairs[0], pairs[1], pairs[2], np.array(invalid))


def _ends(graphs: Sequence[np.ndarray]) -> np.ndarray:
    """Numbers, in which [i, j] is an arrowhead if it exceeds either 1 or [j, i]."""
    stack = stacked(graphs)
    return (
        adjacencies(stack).view(np.int8) + arrows(stack) if is_pag(stack) else stack.view(np.int8)
    )


@kernel
def _tally(
    models: np.ndarray,
    graphs: np.ndarray,
    redrawn: np.ndarray,
    counts: np.ndarray,
    pairs: np.ndarray,
) -> None:
    """The pairs scored are those inside the redrawn set, and between it and a parent of it in
    either graph."""
    inside, parent = 2, 1
    roles = np.empty(models.shape[1], np.int64)
    for trial in range(len(models)):
        for j in range(len(roles)):
            roles[j] = 0
        for i in redrawn[trial]:
            roles[i] = inside
        for j in range(len(roles)):
            for i in redrawn[trial, : len(roles) * (roles[j] != inside)]:
                if _has_head(models, trial, j, i) or _has_head(graphs, trial, j, i):
                    roles[j] = parent
        for j in range(len(roles)):
            for i in range(len(roles) * (roles[j] > 0)):
                if i == j or roles[i] + roles[j] < inside + parent:
                    continue
                true = (models[trial, i, j] | models[trial, j, i]) != 0
                found = (graphs[trial, i, j] | graphs[trial, j, i]) != 0
                pairs[0, i, j] += 1
                if true | found:
                    true_head, head = _has_head(models, trial, i, j), _has_head(graphs, trial, i, j)
                    pairs[1, i, j] += found
                    pairs[2, i, j] += head
                    counts[trial, 0] += true & found & (i < j)
                    counts[trial, 1] += true & (i < j)
                    counts[trial, 2] += found & (i < j)
                    counts[trial, 3] += true_head & head
                    counts[trial, 4] += true_head
                    counts[trial, 5] += head


@inline
def _has_head(ends: np.ndarray, trial: int, tail: int, head: int) -> bool:
    return ends[trial, tail, head] > min(ends[trial, head, tail], 1)
