"""Graphs drawn as stand-ins for the truth, and the graph that scores best against them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from resim_dask.graphs.accuracy import COUNTS, count_against
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.stacks import edge_counts


class Draws(Sequence[Graph]):
    """Each item is a Graph, in which two variables that cause each other are joined by ---."""

    def __init__(
        self, names: tuple[str, ...], arrows: np.ndarray, confounded: np.ndarray | None = None
    ) -> None:
        self.names = names
        # Draw × variable × variable; [d, i, j] for i → j.
        self.arrows = arrows
        # The same shape, for the pairs that share a hidden cause; None if none can.
        self.confounded = confounded

    def __len__(self) -> int:
        return len(self.arrows)

    def __getitem__(self, index: Any) -> Any:
        if not isinstance(index, slice):
            return Graph(self.arrows[index], self.names)
        confounded = None if self.confounded is None else self.confounded[index]
        return Draws(self.names, self.arrows[index], confounded)

    @cached_property
    def empty(self) -> float:
        """The share of the draws in which no variable affects another."""
        return float(1 - self.arrows.any(axis=(1, 2)).mean())

    def counts(self, matrix: np.ndarray) -> np.ndarray:
        return count_against(self.arrows, self.confounded, matrix)

    def explained_by_hidden_cause(self, tails: Any, heads: Any) -> np.ndarray:
        """For each pair, the probability of a shared hidden cause and no arrow either way."""
        if self.confounded is None:
            return np.zeros(len(tails))
        hidden = self.confounded[:, tails, heads] & ~self._joined(tails, heads)
        return np.asarray(hidden.mean(axis=0))

    def _joined(self, tails: Any, heads: Any) -> np.ndarray:
        return np.asarray(self.arrows[:, tails, heads] | self.arrows[:, heads, tails])

    def best_dag(self, constraints: Constraints) -> np.ndarray:
        """The adjacencies with the best expected F1, each in its likelier direction that makes no
        cycle. Even a toss-up is directed: that adds more to recall than it takes from precision."""
        (ahead, joined), banned = edge_counts(self.arrows), constraints.banned()
        shares = ahead / len(self)
        dag, by_name = constraints.required.copy(), np.argsort(self.names)
        pairs = self._best_pairs(joined, *(by_name[ends] for ends in np.triu_indices(len(dag), 1)))
        forward = shares[pairs[0], pairs[1]] - shares[pairs[1], pairs[0]]
        pairs = np.where(forward >= 0, pairs, pairs[::-1])
        firmness = abs(forward) + banned[pairs[1], pairs[0]]
        leads_to = np.eye(len(dag), dtype=np.bool_)
        ranked = pairs.T[np.argsort(-firmness, kind="stable")]
        for tail, head in np.concatenate([np.argwhere(dag), ranked]).tolist():
            if leads_to[head, tail] or banned[tail, head]:
                tail, head = head, tail
            if not (leads_to[head, tail] or banned[tail, head]):
                dag[tail, head] = True
                leads_to[leads_to[:, tail]] |= leads_to[head].copy()
        return dag

    def _best_pairs(self, counts: np.ndarray, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """2 × pair. The best set is the k likeliest pairs, for some k."""
        true = self.counts(np.zeros(counts.shape, np.bool_))[:, [COUNTS.index("true_adjacencies")]]
        likeliest = np.argsort(-counts[tails, heads], kind="stable")[: true.max()]
        hits = self._joined(tails[likeliest], heads[likeliest]).cumsum(axis=1)
        f1 = (2 * hits / (true + np.arange(1, len(likeliest) + 1))).mean(axis=0)
        chosen = likeliest[: np.argmax([self.empty, *f1])]
        return np.array([tails[chosen], heads[chosen]])
