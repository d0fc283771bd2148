"""Tables from structural equations: each variable is a function of its parents and of noise."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.special import ndtr, ndtri

from resim_dask.sources.messy.noise import (
    NOISE_SHAPES,
    Noise,
    log_uniform,
    reshaped,
    standard,
)

# Equations with feedback are solved by going over them so many times.
_ROUNDS = 8
_MOST_CELLS = 3_000


class Style(NamedTuple):
    """What the equations of one table have in common."""

    curved: float
    multiplying: float
    changing_spread: float
    noise_shapes: tuple[str, ...]
    positive: float
    # The share of variables whose equation is free in each combination of their discrete parents.
    tabular: float
    # The Dirichlet parameter of such a table's rows; a small one makes them nearly certain.
    evenness: float


def draw_style(mess: float, rng: Generator) -> Style:
    def sometimes(chance: float) -> float:
        return rng.uniform(0.2, 1) if rng.random() < chance else 0

    shapes = tuple(rng.choice(NOISE_SHAPES, rng.integers(1, 4)))
    return Style(
        curved=sometimes(0.2 + 0.5 * mess),
        multiplying=sometimes(0.05 + 0.3 * mess),
        changing_spread=sometimes(0.6 * mess),
        noise_shapes=shapes if rng.random() < 0.2 + 0.5 * mess else ("normal",),
        positive=rng.choice([0.5, 0.75, 1]),
        tabular=rng.choice([0, 0.5, 1]),
        evenness=log_uniform(0.15, 1.2, rng),
    )


def solve(
    effects: np.ndarray, levels: np.ndarray, style: Style, noise: Noise, rng: Generator
) -> np.ndarray:
    """Variable × row. `effects[i, j]` is the size of i's effect on j, in units of j's noise.

    A variable with `levels` comes as codes. Causes come before effects, but for feedback.
    """
    noises = np.array([noise() for _ in levels])
    values, seeds = np.where(levels[:, None], 0, noises), rng.integers(2**63, size=len(levels))
    for _ in range(_ROUNDS if np.tril(effects).any() else 1):
        for child, seed in enumerate(seeds):
            parents, own = np.flatnonzero(effects[:, child]), np.random.default_rng(seed)
            equation = _discrete if levels[child] else _continuous
            inputs = _Inputs(values[parents], levels[parents], effects[parents, child])
            values[child] = equation(inputs, levels[child], noises[child], style, own)
    return values


class _Inputs(NamedTuple):
    values: np.ndarray
    levels: np.ndarray
    sizes: np.ndarray


def _terms(inputs: _Inputs, style: Style, rng: Generator) -> np.ndarray:
    """Parent × row: what each parent contributes, with variance 1."""
    terms = np.empty_like(inputs.values)
    for term, x, levels in zip(terms, inputs.values, inputs.levels, strict=True):
        shift, steep, form = rng.normal(0, 0.7), rng.uniform(0.7, 2.5), rng.integers(6)
        if levels:
            heights = rng.normal(size=levels)
            term[:] = (np.sort(heights) if form < 4 else heights)[x.astype(np.int64)]
        elif rng.random() >= style.curved:
            term[:] = x
        elif form < 3:
            term[:] = np.tanh(steep * (x - shift))
        elif form == 3:
            term[:] = np.logaddexp(0, 2 * steep * (x - shift))
        elif form == 4:
            term[:] = x + shift * x.clip(-4, 4) ** 2
        else:
            term[:] = x / 2 + np.sin(steep * x + shift)
    return standard(terms) * np.where(rng.random((len(terms), 1)) < style.positive, 1, -1)


def _continuous(
    inputs: _Inputs, _: int, normal: np.ndarray, style: Style, rng: Generator
) -> np.ndarray:
    terms, noise = _terms(inputs, style, rng), reshaped(normal, rng.choice(style.noise_shapes), rng)
    signal = inputs.sizes @ terms
    if rng.random() < style.tabular / 2 and inputs.levels.any():
        return _by_cell(inputs, terms, noise, rng)
    if rng.random() < style.multiplying and len(terms) > 1:
        depth = rng.uniform(0.4, 1) * inputs.sizes[:, None] / inputs.sizes.max()
        signal = signal.std() * standard(np.prod(1 + depth * np.tanh(terms), axis=0))
    if rng.random() < style.changing_spread:
        driver = standard(signal if rng.random() < 0.6 else rng.normal(size=len(terms)) @ terms)
        noise = standard(noise * np.exp(rng.uniform(0.15, 0.6) * driver.clip(-3, 3)))
    return standard(signal + noise)


def _by_cell(inputs: _Inputs, terms: np.ndarray, noise: np.ndarray, rng: Generator) -> np.ndarray:
    """Each combination of the discrete parents has its own mean, slopes and spread."""
    discrete = inputs.levels > 0
    telling = discrete & (inputs.sizes > 0.05)
    cells = np.zeros(len(noise), np.int64)
    for codes, levels in zip(inputs.values[telling], inputs.levels[telling], strict=True):
        cells = (cells * levels + codes.astype(np.int64)) % _MOST_CELLS
    variety = min(inputs.sizes[discrete].max(), 1) * rng.uniform(0.1, 0.7)
    own = rng.normal(0, variety, (len(terms) + 2, _MOST_CELLS))[:, cells]
    slopes = inputs.sizes[:, None] * (1 + own[2:] * ~discrete[:, None])
    return standard(own[0] + (slopes * terms).sum(axis=0) + np.exp(own[1]) * noise)


def _discrete(
    inputs: _Inputs, levels: int, normal: np.ndarray, style: Style, rng: Generator
) -> np.ndarray:
    shares = rng.dirichlet(np.full(levels, rng.choice([0.8, 2, 6]))) + 0.015
    shares /= shares.sum()
    cells = np.prod(np.where(inputs.levels, inputs.levels, 3), dtype=np.float64)
    if rng.random() < style.tabular and len(inputs.sizes) and cells <= _MOST_CELLS:
        chances = _table_of_chances(inputs, shares, style, rng)
    elif levels > 2 and rng.random() < 0.3:
        logits = np.array([1.5 * inputs.sizes @ _terms(inputs, style, rng) for _ in shares])
        chances = shares * np.exp(logits - logits.max(axis=0)).T
    else:
        latent = standard(1.4 * inputs.sizes @ _terms(inputs, style, rng) + normal)
        return np.searchsorted(ndtri(shares.cumsum()[:-1]), latent)
    below = chances.cumsum(axis=1)
    return np.asarray((ndtr(normal)[:, None] * below[:, -1:] > below[:, :-1]).sum(axis=1))


def _table_of_chances(
    inputs: _Inputs, shares: np.ndarray, style: Style, rng: Generator
) -> np.ndarray:
    """Row × level. Each combination of the parents' values has chances of its own."""
    counts = np.where(inputs.levels, inputs.levels, 3)
    codes = np.where(inputs.levels[:, None], inputs.values, np.digitize(inputs.values, [-0.5, 0.5]))
    table = rng.dirichlet(style.evenness * len(shares) * shares + 0.02, tuple(counts))
    for axis, size in enumerate(inputs.sizes):
        weight = min(2.5 * size, 1)
        table = weight * table + (1 - weight) * table.take([0], axis=axis)
    return np.asarray(table[tuple(codes.astype(np.int64))])
