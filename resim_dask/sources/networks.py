"""Known networks from files: discrete ones as BIF, and linear Gaussian ones as pgmpy's JSON."""

import hashlib
import json
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from resim_dask.data.build import check_size
from resim_dask.data.dataset import Column, Dataset
from resim_dask.errors import InputError
from resim_dask.graphs.graph import Graph
from resim_dask.sources.generators import check_levels
from resim_dask.sources.messy import World

_INTERCEPT = "(Intercept)"
# Published tables are rounded, so their rows sum to 1 only roughly.
_ROUNDING = 0.011


class Node(NamedTuple):
    column: Column
    parents: list[str]
    # Discrete: an axis for each parent's level, then one for its own, holding probabilities.
    # Gaussian: each parent's coefficient, the intercept, and the noise's variance.
    numbers: np.ndarray

    def draw(self, parents: list[np.ndarray], samples: int, rng: Generator) -> np.ndarray:
        if not self.column.levels:
            *slopes, intercept, variance = self.numbers
            noise = rng.normal(intercept, np.sqrt(variance), samples)
            return sum(map(np.multiply, slopes, parents), noise)
        ends = self.numbers.cumsum(axis=-1)
        ends = (ends[..., :-1] / ends[..., -1:])[*parents]
        return np.asarray((ends <= rng.random((samples, 1))).sum(axis=1))


class Network:
    """It holds only arrays, so workers need neither the file nor its reader."""

    def __init__(self, nodes: list[Node]) -> None:
        self.nodes = {node.column.name: node for node in nodes}
        if not 2 <= len(self.nodes) == len(nodes):
            raise InputError("it needs two or more variables, each with a name of its own")
        arcs = [(parent, node.column.name) for node in nodes for parent in node.parents]
        graph = Graph.from_edges(arcs, self.nodes)
        if cycle := graph.cycle():
            raise InputError(f"it has a cycle, {' → '.join(cycle)}")
        self.dag, self.columns = graph.matrix, tuple(node.column for node in nodes)
        self._order = list(
            TopologicalSorter({n.column.name: n.parents for n in nodes}).static_order()
        )

    def draw(self, samples: int, rng: Generator) -> World:
        values: dict[str, np.ndarray] = {}
        for name in self._order:
            node = self.nodes[name]
            values[name] = node.draw([values[parent] for parent in node.parents], samples, rng)
        rows = np.column_stack([values[name] for name in self.nodes]).astype(np.float64)
        return World(self.dag, np.zeros_like(self.dag), Dataset(self.columns, samples, rows))

    def fingerprint(self) -> str:
        parts = [
            (n.column.name, n.column.levels, n.parents, n.numbers.tolist())
            for n in self.nodes.values()
        ]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def read_network(path: Path) -> Network:
    if not (reader := {".bif": _discrete, ".json": _gaussian}.get(path.suffix.lower())):
        raise InputError(f"the network {path} must be a .bif or .json file")
    try:
        return Network(reader(path.read_text("utf-8-sig")))
    except OSError as error:
        raise InputError(f"cannot read the network {path}: {error.strerror}") from None
    except ImportError:
        raise InputError(
            f"reading {path} needs pgmpy: pip install 'resim-dask[networks]'"
        ) from None
    # pgmpy lets any error through from a malformed file.
    except Exception as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else f"{error!s:.300}"
        raise InputError(f"{path} is not a usable network: {cause}") from None


def _discrete(text: str) -> list[Node]:
    # Before pgmpy, which takes seconds over thousands of variables.
    check_size(0, len(re.findall(r"(?m)^\s*variable\s", text)), advise=False)
    from pgmpy.readwrite import BIFReader

    # The reader overlooks a block unless a line ends with it.
    read = BIFReader(string="".join(f"{line.rstrip()}\n" for line in text.splitlines()) + "\n")
    nodes = []
    for name in read.variable_names:
        if name not in read.variable_cpds:
            raise InputError(f"{name!r} has no probabilities")
        levels, parents = tuple(read.variable_states[name]), read.variable_parents[name]
        check_levels(name, len(levels))
        shape = [len(read.variable_states[each]) for each in (*parents, name)]
        table = read.variable_cpds[name].T.reshape(shape)
        if (table < 0).any() or not np.allclose(table.sum(axis=-1), 1, atol=_ROUNDING):
            raise InputError(f"a row of probabilities of {name!r} is missing, or does not sum to 1")
        column = Column(name, "binary" if len(levels) == 2 else "categorical", levels)
        nodes.append(Node(column, parents, table))
    return nodes


def _gaussian(text: str) -> list[Node]:
    read: dict[str, Any] = json.loads(text)
    check_size(0, len(read["nodes"]), advise=False)
    nodes, tails = [], defaultdict(set)
    for tail, head in read["arcs"]:
        tails[head].add(tail)
    for name in read["nodes"]:
        own = read["cpds"][name]
        parents, slopes = own["parents"], own["coefficients"]
        if not tails[name] == set(parents) == set(slopes) - {_INTERCEPT}:
            raise InputError(f"the arcs, parents and coefficients of {name!r} disagree")
        given = [*(slopes[each] for each in (*parents, _INTERCEPT)), own["variance"]]
        numbers = np.array([np.asarray(each, np.float64).item() for each in given])
        if not (np.isfinite(numbers).all() and numbers[-1] > 0):
            raise InputError(f"{name!r} needs finite coefficients and a variance above 0")
        nodes.append(Node(Column(name), parents, numbers))
    return nodes
