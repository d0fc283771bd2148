"""Random mechanisms for tables with discrete columns, and gaps that are missing at random.

A child depends on its parents' recorded values, never on a latent value behind them, so the DAG
is the whole truth.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import expit, logit, softmax

from resim_dask.data.dataset import Column, Kind


class Variable(NamedTuple):
    kind: Kind
    values: np.ndarray


# From the parents and the number of rows to the child's values.
Mechanism = Callable[[list[Variable], int, Generator], np.ndarray]


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / (values.std() or 1)


def _signal(parent: Variable, rng: Generator) -> np.ndarray:
    """A random function of the parent, in standard units: monotone unless it is categorical."""
    if parent.kind == "continuous":
        bend = rng.uniform(0.1, 1)
        return _standard(np.tanh(bend * _standard(parent.values)))
    codes = parent.values.astype(np.int64)
    steps = rng.uniform(0.3, 1, codes.max() + 1).cumsum()
    worth = rng.permutation(steps) if parent.kind == "categorical" else steps
    # A rare level would otherwise be many standard deviations out.
    return np.clip(_standard(worth[codes]), -3, 3)


def _drive(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    """A sum of the parents' signals and, half the time, of products of neighbouring ones."""
    terms = [_signal(parent, rng) for parent in parents]
    terms += [0.6 * a * b for a, b in pairwise(terms) if rng.random() < 0.5]
    return sum((rng.choice([-1, 1]) * rng.uniform(0.3, 1) * term for term in terms), np.zeros(size))


def _shares(levels: int | np.integer, rng: Generator) -> np.ndarray:
    """Uneven; in a quarter of the columns one level is rare."""
    shares = rng.dirichlet(np.full(levels, 4.0))
    if rng.random() < 0.25:
        shares[rng.integers(levels)] = rng.uniform(0.01, 0.04)
    return np.asarray(shares / shares.sum())


def _pick(chances: np.ndarray, rng: Generator) -> np.ndarray:
    return np.asarray((chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1))


def measurement(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    noise = rng.normal(size=size) if rng.random() < 0.7 else rng.laplace(0, 0.7, size)
    return _drive(parents, size, rng) + rng.uniform(0.7, 1.3) * noise


def logistic(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    return rng.random(size) < expit(logit(_shares(2, rng)[0]) + 1.7 * _drive(parents, size, rng))


def noisy_or(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    """Each parent that is high brings the child about with its own chance, as does a leak."""
    present = rng.random(size) < rng.uniform(0.05, 0.3)
    for parent in parents:
        present |= (_signal(parent, rng) > 0) & (rng.random(size) < rng.uniform(0.3, 0.9))
    return present


def thresholded(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    latent = measurement(parents, size, rng)
    cuts = _shares(rng.integers(3, 8), rng).cumsum()[:-1]
    return np.searchsorted(np.quantile(latent, cuts), latent)


def best_utility(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    """The level whose noisy utility is highest (a multinomial probit)."""
    bases = 0.8 * np.log(_shares(rng.integers(3, 7), rng))
    return np.argmax([base + measurement(parents, size, rng) for base in bases], axis=0)


def table(parents: list[Variable], size: int, rng: Generator) -> np.ndarray:
    """Unrelated chances for each combination of the parents; a number counts as high or low."""
    shares, cells = _shares(rng.integers(2, 6), rng), np.zeros(size, np.int64)
    for kind, values in parents:
        codes = (values > np.median(values) if kind == "continuous" else values).astype(np.int64)
        cells = np.unique(cells * (codes.max() + 1) + codes, return_inverse=True)[1]
    spread = rng.uniform(0.8, 2) if parents else 0
    utilities = np.log(shares) + spread * rng.normal(size=(cells.max() + 1, len(shares)))
    return _pick(softmax(utilities, axis=1)[cells], rng)


MECHANISMS: dict[Kind, tuple[Mechanism, ...]] = {
    "continuous": (measurement,),
    "binary": (logistic, logistic, noisy_or),
    "ordinal": (thresholded,),
    "categorical": (table, best_utility),
}


def simulate_kinds(
    kinds: tuple[Kind, ...], dag: np.ndarray, order: np.ndarray, size: int, rng: Generator
) -> list[Variable]:
    """The kinds are dealt to the variables in turn; none comes out constant."""
    dealt = rng.permutation(len(dag)) % len(kinds)
    made: dict[int, Variable] = {}
    for node in order.tolist():
        kind, values = kinds[dealt[node]], np.zeros(size)
        parents = [made[parent] for parent in np.flatnonzero(dag[:, node]).tolist()]
        while values.min() == values.max():
            mechanism = MECHANISMS[kind][rng.integers(len(MECHANISMS[kind]))]
            values = mechanism(parents, size, rng).astype(np.float64)
        made[node] = Variable(kind, values)
    return [made[node] for node in range(len(dag))]


def with_gaps(variables: list[Variable], share: float, rng: Generator) -> list[Variable]:
    """About this share of all values goes missing. A fifth of the columns stay whole, and the
    chance of a gap in another rises or falls with one of those."""
    whole = rng.permutation(len(variables))[: -(-len(variables) // 5)]
    gapped, mean = list(variables), share * len(variables) / (len(variables) - len(whole))
    for index in np.setdiff1d(range(len(variables)), whole):
        kind, values = variables[index]
        left = values[:1]
        while len(left) == 0 or left.min() == left.max():
            pull = expit(rng.choice([-2, 2]) * _signal(variables[rng.choice(whole)], rng))
            gaps = rng.random(len(values)) < mean * rng.uniform(0.5, 1.5) * pull / pull.mean()
            left = values[~gaps]
        gapped[index] = Variable(kind, np.where(gaps, np.nan, values))
    return gapped


def as_column(name: str, variable: Variable) -> tuple[Column, np.ndarray]:
    """As a file would be read: only the levels that occur, and binary if those are two."""
    kind, values = variable
    if kind == "continuous":
        return Column(name), values
    seen = np.unique(values[~np.isnan(values)])
    codes = np.where(np.isnan(values), np.nan, np.searchsorted(seen, values))
    return Column(name, "binary" if len(seen) == 2 else kind, tuple(range(len(seen)))), codes
