"""A predictor's missing values, replaced by their expectation given the other predictors.

A column's mean would not do: a related column would stand in for the lost values, and be selected.
The target plays no part, so filling cannot make noise look like an effect.
"""

import numpy as np

_ROUNDS, _MOST_HELPERS, _ROWS_PER_HELPER = 3, 40, 8
_BLOCK = 500


def filled(x: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """A categorical predictor's gaps get the shares of its levels."""
    seen = ~np.isnan(x.T)
    counts, values = np.maximum(seen.sum(axis=1, keepdims=True), 1), np.where(seen, x.T, 0)
    means = values.sum(axis=1, keepdims=True) / counts
    values = seen * (values - means)
    spreads = np.sqrt((values**2).sum(axis=1, keepdims=True) / counts)
    values /= np.where(spreads > 0, spreads, 1)
    gapped = np.flatnonzero(~seen.all(axis=1) & (np.bincount(owners)[owners] == 1))
    helpers = _helpers(values, gapped, counts[:, 0])
    for _ in range(_ROUNDS):
        for j, others in helpers.items():
            known = values[others]
            known -= known[:, seen[j]].mean(axis=1, keepdims=True)
            fitted = known[:, seen[j]]
            ridge = 1e-3 * counts[j, 0] * np.eye(len(others))
            weights = np.linalg.solve(fitted @ fitted.T + ridge, fitted @ values[j, seen[j]])
            values[j, ~seen[j]] = weights @ known[:, ~seen[j]]
    return np.where(seen, x.T, means + spreads * values).T


def _helpers(values: np.ndarray, gapped: np.ndarray, counts: np.ndarray) -> dict[int, np.ndarray]:
    """For each of these columns, the closest of those that are related to it beyond chance."""
    found, chance = {}, np.sqrt(2 * np.log(10 * len(values)))
    for start in range(0, len(gapped), _BLOCK):
        part = gapped[start : start + _BLOCK]
        for j, products in zip(part.tolist(), np.abs(values[part] @ values.T), strict=True):
            products[j] = 0
            related = np.flatnonzero(products > chance * np.sqrt(counts[j]))
            most = min(_MOST_HELPERS, counts[j] // _ROWS_PER_HELPER)
            if len(closest := related[np.argsort(-products[related])[:most]]):
                found[j] = closest
    return found
