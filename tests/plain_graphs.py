"""Slow, plain twins of the graph kernels, straight from the definitions."""

from itertools import combinations, product

import networkx as nx
import numpy as np

from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import cpdag_of, extension


def is_dag(matrix):
    return nx.is_directed_acyclic_graph(nx.DiGraph(matrix))


def colliders(graph):
    directed, joined = graph & ~graph.T, graph | graph.T
    return {
        (one, middle, other)
        for middle in range(len(graph))
        for one, other in combinations(np.flatnonzero(directed[:, middle]).tolist(), 2)
        if not joined[one, other]
    }


def members(graph):
    """Every DAG with the graph's skeleton and colliders."""
    pairs, wanted = np.argwhere(np.triu(graph | graph.T)), colliders(graph)
    for flips in product([False, True], repeat=len(pairs)):
        dag = np.zeros_like(graph)
        for (one, other), flip in zip(pairs, flips, strict=True):
            dag[(other, one) if flip else (one, other)] = True
        if colliders(dag) == wanted and is_dag(dag):
            yield dag


def score(dag, sample, penalty=2):
    total = 0.0
    for child in range(len(dag)):
        family = [child, *np.flatnonzero(dag[:, child])]
        left = 1 / np.linalg.inv(sample.correlation[np.ix_(family, family)])[0, 0]
        total -= sample.size * np.log(left) + penalty * (len(family) - 1) * np.log(sample.size)
    return total


def assert_obeys(graph, knowledge):
    assert not (graph & knowledge.forbidden).any()
    assert (graph & ~graph.T)[knowledge.required].all()
    assert np.array_equal(cpdag_of(extension(graph), knowledge), graph)


def random_constraints(rng, variables):
    """Required edges that follow one order, and tiers and forbidden edges that spare them."""
    rank = rng.permutation(variables)
    required = (rank[:, None] < rank) & (rng.random((variables, variables)) < rng.uniform(0, 0.15))
    forbidden = rng.random((variables, variables)) < rng.uniform(0, 0.4)
    if rng.random() < 0.5:
        forbidden |= rank[:, None] // 3 > rank // 3
    return Constraints(forbidden & ~required & ~np.eye(variables, dtype=bool), required)
