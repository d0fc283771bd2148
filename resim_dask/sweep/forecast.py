"""How long the missing cells will take, from timing a few short ones that are thrown away."""

import time
from typing import NamedTuple

import dask
import numpy as np

from resim_dask.sweep.batch import Batch
from resim_dask.sweep.cells import Subject
from resim_dask.sweep.cluster.host import forget
from resim_dask.sweep.cluster.shipment import Shipment
from resim_dask.sweep.graph import Cells
from resim_dask.sweep.store.plan import Plan

_BUDGET_SECONDS = 8.0
_TRIAL_SECONDS = 0.25
# About what it takes to send, store and summarise one. benchmarks/bench_study.py checks these.
_SCENARIO_SECONDS, _CELL_SECONDS = 4e-3, 5e-5


class Forecast(NamedTuple):
    # On one core of this machine; None if no trial finished.
    seconds: float | None
    # Why trial cells failed.
    problems: list[str]


def run_seconds(plan: Plan, computing: float, workers: int) -> float:
    """With very many cheap cells, the driver's own work counts too."""
    scenarios = int(np.count_nonzero(plan.todo.any(axis=(1, 2))))
    return computing / workers + scenarios * _SCENARIO_SECONDS + plan.missing * _CELL_SECONDS


def forecast(plan: Plan) -> Forecast:
    cells = plan.todo.sum(axis=2)
    # Scenario × method: a cell takes `fixed` seconds, and `each` for every iteration.
    fixed, each = np.full(cells.shape, np.nan), np.full(cells.shape, np.nan)
    problems: list[str] = []
    shipment = Shipment(Subject(plan.study, plan.grid), _BUDGET_SECONDS)
    try:
        plan.study.warm_up()
        deadline = time.monotonic() + _BUDGET_SECONDS
        # In a mixed order, since the budget may not reach them all.
        for scenario in np.random.default_rng(0).permutation(np.flatnonzero(cells.any(axis=1))):
            if time.monotonic() > deadline:
                break
            methods = np.flatnonzero(cells[scenario])
            asked = plan.iterations[methods]
            few = np.minimum(asked, 1)
            first = _trial(shipment, plan, scenario, methods, few, problems)
            fixed[scenario, methods], each[scenario, methods] = first, 0
            if (again := (asked > 1) & ~np.isnan(first)).any():
                methods, first = methods[again], first[again]
                more = np.minimum(np.maximum(_TRIAL_SECONDS // first, 3), asked[again]).astype(int)
                second = _trial(shipment, plan, scenario, methods, more, problems)
                # First calls are slow, so the slope is kept above half the average.
                slope = np.fmax((second - first) / (more - 1), second / more / 2)
                each[scenario, methods] = np.where(np.isnan(second), first, slope)
                fixed[scenario, methods] = np.fmax(second - slope * more, 0)
    finally:
        forget(shipment.token)
    problems = list(dict.fromkeys(problems))
    if np.isnan(fixed).all():
        return Forecast(None, problems)
    work = np.array([plan.work(scenario).sum(axis=1) for scenario in range(len(cells))])
    return Forecast(float((_filled(fixed) * cells + _filled(each) * work).sum()), problems)


def _trial(
    shipment: Shipment,
    plan: Plan,
    scenario: int,
    methods: np.ndarray,
    iterations: np.ndarray,
    problems: list[str],
) -> np.ndarray:
    """Each method's seconds, or NaN."""
    zeros, seconds = np.zeros_like(methods), np.full(len(methods), np.nan)
    settings = plan.grid.scenarios[scenario]
    batch = Batch(scenario, settings, plan.grid.methods, methods, zeros, zeros, iterations)
    graph, (key,) = Cells(batch, plan.layout).tasks(shipment)
    outcome = dask.get(graph | shipment.nodes, key)
    seconds[outcome.done] = outcome.seconds
    problems += outcome.failures.values()
    return seconds


def _filled(seconds: np.ndarray) -> np.ndarray:
    """An untimed scenario costs what its method cost in the others."""
    known = np.ma.masked_invalid(seconds)
    return np.where(np.isnan(seconds), known.mean(axis=0).filled(known.mean()), seconds)
