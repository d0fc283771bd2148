"""PC and FCI from causal-learn's steps. Called whole, both would misuse the knowledge."""

from collections.abc import Callable
from itertools import combinations
from typing import Any

import numpy as np
from causallearn.graph.GraphNode import GraphNode
from causallearn.search.ConstraintBased import FCI
from causallearn.utils.FAS import fas
from causallearn.utils.PCUtils import Meek, SkeletonDiscovery, UCSepset
from causallearn.utils.PCUtils.BackgroundKnowledge import BackgroundKnowledge
from causallearn.utils.PCUtils.BackgroundKnowledgeOrientUtils import orient_by_background_knowledge

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.graph import Graph, default_names
from resim_dask.graphs.hidden import with_knowledge
from resim_dask.learners.independence import Independence


class _Name(str):
    """FCI's rule 10 follows the order of a set of nodes, which must not vary between processes."""

    def __hash__(self) -> int:
        return int(self[1:])


def pc(data: Dataset, alpha: float, constraints: Constraints) -> np.ndarray:
    test, knowledge = Independence(data, constraints.required), BackgroundKnowledge()
    # Looked up by position (the nodes are X1, X2, …), where its own rules are scanned in turn.
    knowledge.is_forbidden = _rule(constraints.banned())
    knowledge.is_required = _rule(constraints.required)
    graph = SkeletonDiscovery.skeleton_discovery(
        data.rows, alpha, test, background_knowledge=knowledge, show_progress=False
    )
    # It takes a forbidden pair for independent, and so any variable between them for a collider.
    joined, allowed = graph.G.graph != 0, ~constraints.banned()
    for x, y in np.argwhere(np.triu(constraints.forbidden & constraints.forbidden.T)):
        if (joined[x] & allowed[x] & joined[y] & allowed[y]).any():
            graph.sepset[x, y] = graph.sepset[y, x] = _separating_sets(x, y, joined, test, alpha)
    orient_by_background_knowledge(graph, knowledge)
    graph = Meek.meek(UCSepset.uc_sepset(graph, 2, knowledge), knowledge)
    return Graph.from_causal_learn(graph).matrix


def fci(data: Dataset, alpha: float, constraints: Constraints) -> np.ndarray:
    """Knowledge puts an arrowhead at the later variable, where causal-learn would also rule out a
    hidden cause. A pair forbidden both ways is searched like any other, and only then left out."""
    test = Independence(data, constraints.required)
    nodes = [GraphNode(_Name(name)) for name in default_names(len(data.names))]
    graph, separators, _ = fas(data.rows, nodes, test, float(alpha), show_progress=False)
    FCI.rule0(graph, nodes, separators, None, False)
    FCI.removeByPossibleDsep(graph, test, alpha, separators)
    FCI.rule0(graph, nodes, separators, None, False)
    if constraints.any():
        graph = Graph(_informed(graph, constraints), graph.get_node_names()).to_causal_learn()
    changed = True
    while changed:
        changed = FCI.rulesR1R2cycle(graph, None, False)
        if changed := FCI.ruleR3(graph, separators, None, changed):
            FCI.ruleR4B(graph, -1, data.rows, test, alpha, separators, changed, None)
        # Rules 5 to 7 are for selection bias, which no truth here has.
        changed = FCI.rule10(graph, FCI.rule9(graph, nodes, FCI.rule8(graph, nodes, changed)))
    marks = _informed(graph, constraints)
    marks[constraints.forbidden & constraints.forbidden.T] = ""
    return marks


def _informed(graph: Any, constraints: Constraints) -> np.ndarray:
    return with_knowledge(Graph.from_causal_learn(graph).as_pag().matrix, constraints)


def _separating_sets(
    x: int, y: int, joined: np.ndarray, test: Independence, alpha: float
) -> list[tuple[int, ...]]:
    """The smallest sets of neighbours that separate the pair. If none does, nothing between them
    is known to be a collider, so all their neighbours."""
    around = [tuple(np.flatnonzero(joined[end]).tolist()) for end in (x, y)]
    for size in range(max(map(len, around)) + 1):
        candidates = (given for near in around for given in combinations(near, size))
        if found := [given for given in candidates if test(x, y, given) > alpha]:
            return found
    return around


def _rule(matrix: np.ndarray) -> Callable[[Any, Any], bool]:
    return lambda cause, effect: bool(matrix[int(cause.name[1:]) - 1, int(effect.name[1:]) - 1])
