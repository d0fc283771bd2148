"""The logistic LASSO path, by proximal Newton steps (Friedman, Hastie and Tibshirani 2010).

The objective is −log likelihood + penalty · ‖β‖₁, on centred columns, with free intercepts.
"""

import numpy as np

from resim_dask.jit import helper, kernel, step
from resim_dask.models.linear_algebra import add_scaled, dot
from resim_dask.selection.classes import Classes
from resim_dask.selection.design import multiply
from resim_dask.selection.logistic import (
    LOG_ODDS,
    RESIDUAL,
    STATE_ROWS,
    WEIGHT,
    evaluate,
    return_class,
    take_class,
)

# How far from the penalty a gradient may be at the solution, as a share of it.
# Counting pseudovariables, at penalties 7% apart, needs less.
_TOLERANCE, _GUIDED_TOLERANCE = 1e-3, 1e-2
_ROUNDS, _SWEEPS, _HALVINGS = 100, 200, 20
# Below this share of the deviance the classes are separated, and a path only scales up.
_SATURATED = 0.01


def logistic_path(
    columns: np.ndarray,
    classes: Classes,
    penalties: np.ndarray,
    capacity: int,
    guide: np.ndarray | None = None,
) -> np.ndarray:
    """Penalty × linear predictor × (the intercept, then the columns), until `capacity` are in.

    `guide` is the path on the first of the columns, whose moves this one tries first.
    """
    path = np.zeros((len(penalties), len(classes.offsets), 1 + len(columns)))
    guide = path[:0] if guide is None else np.ascontiguousarray(guide)
    return path[
        : _descend(np.ascontiguousarray(columns), classes, penalties, capacity, guide, path)
    ]


def linear_predictors(path: np.ndarray, columns: np.ndarray) -> np.ndarray:
    used = np.flatnonzero(path[..., 1:].any(axis=(0, 1)))
    return np.asarray(path[..., :1] + path[..., 1 + used] @ columns[used])


@kernel
def _descend(
    columns: np.ndarray,
    classes: Classes,
    penalties: np.ndarray,
    capacity: int,
    guide: np.ndarray,
    path: np.ndarray,
) -> int:
    count, size = classes.offsets.shape
    scores, effects = classes.offsets.copy(), np.zeros(path.shape[1:])
    state, ones, first = np.empty((STATE_ROWS, size)), np.ones(size), 0.0
    for at, penalty in enumerate(penalties):
        slack = penalty * (_GUIDED_TOLERANCE if len(guide) else _TOLERANCE)
        for k in range(count * (at < len(guide))):
            for j in range(guide.shape[2]):
                before = guide[at - 1, k, j] if at else 0.0
                # A member of the guide that has been pushed out here stays out.
                if guide[at, k, j] != before and (effects[k, j] != 0) == (before != 0):
                    move = guide[at, k, j] - before if guide[at, k, j] else -effects[k, j]
                    effects[k, j] += move
                    add_scaled(scores[k], move, columns[j - 1] if j else ones)
        for _ in range(_ROUNDS):
            moved, fit = False, 0.0
            for k in range(count):
                take_class(state, scores, k)
                own = evaluate(state, classes.indicators[k])
                fit += own
                if _improve(state, classes.indicators[k], own, columns, effects[k], penalty, slack):
                    return_class(state, scores, k)
                    moved = True
            if not moved:
                break
        members = 0
        for j in range(path.shape[2]):
            used = False
            for k in range(count):
                path[at, k, j] = effects[k, j]
                used |= effects[k, j] != 0
            members += used and j > 0
        first = first if at else fit
        if members > capacity:
            return at
        if fit > _SATURATED * first:
            return at + 1
    return len(penalties)


@helper
def _improve(
    state: np.ndarray,
    indicator: np.ndarray,
    fit: float,
    columns: np.ndarray,
    effects: np.ndarray,
    penalty: float,
    slack: float,
) -> bool:
    """One step for one class, unless it is at its solution already."""
    size, gradient = len(indicator), np.empty(len(effects))
    ones, active = np.ones(size), np.zeros(len(effects), np.int64)
    gradient[0] = dot(state[RESIDUAL], ones)
    multiply(columns, state[RESIDUAL], gradient[1:])
    worst, count = abs(gradient[0]) / np.sqrt(size), 1
    for j in range(1, len(effects)):
        if effects[j] != 0:
            worst = max(worst, abs(gradient[j] - (penalty if effects[j] > 0 else -penalty)))
        else:
            worst = max(worst, abs(gradient[j]) - penalty)
        if effects[j] != 0 or abs(gradient[j]) > penalty * (1 + 1e-9):
            active[count] = j
            count += 1
    if worst < slack:
        return False
    active, hessian, weighted = active[:count], np.empty((count, count)), np.empty(size)
    slope, old, new = np.empty(count), np.empty(count), np.empty(count)
    for a in range(count):
        column = columns[active[a] - 1] if a else ones
        for i in range(size):
            weighted[i] = column[i] * state[WEIGHT, i]
        for b in range(a + 1):
            hessian[a, b] = hessian[b, a] = dot(weighted, columns[active[b] - 1] if b else ones)
        slope[a], old[a], new[a] = gradient[active[a]], effects[active[a]], effects[active[a]]
    _coordinate_descent(hessian, slope, new, penalty, slack)
    change, share, taken = np.zeros(size), 1.0, 0.0
    for a in range(count):
        add_scaled(change, new[a] - old[a], columns[active[a] - 1] if a else ones)
    for _ in range(_HALVINGS):
        add_scaled(state[LOG_ODDS], share - taken, change)
        gain, taken = evaluate(state, indicator) - fit, share
        for a in range(count):
            effects[active[a]] = new[a] if share == 1 else old[a] + share * (new[a] - old[a])
            gain -= penalty * (abs(effects[active[a]]) - abs(old[a])) * (a > 0)
        if gain > 1e-9 * fit:
            break
        share /= 2
    return True


@step
def _coordinate_descent(
    hessian: np.ndarray, slope: np.ndarray, effects: np.ndarray, penalty: float, slack: float
) -> None:
    """The LASSO on a quadratic, whose first coefficient is free."""
    for _ in range(_SWEEPS):
        worst = 0.0
        for a in range(len(effects)):
            curvature = hessian[a, a] + 1e-12
            pull = slope[a] + curvature * effects[a]
            shrunk = max(abs(pull) - (penalty if a else 0.0), 0.0) / curvature
            value = shrunk if pull > 0 else -shrunk
            if value != effects[a]:
                worst = max(worst, abs(value - effects[a]) * curvature * (a > 0))
                add_scaled(slope, effects[a] - value, hessian[a])
                effects[a] = value
        if worst < 0.1 * slack:
            return
