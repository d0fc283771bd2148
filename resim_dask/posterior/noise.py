"""How much better residuals fit a skewed, heavy- or light-tailed density than the Gaussian.

Without this, a linear effect with non-Gaussian noise looks like a curve in the wrong direction.
"""

from functools import cache

import numpy as np

from resim_dask.jit import step
from resim_dask.models.linear_algebra import dot

# Log-densities are tabulated at equal steps of r / (1 + |r|), which spans the whole line.
KNOTS = 129
_SKEWS = (-3, -1.2, -0.6, -0.25, 0, 0.25, 0.6, 1.2, 3)
_TAILS = (0.2, 0.35, 0.55, 0.75, 1, 1.5, 3)
SHAPES = len(_SKEWS) * len(_TAILS)
_OUTLIERS = 0.003


@cache
def log_densities() -> np.ndarray:
    """Shape × knot: sinh-arcsinh densities of mean 0 and variance 1, with room for outliers."""
    skew, tail = (grid.reshape(-1, 1) for grid in np.meshgrid(_SKEWS, _TAILS))
    normal = np.linspace(-9, 9, 721)
    weights = np.exp(-(normal**2) / 2) / np.exp(-(normal**2) / 2).sum()
    drawn = np.sinh((np.arcsinh(normal) + skew) / tail)
    mean = (drawn @ weights)[:, None]
    spread = np.sqrt((drawn - mean) ** 2 @ weights)[:, None]
    steps = np.linspace(-1, 1, KNOTS).clip(-0.995, 0.995)
    residual = steps / (1 - abs(steps))
    x = mean + spread * residual
    inner = tail * np.arcsinh(x) - skew
    density = np.exp(-(np.sinh(inner) ** 2) / 2) * np.cosh(inner) * tail * spread
    density /= np.sqrt(2 * np.pi * (1 + x**2))
    table = np.log((1 - _OUTLIERS) * density + _OUTLIERS / np.pi / (1 + residual**2))
    # The sharpest peaks fall between knots, so rescale each density as it is interpolated.
    fine = np.linspace(-0.995, 0.995, 2001)
    heights = np.exp([np.interp(fine, steps, shape) for shape in table])
    return np.asarray(table - np.log(np.trapezoid(heights, fine / (1 - abs(fine))))[:, None])


@step
def noise_gain(residuals: np.ndarray, table: np.ndarray, counts: np.ndarray) -> float:
    """The log Bayes factor, against Gaussian noise, of even odds on it and on the table's shapes.

    The residuals and `counts` are overwritten.
    """
    half, one = np.float32((KNOTS - 1) / 2), np.float32(1)
    factor = np.float32(np.sqrt(len(residuals) / max(dot(residuals, residuals), 1e-30)))
    for row in range(len(residuals)):
        residual = residuals[row] * factor
        residuals[row] = half + half * residual / (one + abs(residual))
    for knot in range(KNOTS):
        counts[knot] = 0.0
    for place in residuals:
        knot = min(max(int(place), 0), KNOTS - 2)
        counts[knot] += knot + 1 - place
        counts[knot + 1] += place - knot
    gaussian = -len(residuals) * np.log(2 * np.pi * np.e) / 2
    top, total = 0.0, float(len(table))
    for shape in range(len(table)):
        gain = dot(table[shape], counts) - gaussian
        if gain > top:
            top, total = gain, total * np.exp(top - gain) + 1
        elif gain > top - 20:
            total += np.exp(gain - top)
    return top + np.log(total / (2 * len(table)))
