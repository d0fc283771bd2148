"""The compiled tally against whole matrices."""

import numpy as np
import pytest

from resim_dask.estimators.tally import tally
from resim_dask.graphs.accuracy import count
from resim_dask.graphs.marks import adjacencies, arrows, marks_from


def test_hsim_scores_pairs_inside_the_set_and_with_its_parents():
    dag = np.zeros((5, 5), bool)
    dag[[0, 1, 4], [1, 3, 0]] = True
    pairs = tally([(dag, np.array([1, 2]), np.zeros_like(dag), False)]).scored
    assert np.argwhere(np.triu(pairs)).tolist() == [[0, 1], [0, 2], [1, 2]]


@pytest.mark.parametrize("pag", [False, True])
@pytest.mark.parametrize("size", [1, 3, 7])
def test_it_counts_as_the_matrices_do(size, pag):
    rng, apart = np.random.default_rng(size), ~np.eye(7, dtype=bool)
    models, graphs = (rng.random((2, 30, 7, 7)) < 0.25) & apart
    if pag:
        models, graphs = (marks_from(adjacencies(each), each) for each in (models, graphs))
    inside = rng.permuted(np.tile(np.arange(7) < size, (30, 1)), axis=1)
    involved = inside | ((arrows(models) | arrows(graphs)) & inside[:, None]).any(axis=2)
    scored = adjacencies(inside[:, :, None] & involved[:, None]) & apart
    found = tally(list(zip(models, map(np.flatnonzero, inside), graphs, [False] * 30, strict=True)))
    assert np.array_equal(found.counts, count(models, graphs, scored))
    for own, plain in zip(found[1:4], (True, adjacencies(graphs), arrows(graphs)), strict=True):
        assert np.array_equal(own, (scored & plain).sum(axis=0))
