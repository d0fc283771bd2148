"""The LASSO, with its penalty tuned for F1 by pseudovariables (Reyes and Wang)."""

from typing import Literal

import numpy as np
from pydantic import Field

from resim_dask.errors import InputError
from resim_dask.selection.appended import Appended
from resim_dask.selection.criterion import (
    LEVEL,
    best_model,
    f1_criterion,
    highest_rate,
    noise_selected,
)
from resim_dask.selection.design import WHOLE_GRAM
from resim_dask.selection.lasso import coefficients_of, penalties_for, shown, used_columns
from resim_dask.selection.problem import MAX_SELECTED, Problem
from resim_dask.selection.pseudovariables import Permuted, Residualised
from resim_dask.selection.result import (
    Method,
    Progress,
    Selection,
    conclude,
    refuse_large_model,
    unwatched,
)

# Down to 10⁻⁷ of the top: with many rows or little noise, noise enters far below the usual 10⁻³.
_PENALTIES = 232
# The square root of a Poisson count has a standard deviation of 1/2: this is five of them.
_MARGIN = 2.5
# Residualising a copy costs rows × predictors².
_RESIDUALISED = 1_000
_TIED = 1 - 1e-9
_BATCH_CELLS = 500_000


class PseudoLasso(Method):
    name: str = "pseudo-lasso"
    # Fewer than 19 could never show a first predictor to beat noise at the 5% level.
    permutations: int = Field(default=500, ge=19, le=100_000)
    pseudovariables: Literal["permuted", "residualised"] = "permuted"

    def check_shape(self, rows: int, predictors: int) -> None:
        if self.pseudovariables == "residualised" and predictors > min(rows - 2, _RESIDUALISED):
            raise InputError(
                f"residualised pseudovariables allow at most {_RESIDUALISED:,} predictors, and two "
                f"fewer than there are rows, not {predictors:,} with {rows:,} rows; use permuted "
                "ones"
            )

    def select(
        self, problem: Problem, rng: np.random.Generator, progress: Progress = unwatched
    ) -> Selection:
        self.check_shape(problem.size, len(problem.owners))
        count, noise = problem.predictors, self._noise(problem, rng)
        penalties = penalties_for(problem, _PENALTIES)
        # A path ends where its count is well past that of the highest rate considered.
        most = int((np.sqrt(highest_rate(count) * count) + _MARGIN / 2) ** 2)
        race, batch = _Race(count, len(penalties)), noise.draw(2, np.empty(0, np.int64))
        race.add(noise.counts(batch, penalties, most))
        real = noise.real_path(penalties[: race.plausible()])
        used = used_columns(real)
        models = problem.by_predictor(used)
        size, done, beaten = models.sum(axis=1), 0, 0
        while True:
            done += len(batch.orders)
            progress(done / self.permutations)
            race.drop_hopeless(size)
            # A permutation test of the first predictor; once it has failed, nothing is selected.
            beaten += (np.abs(batch.target_products).max(axis=1) >= penalties[0] * _TIED).sum()
            only_noise = (1 + beaten) / (1 + self.permutations) > LEVEL
            if only_noise or done == self.permutations:
                break
            likely = np.flatnonzero(used[race.depth - 1])
            room = _BATCH_CELLS // (max(noise.design.columns.shape) * (1 + len(likely)))
            batch = noise.draw(min(done, max(2, room), self.permutations - done), likely)
            race.add(noise.counts(batch, penalties[: race.depth], most))
        rate = race.rates()[: len(size)]
        rows = max(1, int(np.argmax(np.append(rate, 1) > highest_rate(count))))
        criterion = f1_criterion(size, noise_selected(size, rate, count))[:rows]
        finalists = min(rows, race.depth)
        chosen = 0 if only_noise else best_model(criterion[:finalists], size[:finalists])
        if size[chosen] > MAX_SELECTED:
            refuse_large_model()
        path = {
            "penalty": shown(problem, penalties[:rows]),
            "noise_rate": rate[:rows],
            "criterion": criterion,
            "permutations": race.copies[:rows],
        }
        coefficients = coefficients_of(problem, real[chosen])
        if len(problem.owners) > count:
            # The LASSO may have let in only some of a selected predictor's levels.
            coefficients = problem.refit(np.flatnonzero(models[chosen]))
        return conclude(problem, path, models[:rows], chosen, coefficients)

    def _noise(self, problem: Problem, rng: np.random.Generator) -> Permuted | Appended:
        residualised = self.pseudovariables == "residualised"
        if problem.classes is not None or len(problem.owners) > WHOLE_GRAM:
            return Appended(problem, rng, residualised)
        return (Residualised if residualised else Permuted)(problem, rng)


class _Race:
    """Counts of pseudovariables by penalty. Most of a path's cost lies in small penalties that
    the first few copies rule out, so later copies stop at `depth`, where none can win any more."""

    def __init__(self, predictors: int, depth: int) -> None:
        self.predictors, self.depth = predictors, depth
        self.totals, self.copies = np.zeros(depth), np.zeros(depth, np.int64)

    def add(self, counts: np.ndarray) -> None:
        self.totals[: self.depth] += counts.sum(axis=0)
        self.copies[: self.depth] += len(counts)

    def rates(self, margin: float = 0.0) -> np.ndarray:
        totals = np.maximum(np.sqrt(self.totals) + margin, 0) ** 2 if margin else self.totals
        return totals / self.copies / self.predictors

    def plausible(self) -> int:
        """How many penalties may have a rate low enough to be considered."""
        allowed = np.flatnonzero(self.rates(-_MARGIN / 2) <= highest_rate(self.predictors))
        return int(allowed.max(initial=0)) + 1

    def drop_hopeless(self, size: np.ndarray) -> None:
        self.depth = min(self.depth, len(size))
        size, highest = size[: self.depth], highest_rate(self.predictors)
        low, high = self.rates(-_MARGIN)[: self.depth], self.rates(_MARGIN)[: self.depth]
        best, worst = f1_criterion(
            size, noise_selected(size, np.array([low, high]), self.predictors)
        )
        hopeful = (best >= worst[high <= highest].max(initial=0)) & (low <= highest)
        # Of equally large models the first wins, since less noise enters at a higher penalty.
        hopeful[1:] &= size[1:] != size[:-1]
        self.depth = int(np.flatnonzero(hopeful).max(initial=0)) + 1
