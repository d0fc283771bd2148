"""Pseudovariables (Wu, Boos and Stefanski 2007): how many enter the LASSO at each penalty."""

import numpy as np

from resim_dask.jit import kernel
from resim_dask.selection.design import Design, from_products
from resim_dask.selection.homotopy import Copies, count_pseudovariables, lasso_path
from resim_dask.selection.lasso import own_path
from resim_dask.selection.problem import KEPT_ROWS, MAX_SELECTED, Problem

_STAND_IN_ROWS = 500


class Permuted:
    """Copies of the predictors with their rows permuted."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.problem, self.rng = problem, rng
        self.design, self.target = problem.design, problem.target
        if not len(self.target):
            self.design, self.target = _stand_in(problem, rng)
        # A product with a permuted column has mean 0 and variance 1 / (rows − 1).
        self.shrinkage = float(np.sqrt((len(self.target) - 1) / (problem.size - 1)))

    def real_path(self, penalties: np.ndarray) -> np.ndarray:
        return own_path(self.problem, penalties, 2 * MAX_SELECTED)

    def draw(self, count: int, likely: np.ndarray) -> Copies:
        """The products with the predictors that are `likely` to enter come from one matrix
        product, which is several times as quick as computing them when they do."""
        columns, rows = self.design.columns, len(self.target)
        orders = shuffles(self.rng.random((count, rows)))
        vectors = self.shrinkage * np.vstack([self.target, columns[likely]])
        products = vectors.take(orders, axis=1, mode="wrap").reshape(-1, rows) @ columns.T
        products = products.reshape(len(vectors), count, len(columns))
        owners = self.problem.owners[: 0 if self.problem.is_plain else None]
        return Copies(orders, products[0], self.shrinkage, likely, products[1:], owners)

    def counts(self, copies: Copies, penalties: np.ndarray, most: int) -> np.ndarray:
        """Copy × penalty: how many of its predictors are in the model, up to `most` + 1."""
        return count_pseudovariables(self.design, copies, penalties, 2 * MAX_SELECTED, most)


class Residualised(Permuted):
    """Permuted copies, less their regression on the predictors, scaled to length 1 again."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.basis = basis_of(self.design.columns)
        self.fitted = self.target @ self.basis

    def draw(self, count: int, likely: np.ndarray) -> Copies:
        return super().draw(count, likely[:0])

    def counts(self, copies: Copies, penalties: np.ndarray, most: int) -> np.ndarray:
        # They are orthogonal to the predictors, so their part of the path is a LASSO of its own.
        counts = np.full((len(copies.orders), len(penalties)), most + 1)
        for order, product, row in zip(copies.orders, copies.target_products, counts, strict=True):
            explained = self.shrinkage * (self.design.columns @ self.basis[order])
            gram = self.design.gram - explained @ explained.T
            lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12))
            design = from_products(
                gram / np.outer(lengths, lengths), (product - explained @ self.fitted) / lengths
            )
            path = lasso_path(design, penalties, most)
            row[: len(path)] = self.problem.by_predictor(path != 0).sum(axis=1)
        return counts


def basis_of(columns: np.ndarray) -> np.ndarray:
    """Row × direction: orthonormal, and spanning the columns."""
    vectors, values, _ = np.linalg.svd(columns.T, full_matrices=False)
    return np.asarray(vectors[:, values > 1e-6])


def _stand_in(problem: Problem, rng: np.random.Generator) -> tuple[Design, np.ndarray]:
    """A short Gaussian table with exactly the problem's correlations.

    Its permuted products, shrunk to the problem's size, have the mean and covariance of the real
    ones, and both tend to the same normal distribution.
    """
    design, count = problem.design, len(problem.owners)
    rows = problem.size if problem.size <= KEPT_ROWS else max(_STAND_IN_ROWS, count + 2)
    noise = rng.standard_normal((rows, count + 1))
    basis = np.linalg.qr(noise - noise.mean(axis=0))[0].T
    try:
        factor = np.linalg.cholesky(design.gram)
    except np.linalg.LinAlgError:
        # Some columns are sums of others.
        factor = np.linalg.cholesky(design.gram + 1e-11 * np.eye(count))
    explained = np.linalg.solve(factor, design.target_products)
    loadings = np.append(explained, np.sqrt(max(0.0, 1 - explained @ explained)))
    return design._replace(columns=factor @ basis[:count]), loadings @ basis


@kernel
def shuffles(uniforms: np.ndarray) -> np.ndarray:
    """A Fisher-Yates shuffle for each row of uniforms."""
    orders = np.empty(uniforms.shape, np.int64)
    for copy in range(len(orders)):
        order = orders[copy]
        for i in range(len(order)):
            j = int(uniforms[copy, i] * (i + 1))
            order[i] = order[j]
            order[j] = i
    return orders
