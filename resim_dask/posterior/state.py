"""What a chain samples from, where it stands, and the score of a variable's current parents."""

from typing import Any, NamedTuple

import numpy as np

from resim_dask.graphs.constraints import Constraints
from resim_dask.jit import inline, kernel, step
from resim_dask.models.linear_gaussian import dot
from resim_dask.posterior.by_address import address_of, call_at
from resim_dask.posterior.design import MAX_VARIABLES, Design, record
from resim_dask.posterior.discrete import Outcomes, new_outcomes, regress_discrete
from resim_dask.posterior.priors import edge_count_prior, effect_weights
from resim_dask.posterior.regression import (
    MOST_PARENTS,
    Fit,
    new_fit,
    regress,
)

_MOST_FREE_PARENTS = 20
_CANDIDATES = 20
_APART_TOLL = 1.0
FREE, FORBIDDEN, REQUIRED = 0, 1, 2
_REGRESSION = record(
    [("key", np.uint64), ("evidence", np.float64), ("effects", np.uint8, MOST_PARENTS)]
)

# An order of the variables, a DAG that follows it, and a slab: a record, as Fit is.
Chain = Any
_CHAIN = record(
    [
        ("nodes", np.int64),
        ("edges", np.int64),
        ("slab", np.int64),
        ("order", np.int64, MAX_VARIABLES),
        ("position", np.int64, MAX_VARIABLES),
        ("degree", np.int64, MAX_VARIABLES),
        # Names a variable with its parents: the exclusive or of a hash for each.
        ("key", np.uint64, MAX_VARIABLES),
        # Room for a move's notes.
        ("shared", np.int64, MAX_VARIABLES),
        ("sides", np.int64, MAX_VARIABLES),
        ("has_parent", np.uint8, (MAX_VARIABLES, MAX_VARIABLES)),
    ]
)


class Target(NamedTuple):
    """The posterior. Its matrices are child × parent."""

    design: Design
    fit: Fit
    outcomes: Outcomes
    # The addresses of these kernels; a table without discrete variables compiles only the first.
    regress: int
    regress_discrete: int
    rules: np.ndarray
    most_parents: int
    # The parents that are proposed most often. The others are proposed too, so none is ruled out.
    candidates: np.ndarray
    edge_prior: np.ndarray
    # Further nats of evidence that each edge needs.
    tolls: np.ndarray
    effect_weights: np.ndarray
    # Regressions already made, each in the slot that its key names; a newer one takes the slot.
    regressions: np.ndarray


def parent_limit(size: int) -> int:
    return max(min(MOST_PARENTS, size - 3), 1)


def new_target(design: Design, constraints: Constraints, tolls: np.ndarray | None = None) -> Target:
    variables = len(design.traits)
    rules = FORBIDDEN * constraints.banned().T + REQUIRED * constraints.required.T
    np.fill_diagonal(rules, FORBIDDEN)
    required = constraints.required.sum(axis=0)
    most = min(_MOST_FREE_PARENTS, max(design.rows // 4, 1)) + int(required.max())
    edge_prior, own_tolls = _edge_prior(design.traits["apart"], rules)
    slots = 1 << min(max((200 * variables**2).bit_length(), 12), 20)
    fit, outcomes, flags = new_fit(design), new_outcomes(design), np.zeros(1, np.uint8)
    discrete = design.traits["levels"].any()
    return Target(
        design,
        fit,
        outcomes,
        address_of(regress, design, fit, 0, flags, flags),
        address_of(regress_discrete, design, outcomes, 0, flags, flags) if discrete else 0,
        np.array(rules, np.int8, order="C"),
        min(most, parent_limit(design.rows)),
        _candidates(design, rules),
        np.concatenate([np.zeros(required.sum()), edge_prior]),
        own_tolls if tolls is None else np.array(own_tolls + tolls, order="C"),
        effect_weights(design.rows),
        np.zeros(slots, _REGRESSION),
    )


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


def new_chain(dag: np.ndarray, order: np.ndarray) -> Chain:
    chain = np.zeros(1, _CHAIN)[0]
    chain["nodes"] = nodes = len(dag)
    chain["order"][:nodes], chain["position"][:nodes] = order, np.argsort(order)
    _add_edges(chain, np.array(dag, order="C"))
    return chain


def dag_of(chain: Chain) -> np.ndarray:
    nodes = chain["nodes"]
    return np.array(chain["has_parent"][:nodes, :nodes].T, np.bool_, order="C")


def _candidates(design: Design, rules: np.ndarray) -> np.ndarray:
    """Those most related to the child, by a curve either way or given all other variables."""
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
    best = np.minimum(*ranks).argsort(kind="stable")
    return np.array(best[:, : min(_CANDIDATES, variables - 1)], order="C")


@kernel
def _add_edges(chain: Chain, dag: np.ndarray) -> None:
    for child in range(chain.nodes):
        chain.key[child] = _hash(child, child)
        for parent in range(chain.nodes):
            if dag[parent, child]:
                toggle(chain, child, parent)


@inline
def _hash(child: int, parent: int) -> np.uint64:
    """SplitMix64."""
    mixed = np.uint64(child * MAX_VARIABLES + parent + 1) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))


@inline
def toggle(chain: Chain, child: int, parent: int) -> None:
    change = -1 if chain.has_parent[child, parent] else 1
    chain.has_parent[child, parent] = change > 0
    chain.key[child] ^= _hash(child, parent)
    chain.degree[child] += change
    chain.edges += change


@step
def score(target: Target, chain: Chain, child: int) -> float:
    """The log marginal likelihood of a variable given its parents, under the chain's slab."""
    made = regression_of(target.regressions, chain, child)
    if made.key != chain.key[child]:
        made.key = chain.key[child]
        design, has_parent, effects = target.design, chain.has_parent[child], made.effects[:]
        if design.traits[child].levels:
            given = (design, target.outcomes, np.int64(child), has_parent, effects)
            made.evidence = call_at(target.regress_discrete, given)
        else:
            arguments = (design, target.fit, np.int64(child), has_parent, effects)
            made.evidence = call_at(target.regress, arguments)
        made.evidence -= dot(target.tolls[child], has_parent)
    total: float = made.evidence
    for own in range(chain.degree[child]):
        total += target.effect_weights[chain.slab, made.effects[own]]
    return total


@inline
def regression_of(regressions: np.ndarray, chain: Chain, child: int) -> Any:
    """The slot of the variable's regression, which holds it straight after a call of `score`."""
    return regressions[chain.key[child] & np.uint64(len(regressions) - 1)]
