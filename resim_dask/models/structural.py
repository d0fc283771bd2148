"""A DAG with a fitted model at each node: drawing new rows, and some values given the rest."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper, inline, kernel, step
from resim_dask.models.nodes import Node


class StructuralModel(NamedTuple):
    """The nodes, laid end to end for kernels. Values are as in `Coded`."""

    levels: np.ndarray
    # Node i's edges are first_edge[i] up to first_edge[i + 1]. Each has a parent, a stride through
    # `parameters`, and the place of its weights there or -1.
    first_edge: np.ndarray
    edges: np.ndarray
    child_counts: np.ndarray
    children: np.ndarray
    table_at: np.ndarray
    parameters: np.ndarray


def assemble(nodes: Sequence[Node], levels: np.ndarray) -> StructuralModel:
    parts = [part.ravel() for node in nodes for part in (node.table, node.weights)]
    places = np.cumsum([0] + [len(part) for part in parts])
    parents, strides, slots = (np.concatenate([node[at] for node in nodes]) for at in range(3))
    child = np.repeat(np.arange(len(nodes)), [len(node.parents) for node in nodes])
    outputs, ends = np.where(levels, levels, 3)[child], np.arange(len(nodes) + 1)
    weights_at = np.where(slots < 0, -1, places[1::2][child] + slots * outputs)
    dag = np.zeros((len(nodes), len(nodes)), np.bool_)
    dag[parents, child] = True
    return StructuralModel(
        levels,
        np.searchsorted(child, ends),
        np.column_stack([parents, strides * outputs, weights_at]),
        dag.sum(axis=1),
        np.argsort(~dag, axis=1, kind="stable"),
        places[:-1:2].copy(),
        np.concatenate(parts),
    )


@kernel
def draw(model: StructuralModel, nodes: np.ndarray, values: np.ndarray, seed: int) -> None:
    """Overwrite these nodes' values, in turn, with draws given their parents."""
    np.random.seed(seed)
    outputs = _scratch(model)[0]
    for node in nodes:
        for row in range(values.shape[1]):
            values[node, row] = _draw(model, values, node, row, outputs)


@kernel
def redraw(
    model: StructuralModel,
    order: np.ndarray,
    values: np.ndarray,
    free: np.ndarray,
    sweeps: int,
    tries: int,
    seed: int,
) -> None:
    """Gibbs sweeps: draw each value that is `free` given all the others in its row.

    `order` puts parents first. A number with discrete children takes `tries` Metropolis steps.
    """
    np.random.seed(seed)
    scratch, saved = _scratch(model), np.empty(len(values), np.float64)
    for _ in range(sweeps):
        for node in order:
            for row in range(values.shape[1]):
                if free[node, row]:
                    _move_with_children(model, order, values, free, node, row, scratch[0], saved)
                    if model.levels[node]:
                        _redraw_level(model, values, node, row, scratch[0], scratch[1])
                    else:
                        _redraw_number(model, values, node, row, scratch[0], tries)


@step
def _pick(logits: np.ndarray) -> int:
    """A level with chances in proportion to exp(logits), which are overwritten."""
    top, total = logits[0], 0.0
    for level in range(1, len(logits)):
        top = max(top, logits[level])
    for level in range(len(logits)):
        total += math.exp(logits[level] - top)
        logits[level] = total
    chosen, point = 0, total * np.random.random()
    for level in range(len(logits) - 1):
        chosen += logits[level] <= point
    return chosen


@inline
def _evaluate(
    model: StructuralModel, values: np.ndarray, node: int, row: int, outputs: np.ndarray
) -> bool:
    """Write the node's outputs, and return whether they came from its table alone."""
    width, at, alone = model.levels[node] or 3, model.table_at[node], True
    for edge in range(model.first_edge[node], model.first_edge[node + 1]):
        at += model.edges[edge, 1] * int(values[model.edges[edge, 0], row])
    for output in range(width):
        outputs[output] = model.parameters[at + output]
    for edge in range(model.first_edge[node], model.first_edge[node + 1]):
        parent, at = model.edges[edge, 0], model.edges[edge, 2]
        if at >= 0:
            alone, value = False, values[parent, row]
            if model.levels[parent]:
                at, value = at + width * int(value), 1.0
            for output in range(model.levels[node] or 1):
                outputs[output] += value * model.parameters[at + output]
    return alone


@step
def _draw(
    model: StructuralModel, values: np.ndarray, node: int, row: int, outputs: np.ndarray
) -> float:
    _evaluate(model, values, node, row, outputs)
    if model.levels[node]:
        return float(_pick(outputs[: model.levels[node]]))
    return outputs[0] + outputs[1] * np.random.standard_normal()


@step
def _log_density(
    model: StructuralModel, values: np.ndarray, node: int, row: int, outputs: np.ndarray
) -> float:
    alone = _evaluate(model, values, node, row, outputs)
    if not model.levels[node]:
        return -0.5 * ((values[node, row] - outputs[0]) / outputs[1]) ** 2 - outputs[2]
    own = outputs[int(values[node, row])]
    if alone:
        return own
    total = 0.0
    for level in range(model.levels[node]):
        total += math.exp(min(outputs[level] - own, 500.0))
    return -math.log(total)


@step
def _redraw_level(
    model: StructuralModel,
    values: np.ndarray,
    node: int,
    row: int,
    outputs: np.ndarray,
    logits: np.ndarray,
) -> None:
    _evaluate(model, values, node, row, logits)
    for level in range(model.levels[node]):
        values[node, row] = level
        for child in model.children[node, : model.child_counts[node]]:
            logits[level] += _log_density(model, values, child, row, outputs)
    values[node, row] = _pick(logits[: model.levels[node]])


@step
def _redraw_number(
    model: StructuralModel, values: np.ndarray, node: int, row: int, outputs: np.ndarray, tries: int
) -> None:
    """Given its parents and the numbers among its children it is Gaussian. That is the proposal,
    which the discrete children accept or refuse."""
    _evaluate(model, values, node, row, outputs)
    value, precision, others = values[node, row], 1 / outputs[1] ** 2, False
    pull = precision * outputs[0]
    for child in model.children[node, : model.child_counts[node]]:
        others |= model.levels[child] > 0
        if not model.levels[child]:
            edge = model.first_edge[child]
            while model.edges[edge, 0] != node:
                edge += 1
            _evaluate(model, values, child, row, outputs)
            slope = model.parameters[model.edges[edge, 2]]
            precision += (slope / outputs[1]) ** 2
            pull += slope * (values[child, row] - outputs[0] + slope * value) / outputs[1] ** 2
    held = -np.inf
    for attempt in range(0 if others else tries, tries + 1):
        if attempt:
            values[node, row] = (pull + math.sqrt(precision) * np.random.randn()) / precision
        fit = 0.0
        for child in model.children[node, : model.child_counts[node]]:
            if model.levels[child]:
                fit += _log_density(model, values, child, row, outputs)
        if fit >= held or np.random.random() < math.exp(fit - held):
            value, held = values[node, row], fit
    values[node, row] = value


@step
def _move_with_children(
    model: StructuralModel,
    order: np.ndarray,
    values: np.ndarray,
    free: np.ndarray,
    node: int,
    row: int,
    outputs: np.ndarray,
    saved: np.ndarray,
) -> None:
    """A Metropolis step that draws the node and its free descendants from their parents.

    Values that nearly determine one another could never change one at a time.
    """
    together = False
    for child in model.children[node, : model.child_counts[node]]:
        together |= free[child, row]
    if not together:
        return
    # `saved` is NaN for the untouched, infinite for a child of what moves, and else the old value.
    for other in range(len(saved)):
        saved[other] = np.nan
    saved[node], change = np.inf, 0.0
    for proposing in range(2):
        for other in order:
            if saved[other] != saved[other]:
                continue
            if not free[other, row]:
                change += (2 * proposing - 1) * _log_density(model, values, other, row, outputs)
            elif proposing:
                saved[other] = values[other, row]
                values[other, row] = _draw(model, values, other, row, outputs)
            else:
                for child in model.children[other, : model.child_counts[other]]:
                    saved[child] = np.inf
    if not np.random.random() < math.exp(min(change, 0.0)):
        for other in order:
            if abs(saved[other]) < np.inf:
                values[other, row] = saved[other]


@helper
def _scratch(model: StructuralModel) -> np.ndarray:
    width = 3
    for count in model.levels:
        width = max(width, count)
    return np.empty((2, width), np.float64)
