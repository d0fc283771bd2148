"""What a chain samples from, and the score of a variable's current parents."""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.graphs.constraints import Constraints
from resim_dask.jit import inline, step
from resim_dask.posterior.by_address import address_of, call_at
from resim_dask.posterior.design import MAX_VARIABLES, Design, record
from resim_dask.posterior.discrete import regress_discrete
from resim_dask.posterior.outcomes import Outcomes, new_outcomes
from resim_dask.posterior.priors import (
    NO_EFFECT,
    SLABS,
    edge_count_prior,
    effect_weights,
    without_faint_edges,
)
from resim_dask.posterior.regression import regress
from resim_dask.posterior.ridge import MOST_PARENTS, Fit, new_fit
from resim_dask.posterior.state import Chain, next_parent

_MOST_FREE_PARENTS = 20
_CANDIDATES = 20
_APART_TOLL = 1.0
FREE, FORBIDDEN, REQUIRED = 0, 1, 2
# A plain linear regression on fewer parents is as quickly made again as fetched from afar.
_MANY_PARENTS = 5
_MOST_RECENT, _MOST_NEWS, _MOST_SHARED = 1 << 16, 1 << 14, 1 << 20

# Its matrices are child × parent.
_PRIOR = record(
    [
        ("most_parents", np.int64),
        ("listed", np.int64),
        # Per variable: the address of its regression, which is compiled only if one needs it.
        ("regress", np.int64, MAX_VARIABLES),
        # Per variable: from how many parents its regressions are shared between chains.
        ("shared_from", np.int64, MAX_VARIABLES),
        # Per variable: the work of its logit, over the cube of its number of terms.
        ("logit_work", np.int64, MAX_VARIABLES),
        # The first `listed` are proposed most often. Others are proposed too, so none is ruled out.
        ("candidates", np.int16, (MAX_VARIABLES, _CANDIDATES)),
        # For a chain that is not strict, and for one that is.
        ("effect_weights", np.float64, (2, SLABS, NO_EFFECT + 1)),
        ("rules", np.int8, (MAX_VARIABLES, MAX_VARIABLES)),
        ("by_edges", np.float64, MAX_VARIABLES**2 // 2 + MAX_VARIABLES),
        # Further nats of evidence that each edge needs.
        ("tolled", np.bool_),
        ("tolls", np.float64, (MAX_VARIABLES, MAX_VARIABLES)),
    ]
)
# Each is kept in the slot that its key names, until a newer one takes the slot.
_REGRESSION = record(
    [("key", np.uint64), ("evidence", np.float64), ("effects", np.uint8, MOST_PARENTS)]
)
_MEMORY = record(
    [
        ("recent", _REGRESSION, _MOST_RECENT),
        ("mask", np.uint64),
        # The slots of the regressions that the other chains should have.
        ("news_count", np.int64),
        ("news", np.int32, _MOST_NEWS),
        ("parents", np.int64, MOST_PARENTS),
        ("by_slab", np.float64, SLABS),
    ]
)


class Target(NamedTuple):
    """The posterior, with room for one chain's regressions."""

    # Twins have these in common, and kernels only read them.
    design: Design
    prior: Any
    regressions: np.ndarray
    fit: Fit
    outcomes: Outcomes
    memory: Any

    def twins(self, count: int) -> list["Target"]:
        """For so many chains."""
        shared = np.zeros(_slots(200 * len(self.design.traits) ** 2, _MOST_SHARED), _REGRESSION)
        others = (_with_room(self.design, self.prior, shared) for _ in range(count - 1))
        return [self._replace(regressions=shared), *others]

    def share(self) -> None:
        """Give the twins the dear regressions that were made since the last time."""
        if len(self.regressions) > 1:
            news = self.memory["recent"].take(self.memory["news"][: self.memory["news_count"]])
            self.regressions.put((news["key"] % len(self.regressions)).astype(np.intp), news)
        self.memory["news_count"] = 0


def parent_limit(size: int) -> int:
    return max(min(MOST_PARENTS, size - 3), 1)


def new_target(design: Design, constraints: Constraints, tolls: np.ndarray | None = None) -> Target:
    variables = len(design.traits)
    rules = FORBIDDEN * constraints.banned().T + REQUIRED * constraints.required.T
    np.fill_diagonal(rules, FORBIDDEN)
    required = constraints.required.sum(axis=0)
    most = min(_MOST_FREE_PARENTS, max(design.rows // 4, 1)) + int(required.max())
    edge_prior, own_tolls = _edge_prior(design.traits["apart"], rules)
    prior, own, weights = np.zeros(1, _PRIOR)[0], slice(variables), effect_weights(design.rows)
    prior["most_parents"] = min(most, parent_limit(design.rows))
    prior["listed"] = listed = min(_CANDIDATES, variables - 1)
    prior["candidates"][own, :listed] = _by_promise(design, rules)[:, :listed]
    prior["effect_weights"][:] = weights, without_faint_edges(weights)
    prior["rules"][own, own] = rules
    prior["by_edges"][required.sum() :][: len(edge_prior)] = edge_prior
    prior["tolls"][own, own] = tolls = own_tolls if tolls is None else own_tolls + tolls
    prior["tolled"], levels = tolls.any(), design.traits["levels"]
    plain = (len(design.gram) == variables) & ~design.traits["shaped"] & (levels == 0)
    prior["shared_from"][own] = _MANY_PARENTS * plain
    slopes = np.where(design.traits["categorical"], levels, np.minimum(levels, 2))
    prior["logit_work"][own] = design.rows * slopes**2
    target = _with_room(design, prior, np.zeros(1, _REGRESSION))
    examples = 0, np.zeros(1, np.int64), np.zeros(1, np.uint8)
    prior["regress"][own] = address_of(regress, design, target.fit, *examples)
    if levels.any():
        address = address_of(regress_discrete, design, target.outcomes, *examples)
        prior["regress"][np.flatnonzero(levels)] = address
    return target


def _with_room(design: Design, prior: Any, regressions: np.ndarray) -> Target:
    memory = np.zeros(1, _MEMORY)[0]
    memory["mask"] = _slots(500 * len(design.traits), _MOST_RECENT) - 1
    return Target(design, prior, regressions, new_fit(design), new_outcomes(design), memory)


def _slots(wanted: int, most: int) -> int:
    return min(1 << max(wanted.bit_length(), 12), most)


def _edge_prior(apart: np.ndarray, rules: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The log prior by the number of edges, and the tolls on the edges that it overrates.

    Required edges say nothing of how common edges are. Nor do variables that are apart, so that
    adding one leaves the other edges alone, unless they are over a quarter of the table.
    """
    variables, pairs = len(rules), int(np.triu((rules == FREE) | (rules.T == FREE)).sum())
    counted = variables - min(apart.sum(), (~apart).sum() // 3)
    share = counted * (counted - 1) / (variables * (variables - 1))
    prior = edge_count_prior(counted, round(share * pairs), pairs)
    return prior, _APART_TOLL * (counted < variables) * (apart | apart[:, None])


def _by_promise(design: Design, rules: np.ndarray) -> np.ndarray:
    """Each child's parents, first those most related to it by a curve or given all the others."""
    variables, width = len(rules), design.width
    with_lines = design.gram[: variables * width : width, : variables * width].reshape(
        variables, variables, width
    )
    alone = (with_lines**2).sum(axis=2) - (design.traits["usable"] - 1) / design.rows
    precision = np.linalg.inv(
        with_lines[:, :, 0] + np.eye(variables) * variables / design.rows / 10
    )
    partial = precision**2 / np.outer(precision.diagonal(), precision.diagonal())
    ranks = [
        np.where(rules == FREE, -strength, np.inf).round(9).argsort(kind="stable").argsort()
        for strength in (np.maximum(alone, alone.T), partial)
    ]
    return np.asarray(np.minimum(*ranks).argsort(kind="stable"))


@step
def score(target: Target, chain: Chain, child: int) -> float:
    """The log marginal likelihood of a variable given its parents, under the chain's slab."""
    memory, key = target.memory, chain.key[child]
    made = regression_of(memory, chain, child)
    if made.key != key:
        is_dear = chain.degree[child] >= target.prior.shared_from[child]
        shared = target.regressions[key & np.uint64(len(target.regressions) - 1)]
        if is_dear and shared.key == key:
            memory.recent[key & memory.mask] = shared
        else:
            made.key, made.evidence = key, _regress(target, chain, child, made.effects[:])
            memory.news[memory.news_count % _MOST_NEWS] = key & memory.mask
            memory.news_count += is_dear
    total: float = made.evidence
    for own in range(chain.degree[child]):
        total += target.prior.effect_weights[chain.strict, chain.slab, made.effects[own]]
    return total


@step
def _regress(target: Target, chain: Chain, child: int, effects: np.ndarray) -> float:
    parents, parent, toll = target.memory.parents[: chain.degree[child]], -1, 0.0
    for own in range(len(parents)):
        parent = parents[own] = next_parent(chain, child, parent)
        if target.prior.tolled:
            toll += target.prior.tolls[child, parent]
    address, design = target.prior.regress[child], target.design
    if design.traits[child].levels:
        return float(call_at(address, (design, target.outcomes, child, parents, effects)) - toll)
    return float(call_at(address, (design, target.fit, child, parents, effects)) - toll)


@inline
def regression_of(memory: Any, chain: Chain, child: int) -> Any:
    """The slot of the variable's regression, which holds it straight after a call of `score`."""
    return memory.recent[chain.key[child] & memory.mask]
