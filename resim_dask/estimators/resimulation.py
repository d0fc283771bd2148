"""Full and hybrid resimulation (Kummerfeld and Cooper): redraw variables, relearn, compare."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from resim_dask.errors import InputError
from resim_dask.estimators.base import Case, Estimator, Trials, is_invalid
from resim_dask.estimators.draws import GaussianDrawer
from resim_dask.estimators.small_tables import rules_if_small, small_outcomes
from resim_dask.estimators.tally import Outcome, tally
from resim_dask.graphs.marks import is_pag

_PAIRS_PER_BATCH = 1 << 22


class Resimulation(Estimator):
    # Whether each iteration starts from the last one's data, and draws with structural variance.
    chained: ClassVar[bool] = False

    def redrawn(self, variables: int) -> int:
        raise NotImplementedError

    def scores_all_pairs(self, variables: int) -> bool:
        return self.redrawn(variables) == variables

    def check(self, variables: int) -> None:
        if self.redrawn(variables) > variables:
            raise InputError(f"{self.label}: size is more than the {variables} variables")

    def check_case(self, case: Case) -> None:
        if is_pag(case.graph):
            from resim_dask.estimators.pag_draws import check_pag

            check_pag(case, self.label, self.chained)

    def run(
        self,
        case: Case,
        seed: np.random.SeedSequence,
        iterations: range,
        progress: Callable[[int], None] | None = None,
    ) -> Trials:
        self.check(len(case.graph))
        self.check_case(case)
        first = 0 if self.chained else iterations.start
        seeds = seed.generate_state(iterations.stop)[first:].tolist()
        outcomes = self._outcomes(case, seeds)
        outcomes = _announced(outcomes, progress) if progress else outcomes
        outcomes = islice(outcomes, iterations.start - first, None)
        total: list[Trials] = []
        while batch := list(islice(outcomes, _PAIRS_PER_BATCH // case.graph.size + 1)):
            total = [Trials.join([*total, tally(batch)]) if total else tally(batch)]
        return total[0]

    def _outcomes(self, case: Case, seeds: list[int]) -> Iterator[Outcome]:
        data, graph, learner = case
        count, chained = self.redrawn(len(graph)), self.chained
        if is_pag(graph):
            from resim_dask.estimators.pag_draws import pag_outcomes

            yield from pag_outcomes(case, count, seeds)
            return
        if data.is_continuous and data.observed is None:
            if rules := rules_if_small(case):
                yield from small_outcomes(case, rules, count, chained, seeds)
                return
            draw = GaussianDrawer(data, needs_rows=not learner.compiled).draw
        else:
            from resim_dask.estimators.table_draws import TableDrawer

            draw = TableDrawer(data, graph).draw
        for seed in seeds:
            dag, redrawn, drawn = draw(graph, count, seed, chained)
            relearned = learner.search(drawn)
            invalid = not learner.compiled and is_invalid(relearned)
            if chained and not (invalid or is_pag(relearned)):
                graph = relearned
            yield dag, redrawn, relearned, invalid


class Fsim(Resimulation):
    name: Literal["fsim"] = "fsim"

    def redrawn(self, variables: int) -> int:
        return variables


class Hsim(Resimulation):
    name: Literal["hsim"] = "hsim"
    size: Annotated[int, Field(ge=1, strict=True)] | Literal["all"] = 1

    def redrawn(self, variables: int) -> int:
        return variables if self.size == "all" else self.size


class ChainedHsim(Resimulation):
    """Hsim as the authors' code runs it. It exists to reproduce their published figures."""

    name: Literal["hsim-chained"] = "hsim-chained"
    chained: ClassVar[bool] = True
    splits: ClassVar[bool] = False

    def redrawn(self, variables: int) -> int:
        return 1


def _announced(outcomes: Iterator[Outcome], progress: Callable[[int], None]) -> Iterator[Outcome]:
    for outcome in outcomes:
        progress(1)
        yield outcome
