"""New tables from the posterior's own models, curves and noise included."""

from typing import NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.cpdag import topological_order
from resim_dask.models.coded import encode
from resim_dask.models.nodes import fit_node
from resim_dask.models.structural import StructuralModel, assemble, draw
from resim_dask.posterior.regression import fit_parents
from resim_dask.posterior.ridge import new_fit, residuals_of
from resim_dask.posterior.sampler import Posterior

# Keeps resampled columns from being constant or exactly dependent in a small table.
_JITTER = 1e-3


class _Curve(NamedTuple):
    """A function of one variable: a line, plus a height at each of its observed values."""

    variable: int
    slope: float
    heights: np.ndarray | None


class _Product(NamedTuple):
    first: _Curve
    second: _Curve
    weight: float
    # The product's observed mean and range; outside it, products of products would explode.
    mean: float
    low: float
    high: float


class _Equation(NamedTuple):
    curves: list[_Curve]
    products: list[_Product]
    noise_sd: float
    # To resample from, with variance 1; None for Gaussian noise.
    residuals: np.ndarray | None


class Model(NamedTuple):
    # Per variable, parents first: its equation, or None if `discrete` draws it.
    equations: dict[int, _Equation | None]
    discrete: StructuralModel | None


class Simulator:
    """Draws a model for any of the posterior's DAGs, in standard units, and tables from that."""

    def __init__(self, data: Dataset, posterior: Posterior) -> None:
        self.data, self.posterior, self.design = data, posterior, posterior.design
        self.fit, self.scale = new_fit(self.design), np.sqrt(self.design.columns.shape[1])
        lines = self.design.columns[:: self.design.width][: len(data.names)] * self.scale
        self.rising, self.observed = np.argsort(lines), np.sort(lines)
        self.coded = None if data.rows is None else encode(posterior.data)

    def draw_model(self, dag: np.ndarray, rng: np.random.Generator) -> Model:
        """A continuous variable's coefficients are drawn from their posterior."""
        columns, levels = self.posterior.columns, self.design.traits["levels"]
        dag = np.array(dag[np.ix_(columns, columns)], order="C")
        order = topological_order(dag)
        assert order is not None
        equations = {v: None if levels[v] else self._equation(dag, v, rng) for v in order.tolist()}
        if self.coded is None or not levels.any():
            return Model(equations, None)
        into_discrete = (dag & (levels > 0)).T
        nodes = [fit_node(self.coded, v, np.flatnonzero(of)) for v, of in enumerate(into_discrete)]
        return Model(equations, assemble(nodes, self.coded.levels))

    def draw_table(self, model: Model, size: int, rng: np.random.Generator) -> Dataset:
        """A table with the user's columns, in their units, and with gaps like theirs."""
        # Each variable as the posterior's regressions see it, and as a structural model does.
        lines, values = (np.zeros((len(model.equations), size)) for _ in range(2))
        for child, equation in model.equations.items():
            if equation:
                lines[child] = self._draw_line(equation, lines, rng)
                values[child] = self._value_of(child, lines[child], rng)
            else:
                assert model.discrete and self.coded
                draw(model.discrete, np.array([child]), values, int(rng.integers(2**32)))
                by_code = np.empty(self.coded.levels[child])
                codes = self.coded.values[child, self.rising[child]].astype(np.int64)
                by_code[codes] = self.observed[child]
                lines[child] = by_code[values[child].astype(np.int64)]
        # A long table fills much of the memory, so the lines' room is used again.
        rows = lines.T
        for variable, column in enumerate(self.posterior.columns):
            own = values[variable]
            rows[:, column] = self.coded.decode(variable, own) if self.coded else own
        if self.data.observed is not None:
            rows[~rng.choice(self.data.observed, size)] = np.nan
        return self.data.with_rows(rows)

    def _draw_line(
        self, equation: _Equation, lines: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        curves, products, noise_sd, residuals = equation
        size = lines.shape[1]
        noise = rng.standard_normal(size) if residuals is None else rng.choice(residuals, size)
        line = noise_sd * noise + sum(self._at(curve, lines) for curve in curves)
        for first, second, weight, mean, low, high in products:
            product = self._at(first, lines) * self._at(second, lines)
            line += weight * (product.clip(low, high) - mean)
        return np.asarray(line)

    def _at(self, curve: _Curve, lines: np.ndarray) -> np.ndarray:
        variable, slope, heights = curve
        x = lines[variable]
        bend = 0 if heights is None else np.interp(x, self.observed[variable], heights)
        return np.asarray(slope * x + bend)

    def _value_of(self, variable: int, line: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        traits = self.design.traits
        if self.coded and traits["ranked"][variable]:
            known = self.coded.values[variable, self.rising[variable]]
            line = np.interp(line, self.observed[variable], known)
        if traits["ranked"][variable] or traits["shaped"].any():
            return line + rng.normal(0, _JITTER, len(line))
        return line

    def _equation(self, dag: np.ndarray, child: int, rng: np.random.Generator) -> _Equation:
        design, fit = self.design, self.fit
        fit_parents(design, fit, dag, child)
        used, parents = fit["used"], np.flatnonzero(dag[:, child])
        freedom = design.rows - 1 - len(parents)
        noise_sd = np.sqrt(fit["left"] * (design.rows - 1) / rng.chisquare(freedom))
        errors = np.linalg.solve(np.triu(fit["factor"][:used, :used]), rng.standard_normal(used))
        weights = fit["coefficients"][:used] + errors * noise_sd / np.sqrt(design.rows)
        chosen = fit["chosen"][:used]
        owners, pairs = chosen // design.width, chosen - len(dag) * design.width
        curves = [self._curve(chosen[owners == v], weights[owners == v]) for v in parents]
        products = list(map(self._product, pairs[pairs >= 0], weights[pairs >= 0]))
        residuals = None
        if design.traits["shaped"].any():
            residuals = residuals_of(design, fit)
            residuals /= residuals.std() or 1
        return _Equation(curves, products, noise_sd, residuals)

    def _curve(self, columns: np.ndarray, weights: np.ndarray) -> _Curve:
        """The weighted sum of some of one variable's columns."""
        variable, bent = int(columns[0] // self.design.width), columns % self.design.width > 0
        heights = None
        if bent.any():
            heights = (weights[bent] @ self.design.columns[columns[bent]])[self.rising[variable]]
            heights *= self.scale
        return _Curve(variable, weights[~bent].sum(), heights)

    def _product(self, pair: int, weight: float) -> _Product:
        inputs = self.design.input_columns()
        both = inputs[[ends[pair] for ends in np.tril_indices(len(inputs), -1)]]
        seen = self.design.columns[both].prod(axis=0) * self.scale**2
        first, second = (self._curve(column, np.ones(1)) for column in both[:, None])
        return _Product(
            first, second, weight / (seen.std() or 1), seen.mean(), seen.min(), seen.max()
        )
