"""Tables from a system that runs in time, and is looked at now and then."""

import numpy as np
from numpy.random import Generator

from resim_dask.sources.messy.noise import log_uniform, remembering, reshaped, standard

_WARM_UP = 60


def observe(effects: np.ndarray, size: int, rng: Generator) -> np.ndarray:
    """Variable × row. Each variable drifts towards what its parents and its own input make it.

    With one step to a row, causes show a row later. With more, they show within the row.
    """
    variables, steps = len(effects), rng.choice([1, 2, 4, 6])
    signs = np.where(rng.random(effects.shape) < rng.choice([0.5, 0.85, 1]), 1, -1)
    coupling = np.tanh(effects) * signs
    coupling /= max(abs(np.linalg.eigvals(coupling)).max() / 0.8, 1)
    speed = (rng.uniform(0.2, 1) * rng.lognormal(0, rng.choice([0, 0.3]), variables)).clip(0.05, 1)
    inputs = rng.standard_normal((variables, size * steps + _WARM_UP))
    if rng.random() < 0.6:
        inputs = remembering(inputs, np.exp(-1 / (steps * log_uniform(0.2, 3, rng))))
    if rng.random() < 0.4:
        inputs = standard((inputs > rng.uniform(0, 1.2)) + 0.1 * inputs)
    else:
        inputs = reshaped(inputs, rng.choice(["normal", "normal", "heavy", "lognormal"]), rng)
    states, state = np.empty(inputs.T.shape), np.zeros(variables)
    reach = rng.choice([1e9, 1e9, 2])
    for step, own in enumerate(inputs.T):
        states[step] = state = state + speed * (state.clip(-reach, reach) @ coupling + own - state)
    series = states.T
    if rng.random() < 0.5:
        # A slow instrument, and not equally slow for every variable.
        lag = steps * log_uniform(0.3, 2.5, rng) * rng.lognormal(0, 0.25, variables)
        series = remembering(remembering(series, np.exp(-2 / lag)), np.exp(-2 / lag))
    return standard(series[:, _WARM_UP::steps])
