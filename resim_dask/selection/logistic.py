"""The logistic likelihood for kernels. Given the other classes, each is a two-class problem."""

import numpy as np

from resim_dask.jit import inline, step

# The rows of a `state`, each with a cell per row of the table.
LOG_ODDS, RESIDUAL, WEIGHT, _SCRATCH, _OTHERS = range(5)
STATE_ROWS = 5
# Log odds count as no further from 0 than this, so that 16 factors of 1 + odds cannot overflow.
_CERTAIN = 40.0


@step
def evaluate(state: np.ndarray, indicator: np.ndarray) -> float:
    """The log likelihood of the state's log odds. Its residuals and weights are set to match."""
    log_odds, residual, weight = state[LOG_ODDS], state[RESIDUAL], state[WEIGHT]
    factors, total, count = state[_SCRATCH], 0.0, len(indicator)
    for i in range(count):
        value = _bounded(log_odds[i])
        factors[i] = 1 + _exp(value)
        total += indicator[i] * value
    for i in range(count):
        miss = 1 / factors[i]
        residual[i] = indicator[i] - 1 + miss
        weight[i] = miss * (1 - miss)
    # One logarithm serves 16 rows.
    for _ in range(4):
        half = (count + 1) // 2
        low, high = factors[:half], factors[half:count]
        for i in range(len(high)):
            low[i] *= high[i]
        count = half
    for i in range(count):
        total -= np.log(factors[i])
    return total


@step
def take_class(state: np.ndarray, scores: np.ndarray, own: int) -> None:
    """Set the state's log odds to one class's, from all the linear predictors."""
    top, others = state[_SCRATCH], state[_OTHERS]
    for i in range(len(others)):
        top[i], others[i] = -np.inf, 0.0
    if len(scores) > 1:
        for k in range(len(scores)):
            for i in range(len(top) * (k != own)):
                top[i] = max(top[i], scores[k, i])
        for k in range(len(scores)):
            for i in range(len(top) * (k != own)):
                others[i] += _exp(_bounded(scores[k, i] - top[i]))
        for i in range(len(top)):
            others[i] = top[i] + np.log(others[i])
    for i in range(len(top)):
        state[LOG_ODDS, i] = scores[own, i] - others[i]


@step
def return_class(state: np.ndarray, scores: np.ndarray, own: int) -> None:
    for i in range(scores.shape[1]):
        scores[own, i] = state[LOG_ODDS, i] + state[_OTHERS, i]


@inline
def _bounded(value: float) -> float:
    value = value if value < _CERTAIN else _CERTAIN
    return value if value > -_CERTAIN else -_CERTAIN


@inline
def _exp(value: float) -> float:
    """Taylor's series for the 256th root, squared eight times. Unlike np.exp, it is vectorised."""
    t = value * (1 / 256)
    tail = 1 / 120 + t * (1 / 720 + t * (1 / 5040 + t * (1 / 40320)))
    power = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * tail))))
    for _ in range(8):
        power *= power
    return power
