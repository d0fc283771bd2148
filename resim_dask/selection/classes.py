"""A target whose values are classes, and its logistic regression.

Two classes have one linear predictor, the log odds of the second. More have one each.
"""

from typing import NamedTuple

import numpy as np

# On predictors of variance 1. It keeps a fit finite where they separate the classes.
_RIDGE = 0.01
_NEWTON_STEPS = 50
# With more coefficients than this, the information of all classes together costs too much.
_SOLVED_WHOLE = 1_000


class Classes(NamedTuple):
    # Both are linear predictor × row. The offsets fit the target without any predictor.
    indicators: np.ndarray
    offsets: np.ndarray

    def probabilities(self, linear: np.ndarray) -> np.ndarray:
        """`linear` is added to the offsets, and may have further axes in front."""
        scores = self.offsets + linear
        return np.exp(scores - self._log_total(scores))

    def deviance(self, linear: np.ndarray) -> np.ndarray:
        scores = self.offsets + linear
        each = self._log_total(scores).sum(axis=(-2, -1)) - (scores * self.indicators).sum((-2, -1))
        return np.asarray(2 * each)

    def of_rows(self, rows: np.ndarray) -> "Classes":
        return Classes(*(np.ascontiguousarray(each[:, rows]) for each in self))

    def _log_total(self, scores: np.ndarray) -> np.ndarray:
        if len(self.offsets) == 1:
            return np.asarray(np.maximum(scores, 0) + np.log1p(np.exp(-np.abs(scores))))
        top = scores.max(axis=-2, keepdims=True)
        return np.asarray(top + np.log(np.exp(scores - top).sum(axis=-2, keepdims=True)))


def classes_of(codes: np.ndarray, count: int) -> Classes:
    indicators = (codes == np.arange(count)[:, None]).astype(np.float64)
    offsets = np.broadcast_to(np.log(indicators.mean(axis=1, keepdims=True)), indicators.shape)
    if len(indicators) == 2:
        return Classes(indicators[1:], offsets[1:] - offsets[:1])
    return Classes(indicators, np.ascontiguousarray(offsets))


class Fit(NamedTuple):
    # Linear predictor × (the intercept, then the columns scaled to variance 1).
    effects: np.ndarray
    linear: np.ndarray
    # With the ridge penalty.
    deviance: float
    # Rao's score statistic of the starting point.
    score: float


def fit_classes(classes: Classes, columns: np.ndarray, start: np.ndarray | None = None) -> Fit:
    """Newton's method, on columns of length 1. `start` has effects for the first of them."""
    count, size = classes.indicators.shape
    x = np.vstack([np.ones(size), columns * np.sqrt(size)])
    ridge = np.append(1e-8, np.full(len(columns), _RIDGE))
    effects = np.zeros((count, len(x)))
    if start is not None:
        effects[:, : start.shape[1]] = start

    def loss(effects: np.ndarray) -> float:
        return float(classes.deviance(effects @ x) + (ridge * effects**2).sum())

    deviance, gains = loss(effects), []
    for _ in range(_NEWTON_STEPS):
        fitted = classes.probabilities(effects @ x)
        gradient = (classes.indicators - fitted) @ x.T - ridge * effects
        solve = _solved if count == 1 or effects.size <= _SOLVED_WHOLE else _solved_by_class
        move = solve(x, fitted, ridge, gradient).reshape(effects.shape)
        gains.append(float(np.vdot(gradient, move)))
        while (after := loss(effects + move)) > deviance and np.abs(move).max() > 1e-10:
            move /= 2
        effects, deviance = effects + move, after
        if gains[-1] < 1e-4:
            break
    return Fit(effects, effects @ x, deviance, gains[0])


def _solved(x: np.ndarray, fitted: np.ndarray, ridge: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Newton's step."""
    weighted = (fitted[:, None] * x).reshape(-1, x.shape[1])
    # Of a matrix and its own transpose, numpy computes only half the product.
    information = -(weighted @ weighted.T)
    for start in range(0, len(weighted), len(x)):
        own = slice(start, start + len(x))
        information[own, own] += weighted[own] @ x.T + np.diag(ridge)
    return np.linalg.solve(information, slope.ravel())


def _solved_by_class(
    x: np.ndarray, fitted: np.ndarray, ridge: np.ndarray, slope: np.ndarray
) -> np.ndarray:
    """The same by conjugate gradients, preconditioned by each class's own information."""
    from scipy.sparse.linalg import LinearOperator, cg

    roots = (x * np.sqrt(each * (1 - each)) for each in fitted)
    inverses = np.linalg.inv([root @ root.T + np.diag(ridge) for root in roots])

    def information(move: np.ndarray) -> np.ndarray:
        move = move.reshape(slope.shape)
        change = fitted * (move @ x)
        return np.asarray((change - fitted * change.sum(axis=0)) @ x.T + ridge * move)

    def guess(left: np.ndarray) -> np.ndarray:
        move = (inverses @ left.reshape(*slope.shape, 1))[..., 0]
        # To add the same to every class changes no probability.
        return np.asarray(move - move.mean(axis=0))

    times, rough = (LinearOperator((slope.size,) * 2, each) for each in (information, guess))
    return np.asarray(
        cg(times, (slope - slope.mean(axis=0)).ravel(), rtol=1e-3, maxiter=200, M=rough)[0]
    )
