"""New tables from the posterior's own models, curves and noise included."""

from typing import NamedTuple

import numpy as np

from resim_dask.graphs.cpdag import topological_order
from resim_dask.posterior.basis import Design
from resim_dask.posterior.regression import Fit, fit_parents, new_fit, residuals_of
from resim_dask.posterior.sampler import Posterior

# Keeps resampled columns from being constant or exactly dependent in a small table.
_JITTER = 1e-3


class _Effect(NamedTuple):
    parent: int
    slope: float
    # The curve's height at each of the parent's observed values, in rising order; None if straight.
    curve: np.ndarray | None


class _Product(NamedTuple):
    first: int
    second: int
    weight: float
    # The product's observed mean and range; outside it, products of products would explode.
    mean: float
    low: float
    high: float


class _Equation(NamedTuple):
    child: int
    effects: list[_Effect]
    products: list[_Product]
    noise_sd: float
    # To resample from, with variance 1; None for Gaussian noise.
    residuals: np.ndarray | None


class Simulator:
    """Draws a model for any of the posterior's DAGs, in standard units, and tables from that."""

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.fit = posterior, new_fit()
        design = posterior.design
        self.lines = design.straight().columns * np.sqrt(design.columns.shape[1])
        self.rising, self.observed = np.argsort(self.lines), np.sort(self.lines)

    def draw_model(self, dag: np.ndarray, rng: np.random.Generator) -> list[_Equation]:
        """An equation per variable, parents first, with coefficients drawn from their posterior."""
        columns = self.posterior.columns
        dag = np.array(dag[np.ix_(columns, columns)], order="C")
        order = topological_order(dag)
        assert order is not None
        return [self._equation(dag, child, rng) for child in order.tolist()]

    def draw_rows(self, model: list[_Equation], size: int, rng: np.random.Generator) -> np.ndarray:
        """A table with the user's columns, in their units."""
        values = np.empty((len(model), size))
        for child, effects, products, noise_sd, residuals in model:
            noise = rng.standard_normal(size) if residuals is None else rng.choice(residuals, size)
            values[child] = noise_sd * noise
            for parent, slope, curve in effects:
                values[child] += slope * values[parent]
                if curve is not None:
                    values[child] += np.interp(values[parent], self.observed[parent], curve)
            for first, second, weight, mean, low, high in products:
                values[child] += weight * ((values[first] * values[second]).clip(low, high) - mean)
        design, rows = self.posterior.design, self.posterior.rows
        if rows is not None:
            for variable, (drawn, known) in enumerate(zip(values, rows.T, strict=True)):
                if design.ranked:
                    drawn[:] = np.interp(drawn, self.observed[variable], np.sort(known))
                else:
                    drawn[:] = known.mean() + known.std() * drawn
                if design.ranked or design.shaped.any():
                    drawn += rng.normal(0, _JITTER * (known.std() or 1), size)
        return values[np.argsort(self.posterior.columns)].T

    def _equation(self, dag: np.ndarray, child: int, rng: np.random.Generator) -> _Equation:
        design, fit = self.posterior.design, self.fit
        fit_parents(design, fit, dag, child)
        chosen, parents = fit["chosen"][: fit["used"]], np.flatnonzero(dag[:, child])
        freedom = design.size - 1 - len(parents)
        noise_sd = np.sqrt(fit["left"] * (design.size - 1) / rng.chisquare(freedom))
        coefficients = _draw_coefficients(design, fit, noise_sd, rng)
        effects = []
        for parent in parents.tolist():
            line = chosen == parent * design.width
            bands, curve = (chosen // design.width == parent) & ~line, None
            if bands.any():
                heights = coefficients[bands] @ design.columns[chosen[bands]]
                curve = heights[self.rising[parent]] * np.sqrt(len(heights))
            effects.append(_Effect(parent, coefficients[line].item(), curve))
        residuals = None
        if design.shaped.any():
            residuals = residuals_of(design, fit)
            residuals /= residuals.std() or 1
        pairs = chosen - len(dag) * design.width
        products = list(map(self._product, pairs[pairs >= 0], coefficients[pairs >= 0]))
        return _Equation(child, effects, products, noise_sd, residuals)

    def _product(self, pair: int, coefficient: float) -> _Product:
        first, second = (ends[pair] for ends in np.tril_indices(len(self.lines), -1))
        seen = self.lines[first] * self.lines[second]
        return _Product(
            first, second, coefficient / seen.std(), seen.mean(), seen.min(), seen.max()
        )


def _draw_coefficients(
    design: Design, fit: Fit, noise_sd: float, rng: np.random.Generator
) -> np.ndarray:
    used = fit["used"]
    errors = np.linalg.solve(np.triu(fit["factor"][:used, :used]), rng.standard_normal(used))
    return np.asarray(fit["coefficients"][:used] + errors * noise_sd / np.sqrt(design.size))
