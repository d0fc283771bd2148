"""Estimates of any size for the page's tests, without the cost of making them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from resim_dask import Graph, estimate_accuracy

# The first three are alike for 26 characters, and the others could be taken for code.
AWKWARD = [
    "systolic blood pressure at the first visit",
    "systolic blood pressure at the second visit",
    "systolic blood pressure at_the_third_visit_after_the_operation",
    "</script><script>alert(1)</script>",
    "<img src=x onerror=alert(2)>",
    r'$x$ \N &amp; "q" \ ',
]


@cache
def small():
    a, b, noise = np.random.default_rng(0).normal(size=(3, 200))
    frame = pd.DataFrame({"a": a, "b": b, "c": a + b + noise})
    result = estimate_accuracy(frame, iterations=4, workers=1)
    return replace(result, causes=(result.cause("a", "c"),))


def large(variables, per_variable=1.5):
    """Its last variable has no edge, and three edges are probably missed."""
    rng = np.random.default_rng(variables)
    names = [name.strip() for name in AWKWARD]
    names += [f"variable {k}" for k in range(len(names), variables)]
    pairs = rng.permutation(np.transpose(np.triu_indices(variables - 1, 1)))
    pairs = [(names[i], names[j]) for i, j in pairs[: int(per_variable * variables) + 3]]
    graph = Graph.from_edges(pairs[3:], names)
    edges = pd.DataFrame(graph.edges)
    for column in small().edges.columns[3:]:
        edges[column] = rng.beta(1.5, 0.5, len(edges))
    missed = pd.DataFrame(pairs[:3], columns=["source", "target"])
    missed = missed.assign(posterior_edge=0.7, posterior_direction=0.6)
    settings = small().settings | {"data": "folder/cohort <b>.csv"}
    changes = {"graph": graph, "edges": edges, "missed": missed, "settings": settings}
    return replace(small(), kinds=dict.fromkeys(names, "continuous"), **changes)
