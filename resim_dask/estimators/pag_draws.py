"""Resimulation from a PAG: each iteration's truth is a MAG that fits it."""

from collections.abc import Iterator

import numpy as np

from resim_dask.errors import InputError
from resim_dask.estimators.base import Case, is_invalid
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.hidden import ancestral, stand_in
from resim_dask.graphs.marks import marks_from
from resim_dask.models.ancestral import redraw_rows
from resim_dask.models.gaps import fill_gaps


def check_pag(case: Case, label: str, chained: bool) -> None:
    """Raise InputError if there is no model to draw from."""
    data = case.sample
    if chained:
        raise InputError(f"{label} takes no PAG; use fsim, hsim or posterior")
    if data.rows is None or not data.is_continuous or data.size <= len(data.names):
        raise InputError(
            f"{label} can draw from a PAG only if the table has continuous columns alone, and more "
            "rows than columns; use the method posterior"
        )


def pag_outcomes(
    case: Case, count: int, seeds: list[int]
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, bool]]:
    """The MAG, the `count` redrawn variables, the relearned graph, and whether that is invalid."""
    data = case.sample
    pdag, confounded = stand_in(case.graph, case.learner.problem.constraints)
    for seed in seeds:
        rng = np.random.default_rng(seed)
        dag, whole = extension(pdag, seed), fill_gaps(data, None, rng).rows
        assert dag is not None and whole is not None
        redrawn = rng.choice(len(dag), count, replace=False)
        rows = redraw_rows(dag, confounded, whole, redrawn, rng)
        if data.observed is not None:
            rows[~data.observed] = np.nan
        relearned = case.learner.search(data.with_rows(rows))
        yield marks_from(*ancestral(dag, confounded)), redrawn, relearned, is_invalid(relearned)
