"""Forward selection, tuned without pseudovariables as in Fast FSR (Boos, Stefanski and Wu 2009)."""

from collections.abc import Iterator
from itertools import takewhile

import numpy as np
from pydantic import Field
from scipy.special import fdtrc

from resim_dask.jit import kernel
from resim_dask.selection.block_steps import EXACT_FIT, block_steps
from resim_dask.selection.criterion import (
    LEVEL,
    best_model,
    f1_criterion,
    highest_rate,
    noise_selected,
)
from resim_dask.selection.design import Design, copy_gram_row
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.selection.result import (
    Method,
    Progress,
    Selection,
    conclude,
    nested_models,
    refuse_large_model,
    unwatched,
)
from resim_dask.selection.tableau import COLLINEAR, Tableau, enter, new_tableau

# With more predictors per row than this, each step gives noise a fresh chance: p-values stay small
# all the way to an exact fit, which the criterion would choose.
_WIDE = 0.8


class FastForward(Method):
    name: str = "fast-forward"
    # Fast FSR's target for the share of noise among the selected; None tunes for F1.
    false_selection_rate: float | None = Field(default=None, gt=0, lt=1)

    def select(
        self, problem: Problem, rng: np.random.Generator, progress: Progress = unwatched
    ) -> Selection:
        count = problem.predictors
        steps = list(takewhile(lambda step: step[1] <= highest_rate(count), _entries(problem)))
        order = np.array([variable for variable, _ in steps], np.int64)
        p_values = np.array([0.0, *(p_value for _, p_value in steps)])
        rate, size = np.maximum.accumulate(p_values), np.arange(len(p_values))
        # A step counts together with all later ones that its rate would let in.
        reach = (np.searchsorted(rate, rate, side="right") - 1) * (size > 0)
        # The chance that the best of the remaining predictors, were all noise, does as well.
        luck = 1 - (1 - p_values) ** (count - size + 1)
        noise = noise_selected(reach, rate, count)
        if count > _WIDE * problem.size:
            noise = np.maximum(noise, luck.cumsum()[reach])
        if self.false_selection_rate is None:
            criterion = f1_criterion(reach, noise)
            chosen = reach[best_model(criterion, reach)]
        else:
            criterion = noise / (1 + reach)
            # Past its peak the estimate falls only because the predictors run out.
            rising = size <= reach[criterion.argmax()]
            chosen = reach[rising & (criterion <= self.false_selection_rate)].max()
        if not steps or luck[1] > LEVEL:
            chosen = 0
        if chosen > MAX_SELECTED:
            refuse_large_model()
        p_values[0] = np.nan
        name = "criterion" if self.false_selection_rate is None else "false_selection_rate"
        path = {"p_value": p_values, "noise_rate": rate, name: criterion}
        coefficients = problem.refit(order[:chosen])
        return conclude(problem, path, nested_models(order, count), int(chosen), coefficients)


def shows_effect(problem: Problem) -> bool:
    """Whether forward selection would choose anything, which its first step settles."""
    _, p_value = next(_entries(problem), (0, 1.0))
    return 1 - (1 - p_value) ** problem.predictors <= LEVEL


def _entries(problem: Problem) -> Iterator[tuple[int, float]]:
    return _steps(problem) if problem.is_plain else block_steps(problem)


def _steps(problem: Problem) -> Iterator[tuple[int, float]]:
    """Each predictor that enters, with its F-to-enter p-value."""
    count, design = problem.predictors, problem.design
    capacity = min(count, problem.size - 2, MAX_SELECTED + 1)
    tableau = new_tableau(count, capacity)
    tableau.variance[:], tableau.covariance[:] = design.squares, design.target_products
    residual = 1.0
    for step in range(1, capacity + 1):
        variable, gain = _enter_best(tableau, design)
        if variable < 0:
            return
        residual, freedom = max(residual - gain, EXACT_FIT), problem.size - step - 1
        yield variable, float(fdtrc(1, freedom, gain * freedom / residual))
        if residual == EXACT_FIT:
            return


@kernel
def _enter_best(tableau: Tableau, design: Design) -> tuple[int, float]:
    """The predictor that lowers the residual sum of squares most, and by how much."""
    best, gain = -1, 0.0
    for j in range(len(tableau.marks)):
        variance, square = tableau.variance[j], tableau.covariance[j] ** 2
        if tableau.marks[j] == 0 and variance > COLLINEAR and square > gain * variance:
            best, gain = j, square / variance
    if best >= 0:
        copy_gram_row(design, best, tableau.entering)
        enter(tableau, best, 1.0)
    return best, gain
