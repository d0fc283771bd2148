"""Random DAGs of several shapes, with every arrow from a lower index to a higher one."""

import numpy as np
from numpy.random import Generator

SHAPES = ("uniform", "hubs", "sinks", "layers", "clusters", "local")
_MOST_PARENTS = 8


def shaped_dag(variables: int, edges: int, rng: Generator) -> np.ndarray:
    """People measure things that belong together, so most graphs are connected if they can be."""
    shape, place = rng.choice(SHAPES), np.arange(variables)
    odds = np.triu(np.ones((variables, variables)), 1)
    if shape == "hubs":
        odds *= (rng.lognormal(0, 1.3, variables) / (1 + place) ** rng.uniform(0, 1))[:, None]
    elif shape == "sinks":
        odds *= rng.lognormal(0, 1.2, variables)
    elif shape == "layers":
        layer = np.sort(rng.integers(rng.integers(2, 6), size=variables))
        odds *= np.where(layer - layer[:, None] == 1, 1, 0.02)
    elif shape == "local":
        odds *= np.exp(-abs(place - place[:, None]) / rng.uniform(0.4, 3)) + 0.02 / variables
    closing = rng.uniform(1, 6) * variables / 10 if shape == "clusters" else 0
    dag, part = np.zeros(odds.shape, np.bool_), place.copy()
    connected = rng.random() < 0.75
    for _ in range(edges):
        joined = dag | dag.T
        weights = odds * ~dag * np.where(dag.sum(axis=0) < _MOST_PARENTS, 1, 1e-9)
        if connected and part.any():
            weights *= part != part[:, None]
        elif closing:
            weights *= 1 + closing * (joined.astype(np.float32) @ joined)
        tail, head = divmod(rng.choice(odds.size, p=weights.ravel() / weights.sum()), variables)
        dag[tail, head] = True
        low, high = sorted((part[tail], part[head]))
        part[part == high] = low
    return dag


def with_feedback(dag: np.ndarray, rng: Generator) -> np.ndarray:
    """Some arrows gain a reverse, and some turn round, which closes longer loops."""
    twice = dag & (rng.random(dag.shape) < rng.uniform(0, 0.3))
    turned = dag & ~twice & (rng.random(dag.shape) < rng.uniform(0, 0.2))
    return np.asarray(dag & ~turned | (twice | turned).T)


def modules(graph: np.ndarray, rng: Generator) -> np.ndarray:
    """The pairs that share a module. Modules grow along random edges, up to a size."""
    module, most = np.arange(len(graph)), rng.integers(2, max(len(graph) // 2, 3) + 1)
    for ends in rng.permutation(np.argwhere(graph)):
        if (merged := np.isin(module, module[ends])).sum() <= most:
            module[merged] = module[ends[0]]
    return np.asarray(module == module[:, None])


def with_hidden_causes(graph: np.ndarray, few: int, wide: int, rng: Generator) -> np.ndarray:
    """Further variables, last: `few` that cause two or three others, and `wide` that cause most."""
    variables = len(graph)
    whole = np.pad(graph, (0, few + wide))
    for cause in range(variables, variables + few):
        children = min(rng.choice([2, 2, 2, 3, 4]), variables)
        whole[cause, rng.choice(variables, children, replace=False)] = True
    for cause in range(variables + few, len(whole)):
        whole[cause, :variables] = rng.random(variables) < rng.uniform(0.4, 1.4)
    return whole
