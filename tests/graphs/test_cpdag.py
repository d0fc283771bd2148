import numpy as np
import pytest

from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import cpdag_of, extension, topological_order
from resim_dask.sources.families import random_dag
from tests.plain_graphs import colliders, is_dag, members


@pytest.mark.parametrize("seed", range(4))
def test_cpdag_is_the_union_of_the_members_that_obey_the_knowledge(seed):
    rng = np.random.default_rng(seed)
    for _ in range(20):
        dag = random_dag(6, rng.integers(3, 9), rng)
        every = list(members(dag))
        assert np.array_equal(cpdag_of(dag), np.any(every, axis=0))
        required = dag & (rng.random(dag.shape) < 0.25)
        obeying = [member for member in every if member[required].all()]
        knowledge = Constraints(np.zeros_like(dag), required)
        assert np.array_equal(cpdag_of(dag, knowledge), np.any(obeying, axis=0))


def test_meeks_fourth_rule():
    dag = np.zeros((4, 4), bool)
    dag[[0, 0, 0, 1, 2], [1, 2, 3, 2, 3]] = True
    required = np.zeros_like(dag)
    required[1, 2] = True
    assert not cpdag_of(dag, Constraints(np.zeros_like(dag), required))[3, 0]


@pytest.mark.parametrize("variables", [5, 64, 65, 150])
def test_an_extension_is_in_the_class(variables):
    rng = np.random.default_rng(variables)
    for seed in range(10):
        dag = random_dag(variables, variables + 3, rng)
        drawn = extension(cpdag_of(dag), seed)
        assert is_dag(drawn) and colliders(drawn) == colliders(dag)
        assert np.array_equal(drawn | drawn.T, dag | dag.T)
        order = topological_order(drawn)
        assert not np.tril(drawn[np.ix_(order, order)]).any()


def test_no_column_order_is_favoured():
    triangle = ~np.eye(3, dtype=bool)
    share = np.mean([extension(triangle, seed) for seed in range(2000)], axis=0)
    assert share[triangle] == pytest.approx(0.5, abs=0.04)


def test_a_cycle_has_no_extension_directed_or_not():
    ring = np.roll(np.eye(4, dtype=bool), 1, axis=1)
    assert extension(ring) is None and extension(ring | ring.T) is None
    assert topological_order(ring) is None
