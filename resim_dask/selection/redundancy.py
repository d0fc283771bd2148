"""Columns that add nothing: constants, and copies of others."""

import numpy as np

from resim_dask.data.dependence import DEPENDENT


def originals(vectors: np.ndarray, is_gram: bool) -> np.ndarray:
    """For each column of length 1, the first one that it copies up to sign; usually itself.

    Copies cast the same shadow on any direction, so they are neighbours in its order.
    """
    direction = np.random.default_rng(0).standard_normal(vectors.shape[1])
    shadows = np.abs(vectors @ direction)
    order, first = np.argsort(shadows, kind="stable"), np.arange(len(vectors))
    near = np.diff(shadows[order]) < 1e-5
    edges = np.flatnonzero(np.diff(np.concatenate([[False], near, [False]])))
    for start, end in edges.reshape(-1, 2):
        left = np.sort(order[start : end + 1])
        while len(left) > 1:
            products = vectors[left, left[0]] if is_gram else vectors[left] @ vectors[left[0]]
            same = 1 - products**2 < DEPENDENT
            same[0] = True
            first[left[same]] = left[0]
            left = left[~same]
    return first


def copied_predictors(owners: np.ndarray, first: np.ndarray) -> dict[int, int]:
    """Predictors whose every column copies one of the same earlier predictor, and that one."""
    copies, source = {}, owners[first]
    for predictor in np.unique(owners[source != owners]).tolist():
        if len(sources := np.unique(source[owners == predictor])) == 1:
            copies[predictor] = int(sources[0])
    return copies
