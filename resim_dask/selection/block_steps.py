"""The steps of forward selection where a predictor has several coefficients, or is logistic."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtrc, fdtrc

from resim_dask.selection.classes import Fit, fit_classes
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.selection.tableau import COLLINEAR

# A residual below this share of the target's sum of squares is rounding error.
EXACT_FIT = 1e-12
# So many of the predictors with the best rough scores are fitted exactly at each step.
_SHORTLIST = 4


def block_steps(problem: Problem) -> Iterator[tuple[int, float]]:
    """Each predictor that enters, with its p-value."""
    model = _Linear(problem) if problem.classes is None else _Logistic(problem)
    owners, widths = problem.owners, np.bincount(problem.owners)
    while model.rank <= MAX_SELECTED:
        usable = model.variances > COLLINEAR
        scores = np.bincount(owners, np.where(usable, model.rough_scores(), 0))
        freedom = widths * model.responses
        # Wilson and Hilferty's normal scale for χ², which does not underflow as p-values do.
        surprise = (np.cbrt(scores / freedom) - 1) * np.sqrt(4.5 * freedom) + (
            4.5 * freedom
        ) ** -0.5
        trials = []
        for predictor in np.argsort(-surprise, kind="stable")[:_SHORTLIST].tolist():
            columns = np.flatnonzero((owners == predictor) & usable)
            if (
                len(columns)
                and model.rank + (basis := model.basis(columns)).shape[1] + 2 <= problem.size
            ):
                trials.append((*model.trial(columns, basis), predictor, columns, basis))
                # Later ones differ from the first only where its evidence is in doubt.
                if trials[0][0] < 1e-30:
                    break
        if not trials:
            return
        p_value, fit, predictor, columns, basis = min(trials, key=lambda trial: trial[0])
        yield predictor, p_value
        model.enter(columns, basis, fit)
        if model.residual <= EXACT_FIT:
            return


class _Linear:
    """Least squares, by a Cholesky factor of the Gram matrix that grows with the model."""

    responses = 1

    def __init__(self, problem: Problem) -> None:
        self.problem, self.residual = problem, 1.0
        self.variances = problem.design.squares.copy()
        self.covariances = problem.design.target_products.copy()
        self.factor = np.empty((0, len(self.variances)))

    @property
    def rank(self) -> int:
        return len(self.factor)

    def rough_scores(self) -> np.ndarray:
        explained = self.covariances**2 / np.maximum(self.variances, COLLINEAR)
        return explained * (self.problem.size - self.rank) / self.residual

    def basis(self, columns: np.ndarray) -> np.ndarray:
        """Weights that make what the members leave of these columns orthonormal."""
        own = self.factor[:, columns]
        values, vectors = np.linalg.eigh(self.problem.gram(columns) - own.T @ own)
        kept = values > COLLINEAR / 2
        return vectors[:, kept] / np.sqrt(values[kept])

    def trial(self, columns: np.ndarray, basis: np.ndarray) -> tuple[float, object]:
        gain, added = ((self.covariances[columns] @ basis) ** 2).sum(), basis.shape[1]
        freedom = self.problem.size - self.rank - added - 1
        ratio = gain / added * freedom / max(self.residual - gain, EXACT_FIT)
        return float(fdtrc(added, freedom, ratio)), None

    def enter(self, columns: np.ndarray, basis: np.ndarray, fit: object) -> None:
        design = self.problem.design
        whole = not design.columns.size
        gram = design.gram[columns] if whole else design.columns[columns] @ design.columns.T
        rows = basis.T @ (gram - self.factor[:, columns].T @ self.factor)
        loadings = self.covariances[columns] @ basis
        self.factor = np.vstack([self.factor, rows])
        self.variances -= (rows**2).sum(axis=0)
        self.covariances -= loadings @ rows
        self.residual -= loadings @ loadings


class _Logistic(_Linear):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        assert problem.classes is not None
        self.classes, self.responses = problem.classes, len(problem.classes.offsets)
        self.members = problem.design.columns[:0]
        self.fit = fit_classes(self.classes, self.members)

    def rough_scores(self) -> np.ndarray:
        fitted = self.classes.probabilities(self.fit.linear)
        slopes = (self.classes.indicators - fitted) @ self.problem.design.columns.T
        scores = (slopes**2 / (fitted * (1 - fitted)).mean(axis=1, keepdims=True)).sum(axis=0)
        return np.asarray(scores / np.maximum(self.variances, COLLINEAR))

    def _with(self, columns: np.ndarray) -> np.ndarray:
        return np.vstack([self.members, self.problem.design.columns[columns]])

    def trial(self, columns: np.ndarray, basis: np.ndarray) -> tuple[float, object]:
        """The score test is too bold with rare events on skewed columns, and the likelihood ratio
        with many small levels or near separation. So the smaller statistic counts."""
        fit = fit_classes(self.classes, self._with(columns), self.fit.effects)
        statistic = max(min(fit.score, self.fit.deviance - fit.deviance), 0)
        return float(chdtrc(basis.shape[1] * max(self.responses - 1, 1), statistic)), fit

    def enter(self, columns: np.ndarray, basis: np.ndarray, fit: object) -> None:
        super().enter(columns, basis, fit)
        assert isinstance(fit, Fit)
        self.members, self.fit, self.residual = self._with(columns), fit, 1.0
