"""From a table as it was given to a selection, with the guards that real data need."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from resim_dask.data.advice import row_number_notes
from resim_dask.data.dataset import Dataset
from resim_dask.data.table import Table
from resim_dask.errors import InputError
from resim_dask.selection.dependent_rows import independent
from resim_dask.selection.forward import shows_effect
from resim_dask.selection.odd_rows import without_odd_rows
from resim_dask.selection.problem import Problem, from_covariance
from resim_dask.selection.regression import Label, Regression, regression_of
from resim_dask.selection.result import Method, Progress, Selection, unwatched
from resim_dask.wording import listed

# The excess kurtosis of a chance correlation, from which its tail is not the normal one.
_HEAVY = 0.05


class Answer(NamedTuple):
    selection: Selection
    data: Dataset
    # The predictors, as the selection numbers them; its coefficients' names; and their predictors.
    names: list[str]
    terms: list[str]
    owners: np.ndarray
    # The target's classes, if it has any.
    labels: tuple[Label, ...]
    rows: int
    notes: tuple[str, ...]


def answer(
    table: Table,
    target: str,
    method: Method,
    rng: np.random.Generator,
    progress: Progress = unwatched,
) -> Answer:
    data, notes, left_out = table.checked(target)
    if target == table.choices.group:
        raise InputError(f"--group names the target {target!r}; choose another column")
    if target not in data.names:
        refusal = f"the target {target!r} cannot serve as numbers or classes; choose another."
        raise InputError(" ".join([refusal, *(note for note in notes if repr(target) in note)]))
    if len(data.names) < 2:
        raise InputError(" ".join([f"no predictor of {target!r} is left.", *notes]))
    if table.covariance:
        names = [name for name in data.names if name != target]
        order = [data.names.index(name) for name in [*names, target]]
        matrix = table.covariance.matrix[np.ix_(order, order)]
        selection = method.select(from_covariance(matrix, data.size, names, target), rng, progress)
        owners = np.arange(len(names))
        return Answer(selection, data, names, names, owners, (), data.size, notes + selection.notes)
    declared = target in table.choices.declared([*data.names, *left_out])
    given = without_odd_rows(regression_of(data, target, declared))
    used, faithful = independent(given)
    selection = method.select(problem := used.problem(), rng, progress)
    if selection.support.any() and (robust := _on_ranks(used, method, rng)):
        selection, faithful = robust, False
    if not faithful:
        selection = _refitted(selection, given)
    whole = np.flatnonzero((given.x[:8] % 1 == 0).all(axis=0) & (given.x[0] != given.x[1]))
    notes += row_number_notes([given.terms[j] for j in whole], given.x[:, whole])
    notes += used.notes
    notes += _redundancy_notes(problem, given.names) + selection.notes
    return Answer(
        selection, data, given.names, given.terms, given.owners, given.labels, len(given.y), notes
    )


def _on_ranks(table: Regression, method: Method, rng: np.random.Generator) -> Selection | None:
    """The method's verdict on ranks, if that is to select nothing and the tails are so long that
    a few extremes could have met by chance."""
    size, outcomes = len(table.y), table.outcomes()
    if (target := _kurtosis(outcomes).max()) < 3 * np.sqrt(24 / size):
        return None
    if target * _kurtosis(table.x).max() < _HEAVY * size:
        return None
    from resim_dask.posterior.basis import normal_scores

    y = table.y if table.labels else normal_scores(outcomes)[:, 0]
    ranked = replace(table, x=normal_scores(table.x), y=y)
    try:
        problem = ranked.problem()
    except InputError:
        # A predictor has the target's very ranks.
        return None
    if shows_effect(problem):
        return None
    if (selection := method.select(problem, rng)).support.any():
        return None
    note = "The evidence for any effect rests on a few extreme values, so this result is on ranks."
    return replace(selection, notes=(*selection.notes, note))


def _kurtosis(values: np.ndarray) -> np.ndarray:
    centred = values - values.mean(axis=0)
    squares = (centred / (centred.std(axis=0) + 1e-300)) ** 2
    return np.asarray((squares * squares).mean(axis=0) - 3)


def _refitted(selection: Selection, table: Regression) -> Selection:
    """With the most likely coefficients on the table's own values."""
    problem = table.problem()
    chosen = np.flatnonzero(selection.support[problem.seats])
    coefficients, intercept = problem.in_table_units(problem.refit(chosen))
    return replace(selection, coefficients=coefficients, intercept=intercept)


def _redundancy_notes(problem: Problem, names: list[str]) -> tuple[str, ...]:
    constant = sorted(set(range(len(names))) - {*problem.seats.tolist(), *problem.copies})
    pairs = (f"{names[copy]!r} (of {names[first]!r})" for copy, first in problem.copies.items())
    notes = {
        f"Left out {listed(names[j] for j in constant)}: constant in the rows used.": constant,
        f"Left out copies, up to units: {listed(pairs, str)}. Each original stands for its "
        "copies too.": problem.copies,
    }
    return tuple(note for note, applies in notes.items() if applies)
