"""Random causal models to simulate from. To add a family, add its line to FAMILIES."""

from collections.abc import Callable
from itertools import cycle
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from resim_dask.data.build import from_rows
from resim_dask.data.dataset import Column, Dataset, Kind
from resim_dask.graphs.cpdag import topological_order
from resim_dask.graphs.graph import default_names
from resim_dask.sources.messy import RECIPES, World, draw_world
from resim_dask.sources.mixed import Variable, as_column, simulate_kinds, with_gaps

# From the parents' values (parent × sample) to the child's.
Mechanism = Callable[[np.ndarray, Generator], np.ndarray]


def _each(parents: np.ndarray, rng: Generator, low: float, high: float) -> np.ndarray:
    return rng.uniform(low, high, (len(parents), 1))


def _signs(parents: np.ndarray, rng: Generator) -> np.ndarray:
    return rng.choice([-1.0, 1.0], (len(parents), 1))


def _standardised(parents: np.ndarray) -> np.ndarray:
    return (parents - parents.mean(axis=1, keepdims=True)) / parents.std(axis=1, keepdims=True)


def _with_noise(effects: np.ndarray, rng: Generator, low: float = 1, high: float = 3) -> np.ndarray:
    """The sum of the effects, and Gaussian noise with a variance between low and high."""
    return effects.sum(axis=0) + rng.normal(0, np.sqrt(rng.uniform(low, high)), effects.shape[1])


def linear(parents: np.ndarray, rng: Generator) -> np.ndarray:
    return _with_noise(_each(parents, rng, 0.5, 1.5) * parents, rng)


def sine(parents: np.ndarray, rng: Generator) -> np.ndarray:
    wave = _each(parents, rng, 5, 8) * np.sin(parents / _each(parents, rng, 1, 1.5))
    return _with_noise(_each(parents, rng, 0.5, 1) * parents + wave, rng, 1, 1)


def signed(parents: np.ndarray, rng: Generator) -> np.ndarray:
    return _with_noise(_each(parents, rng, -1, 1) * parents, rng)


def weak(parents: np.ndarray, rng: Generator) -> np.ndarray:
    return _with_noise(_signs(parents, rng) * _each(parents, rng, 0.1, 0.4) * parents, rng)


def tanh(parents: np.ndarray, rng: Generator) -> np.ndarray:
    inputs = _each(parents, rng, 0.5, 1.5) * parents + _each(parents, rng, -1, 1)
    return _with_noise(
        _signs(parents, rng) * _each(parents, rng, 1.5, 3) * np.tanh(inputs), rng, 1, 1
    )


def non_gaussian(parents: np.ndarray, rng: Generator) -> np.ndarray:
    size = parents.shape[1]
    unit_noises = (
        rng.uniform(-np.sqrt(3), np.sqrt(3), size),
        rng.exponential(1, size) - 1,
        rng.laplace(0, np.sqrt(0.5), size),
    )
    noise = np.sqrt(rng.uniform(1, 3)) * unit_noises[rng.integers(len(unit_noises))]
    return (_each(parents, rng, 0.5, 1.5) * parents).sum(axis=0) + noise


def interaction(parents: np.ndarray, rng: Generator) -> np.ndarray:
    inputs = _standardised(parents)
    products = inputs[1:] * inputs[:-1]
    effects = np.concatenate([inputs, products])
    return _with_noise(_signs(effects, rng) * _each(effects, rng, 0.5, 1.5) * effects, rng, 1, 1)


def quadratic(parents: np.ndarray, rng: Generator) -> np.ndarray:
    inputs = _standardised(parents)
    bend = _signs(parents, rng) * _each(parents, rng, 0.3, 0.8) * inputs**2
    return _with_noise(_each(parents, rng, 0.3, 1) * inputs + bend, rng, 1, 1)


def distorted(parents: np.ndarray, rng: Generator) -> np.ndarray:
    effects = _signs(parents, rng) * _each(parents, rng, 0.5, 1.5) * _standardised(parents)
    total = _with_noise(effects, rng, 1, 1)
    return np.exp(rng.uniform(0.3, 0.7) * total / total.std())


class Family(NamedTuple):
    # One mechanism for continuous variables, or the kinds to deal out, each with its own.
    mechanism: Mechanism | tuple[Kind, ...]
    # The share of the values that are missing at random.
    gaps: float = 0


_MIXED: tuple[Kind, ...] = ("continuous", "binary", "continuous", "ordinal", "categorical")
FAMILIES = {
    "linear": Family(linear),
    "sine": Family(sine),
    "signed": Family(signed),
    "weak": Family(weak),
    "tanh": Family(tanh),
    "non-gaussian": Family(non_gaussian),
    "interaction": Family(interaction),
    "quadratic": Family(quadratic),
    "distorted": Family(distorted),
    "binary": Family(("binary",)),
    "ordinal": Family(("ordinal",)),
    "categorical": Family(("categorical",)),
    "mixed": Family(_MIXED),
    "signed-gaps": Family(signed, gaps=0.1),
    "mixed-gaps": Family(_MIXED, gaps=0.1),
}


def random_dag(variables: int, edges: int, rng: Generator) -> np.ndarray:
    """A uniform choice of forward pairs, shuffled so that the columns hide the causal order."""
    tails, heads = np.triu_indices(variables, 1)
    chosen, place = rng.choice(len(tails), edges, replace=False), rng.permutation(variables)
    dag = np.zeros((variables, variables), dtype=np.bool_)
    dag[place[tails[chosen]], place[heads[chosen]]] = True
    return dag


def scale_free_dag(variables: int, edges: int, rng: Generator) -> np.ndarray:
    """Barabási and Albert's: each new variable takes its parents among the earlier ones, in
    proportion to one plus their degrees. The edges are dealt evenly, and the columns shuffled."""
    dag, degrees, left = np.zeros((variables, variables), np.bool_), np.ones(variables), edges
    for child in range(1, variables):
        count = min(child, -(-left // (variables - child)))
        parents = rng.choice(child, count, replace=False, p=degrees[:child] / degrees[:child].sum())
        dag[parents, child], left = True, left - count
        degrees[parents] += 1
        degrees[child] += count
    place = rng.permutation(variables)
    return dag[np.ix_(place, place)]


SHAPES = {"uniform": random_dag, "scale-free": scale_free_dag}


def likely_columns(family: str, variables: int) -> tuple[Column, ...]:
    """Columns of the kinds that the family deals out. A messy one's vary, and count as numbers."""
    mechanism = FAMILIES[family].mechanism if family in FAMILIES else None
    kinds: tuple[Kind, ...] = mechanism if isinstance(mechanism, tuple) else ("continuous",)
    return tuple(
        Column(name, kind, () if kind == "continuous" else (0, 1))
        for name, kind in zip(default_names(variables), cycle(kinds))
    )


def draw_family(
    family: str,
    variables: int,
    edges: int,
    samples: int,
    rng: Generator,
    hidden: int = 0,
    graph: str = "uniform",
) -> World:
    """The true DAG and a table from it.

    Each hidden confounder is a further cause of two variables. The truth is the DAG among the
    measured variables, so an edge that only a confounder explains counts as a mistake. A messy
    family's truth may have cycles.
    """
    if family in RECIPES:
        return draw_world(family, variables, edges, samples, rng, hidden)
    dag = np.pad(SHAPES[graph](variables, edges, rng), (0, hidden))
    for confounder in range(variables, variables + hidden):
        dag[confounder, rng.choice(variables, 2, replace=False)] = True
    reached = dag[variables:, :variables]
    confounded = reached.T @ reached & ~np.eye(variables, dtype=np.bool_)
    data = draw_from(family, dag, samples, rng, variables)
    return World(dag[:variables, :variables].copy(), confounded, data)


def draw(
    family: str, variables: int, edges: int, samples: int, rng: Generator, hidden: int = 0
) -> tuple[np.ndarray, Dataset]:
    """Just the true DAG and the table."""
    arrows, _, data = draw_family(family, variables, edges, samples, rng, hidden)
    return arrows, data


def draw_from(
    family: str, dag: np.ndarray, samples: int, rng: Generator, measured: int | None = None
) -> Dataset:
    """A table of the DAG's first `measured` variables, or of all."""
    (mechanism, gaps), order = FAMILIES[family], topological_order(dag)
    if order is None:
        raise ValueError("only a DAG can be simulated")
    if isinstance(mechanism, tuple):
        made = simulate_kinds(mechanism, dag, order, samples, rng)[:measured]
    else:
        values = np.empty((len(dag), samples))
        for node in order:
            values[node] = mechanism(values[dag[:, node]], rng)
        if not gaps:
            return from_rows(values[:measured].T)
        made = [Variable("continuous", each) for each in values[:measured]]
    made = with_gaps(made, gaps, rng) if gaps else made
    columns, codes = zip(*map(as_column, default_names(len(made)), made), strict=True)
    return Dataset(columns, samples, np.array(codes).T)


def simulate(
    family: str, variables: int, edges: int, samples: int, rng: Generator, hidden: int = 0
) -> tuple[np.ndarray, np.ndarray]:
    """The true DAG and just the rows."""
    truth, table = draw(family, variables, edges, samples, rng, hidden)
    assert table.rows is not None
    return truth, table.rows
