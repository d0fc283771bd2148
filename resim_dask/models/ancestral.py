"""A linear Gaussian model in which the errors of confounded pairs are correlated."""

import numpy as np

_MAX_SWEEPS, _TOLERANCE = 200, 1e-7


def fit_precision(dag: np.ndarray, confounded: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The inverse of the covariance that the fitted model implies.

    Maximum likelihood, by residual iterative conditional fitting (Drton, Eichler and Richardson).
    """
    identity = np.eye(len(dag))
    # Row i gives variable i's error from the variables.
    errors, spread = identity.copy(), np.diag(covariance.diagonal())
    coupled = np.flatnonzero(confounded.any(axis=0))
    for sweep in range(_MAX_SWEEPS):
        before = np.stack([errors, spread])
        for node in coupled if sweep else range(len(dag)):
            parents, others = np.flatnonzero(dag[:, node]), coupled[coupled != node]
            partners = confounded[node, others]
            inverse = np.linalg.inv(spread[np.ix_(others, others)])[partners]
            design = np.vstack([identity[parents], inverse @ errors[others]])
            shared = design @ covariance[node]
            weights = np.linalg.lstsq(design @ covariance @ design.T, shared)[0]
            slopes, links = np.split(weights, [len(parents)])
            errors[node, parents] = -slopes
            spread[node, others[partners]] = spread[others[partners], node] = links
            left = covariance[node, node] - weights @ shared
            spread[node, node] = left + links @ inverse[:, partners] @ links
        if np.abs(before - [errors, spread]).max() < _TOLERANCE:
            break
    return np.asarray(errors.T @ np.linalg.solve(spread, errors))


def redraw_rows(
    dag: np.ndarray,
    confounded: np.ndarray,
    rows: np.ndarray,
    redrawn: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """A copy of the rows, with these variables drawn from the fitted model given the others."""
    centre, scale = rows.mean(axis=0), rows.std(axis=0, ddof=1)
    standard = (rows - centre) / scale
    precision = fit_precision(dag, confounded, standard.T @ standard / (len(rows) - 1))
    standard[:, redrawn] = 0
    covariance = np.linalg.inv(precision[np.ix_(redrawn, redrawn)])
    noise = rng.standard_normal((len(rows), len(redrawn))) @ np.linalg.cholesky(covariance).T
    draws = noise - standard @ precision[:, redrawn] @ covariance
    drawn = rows.copy()
    drawn[:, redrawn] = draws * scale[redrawn] + centre[redrawn]
    return drawn
