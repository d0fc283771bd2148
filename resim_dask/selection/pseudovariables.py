"""Pseudovariables (Wu, Boos and Stefanski 2007): how many enter the LASSO at each penalty."""

from collections.abc import Iterator

import numpy as np

from resim_dask.jit import kernel
from resim_dask.selection.design import Design, from_products
from resim_dask.selection.homotopy import AugmentedLasso, lasso_path
from resim_dask.selection.problem import KEPT_ROWS, Problem
from resim_dask.selection.result import MAX_SELECTED

_STAND_IN_ROWS = 500


class Permuted:
    """Copies of the predictors with their rows permuted."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        self.rng = rng
        self.design, self.target = problem.design, problem.target
        if not len(self.target):
            self.design, self.target = _stand_in(problem, rng)
        # A product with a permuted column has mean 0 and variance 1 / (rows − 1).
        self.shrinkage = float(np.sqrt((len(self.target) - 1) / (problem.size - 1)))
        self.lasso = AugmentedLasso(self.design, self.shrinkage, 2 * MAX_SELECTED)

    def draw(self, copies: int) -> tuple[np.ndarray, np.ndarray]:
        """Each copy's order of rows, and its columns' products with the target."""
        orders = _shuffles(self.rng.random((copies, len(self.target))))
        return orders, self.shrinkage * (self.target[orders] @ self.design.columns.T)

    def counts(
        self, orders: np.ndarray, products: np.ndarray, penalties: np.ndarray, most: int
    ) -> Iterator[np.ndarray]:
        """For each copy, how many of its columns are in at each penalty, up to about `most`."""
        for order, product in zip(orders, products, strict=True):
            yield self.lasso.count(order, product, penalties, most)


class Residualised(Permuted):
    """Permuted copies, less their regression on the predictors, scaled to length 1 again."""

    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        super().__init__(problem, rng)
        self.basis = np.linalg.qr(self.design.columns.T)[0]
        self.fitted = self.target @ self.basis

    def counts(
        self, orders: np.ndarray, products: np.ndarray, penalties: np.ndarray, most: int
    ) -> Iterator[np.ndarray]:
        # They are orthogonal to the predictors, so their part of the path is a LASSO of its own.
        for order, product in zip(orders, products, strict=True):
            explained = self.shrinkage * (self.design.columns @ self.basis[order])
            gram = self.design.gram - explained @ explained.T
            lengths = np.sqrt(np.maximum(gram.diagonal(), 1e-12))
            design = from_products(
                gram / np.outer(lengths, lengths), (product - explained @ self.fitted) / lengths
            )
            yield np.count_nonzero(lasso_path(design, penalties, most + 1), axis=1)


PSEUDOVARIABLES = {"permuted": Permuted, "residualised": Residualised}


def _stand_in(problem: Problem, rng: np.random.Generator) -> tuple[Design, np.ndarray]:
    """A short Gaussian table with exactly the problem's correlations.

    Its permuted products, shrunk to the problem's size, have the mean and covariance of the real
    ones, and both tend to the same normal distribution.
    """
    design, count = problem.design, problem.predictors
    rows = problem.size if problem.size <= KEPT_ROWS else max(_STAND_IN_ROWS, count + 2)
    noise = rng.standard_normal((rows, count + 1))
    basis = np.linalg.qr(noise - noise.mean(axis=0))[0].T
    factor = np.linalg.cholesky(design.gram)
    explained = np.linalg.solve(factor, design.target_products)
    loadings = np.append(explained, np.sqrt(max(0.0, 1 - explained @ explained)))
    return design._replace(columns=factor @ basis[:count]), loadings @ basis


@kernel
def _shuffles(uniforms: np.ndarray) -> np.ndarray:
    """A Fisher-Yates shuffle for each row of uniforms; three times as quick as numpy's."""
    orders = np.empty(uniforms.shape, np.int64)
    for copy in range(len(orders)):
        order = orders[copy]
        for i in range(len(order)):
            j = int(uniforms[copy, i] * (i + 1))
            order[i] = order[j]
            order[j] = i
    return orders
