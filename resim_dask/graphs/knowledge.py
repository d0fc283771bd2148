"""Background knowledge: tiers in time, and edges that are forbidden or required."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from resim_dask.errors import InputError
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import Graph
from resim_dask.graphs.marks import directed, possibly_directed
from resim_dask.graphs.names import Columns

Pair = tuple[str, str]
_WHOSE = "the knowledge"


class Tier(NamedTuple):
    names: Sequence[str]
    # No edge joins two variables of this tier: Tetrad's `*`.
    forbid_within: bool = False
    # This tier causes no tier beyond the next: Tetrad's `-`.
    next_tier_only: bool = False


@dataclass(frozen=True, init=False)
class Knowledge:
    """A later tier cannot cause an earlier one, and a variable in no tier is free.

    A tier is a list of names or a `Tier`; edges are (cause, effect) pairs. In a name, `*` is a
    wildcard over the data's columns.
    """

    tiers: tuple[Tier, ...]
    forbidden: tuple[Pair, ...]
    required: tuple[Pair, ...]

    def __init__(
        self,
        tiers: Iterable[Tier | Iterable[str]] = (),
        forbidden: Iterable[Sequence[str]] = (),
        required: Iterable[Sequence[str]] = (),
    ) -> None:
        object.__setattr__(self, "tiers", tuple(map(_tier, _items(tiers, "tiers"))))
        object.__setattr__(self, "forbidden", tuple(map(_pair, _items(forbidden, "forbidden"))))
        object.__setattr__(self, "required", tuple(map(_pair, _items(required, "required"))))

    def resolve(self, names: Sequence[str]) -> Constraints:
        """As matrices over these columns. An unknown name or a contradiction is an error."""
        columns = Columns(names)
        by_tiers = self._forbidden_by_tiers(columns)
        forbidden = by_tiers | _edges(self.forbidden, columns)
        required = _edges(self.required, columns)
        for cause, effect in self.required:
            if cause == effect and "*" not in cause:
                raise InputError(f"the knowledge requires {cause!r} to cause itself; remove that")
        for i, j in np.argwhere(required & (forbidden | required.T))[:1]:
            if forbidden[i, j]:
                clash = "its tiers forbid it" if by_tiers[i, j] else "also forbids it"
            else:
                clash = f"also {names[j]} --> {names[i]}"
            raise InputError(
                f"the knowledge contradicts itself: it requires {names[i]} --> {names[j]} but "
                f"{clash}; remove one of the two"
            )
        if cycle := Graph(required, names).cycle():
            raise InputError(
                "the knowledge contradicts itself: its required edges form the cycle "
                f"{' --> '.join(cycle)}; remove one of them"
            )
        return Constraints(forbidden, required)

    def _forbidden_by_tiers(self, columns: Columns) -> np.ndarray:
        level = self._levels(columns)
        placed = level >= 0
        # The extra last entry serves level -1.
        closed = np.array([*(tier.forbid_within for tier in self.tiers), False])[level, None]
        short = np.array([*(tier.next_tier_only for tier in self.tiers), False])[level, None]
        ahead = level[None, :] - level[:, None]
        forbidden = (ahead < 0) | (closed & (ahead == 0)) | (short & (ahead > 1))
        np.fill_diagonal(forbidden, False)
        return forbidden & np.outer(placed, placed)

    def _levels(self, columns: Columns) -> np.ndarray:
        """Each column's tier, or -1. A name given in full outranks a wildcard that fits it."""
        entries = [(name, level) for level, tier in enumerate(self.tiers) for name in tier.names]
        levels = np.full(len(columns.names), -1)
        outranking: set[int] = set()
        for in_full in (True, False):
            for name, level in entries:
                if (columns.find(name) is not None) != in_full:
                    continue
                for i in set(columns.matching(name, _WHOSE)) - outranking:
                    if levels[i] not in (-1, level):
                        raise InputError(
                            f"the knowledge contradicts itself: {columns.names[i]!r} is in two "
                            "tiers; keep it in one"
                        )
                    levels[i] = level
            outranking = set(np.flatnonzero(levels >= 0).tolist())
        return levels


def breaches(graph: Graph, constraints: Constraints) -> list[str]:
    """How the graph breaks the knowledge. An undirected edge may be forbidden one way."""
    matrix, names = possibly_directed(graph.matrix), graph.names
    allowed = matrix & ~constraints.forbidden
    # A PAG's circle leaves room for a hidden cause, which no knowledge forbids.
    claimed = directed(graph.matrix) if graph.is_pag else matrix
    banned = np.argwhere(claimed & ~(allowed | allowed.T))
    lacking = np.argwhere(constraints.required & ~matrix)
    return [f"has the forbidden edge {names[i]} --> {names[j]}" for i, j in banned] + [
        f"lacks the required edge {names[i]} --> {names[j]}" for i, j in lacking
    ]


def _edges(pairs: Iterable[Pair], columns: Columns) -> np.ndarray:
    matrix = np.zeros((len(columns.names),) * 2, dtype=np.bool_)
    for cause, effect in pairs:
        matrix[np.ix_(columns.matching(cause, _WHOSE), columns.matching(effect, _WHOSE))] = True
    np.fill_diagonal(matrix, False)
    return matrix


def _items(given: Any, what: str) -> tuple[Any, ...]:
    if isinstance(given, str | dict) or not isinstance(given, Iterable):
        raise InputError(f"knowledge: {what} must be a list, not {given!r:.60}")
    return tuple(given)


def _tier(given: Any) -> Tier:
    tier = given if isinstance(given, Tier) else Tier(given)
    return tier._replace(names=tuple(map(str, _items(tier.names, "each tier"))))


def _pair(given: Any) -> Pair:
    ends = _items(given, "each edge")
    if len(ends) != 2:
        raise InputError(f"knowledge: an edge is a (cause, effect) pair, not {given!r:.60}")
    return str(ends[0]), str(ends[1])
