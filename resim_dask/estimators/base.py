"""What every estimator takes and gives."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.cpdag import extension
from resim_dask.graphs.marks import is_pag
from resim_dask.learners.base import Learner
from resim_dask.settings import Named


class Case(NamedTuple):
    """The question: how accurate is `graph`, which `learner` learned from `sample`?"""

    sample: Dataset
    # Boolean matrix with a DAG extension. The knowledge is in `learner.problem.constraints`.
    graph: np.ndarray
    learner: Learner


class Trials(NamedTuple):
    """Comparisons of a graph with a DAG that stands in for the truth."""

    # Trial × the six counts.
    counts: np.ndarray
    # [i, j]: the number of trials that scored the pair and, of those, the number whose other
    # graph (the relearned one, or the posterior's DAG) joined i and j, or had the arrow i → j.
    scored: np.ndarray
    adjacent: np.ndarray
    arrows: np.ndarray
    # For each trial, whether the relearned graph had a cycle or no DAG extension (it is scored as
    # it is); or 0 if nothing is relearned.
    invalid: np.ndarray | int = 0
    # Things that the user should know, such as chains that never agreed.
    notes: tuple[str, ...] = ()

    @property
    def invalid_count(self) -> int:
        return int(np.count_nonzero(self.invalid))

    @classmethod
    def join(cls, parts: "list[Trials]") -> "Trials":
        counts, scored, adjacent, arrows, invalid, notes = zip(*parts, strict=True)
        return cls(
            np.concatenate(counts),
            np.sum(scored, axis=0),
            np.sum(adjacent, axis=0),
            np.sum(arrows, axis=0),
            np.concatenate(invalid) if np.ndim(invalid[0]) else 0,
            tuple(dict.fromkeys(note for part in notes for note in part)),
        )


def is_invalid(relearned: np.ndarray) -> bool:
    return not is_pag(relearned) and extension(relearned) is None


class Estimator(Named):
    """A method with its options."""

    # Raise it, in the method's own class, with any change that alters what a study stores.
    numerics_version: ClassVar[int] = 1
    # Whether it makes one trial per iteration. If not, it ignores `iterations`.
    iterates: ClassVar[bool] = True
    # Whether `run` on parts of a range costs no more than on the whole.
    splits: ClassVar[bool] = True

    def scores_all_pairs(self, variables: int) -> bool:
        return True

    def check(self, variables: int) -> None:
        """Raise InputError if the method cannot run on so many variables."""

    def check_case(self, case: Case) -> None:
        """Raise InputError if the method cannot run on this table and graph."""

    def run(
        self,
        case: Case,
        seed: np.random.SeedSequence,
        iterations: range,
        progress: Callable[[int], None] | None = None,
    ) -> Trials:
        """An iteration's trial depends only on the case, the seed and its number."""
        raise NotImplementedError

    def interval(self, scores: np.ndarray) -> np.ndarray:
        """From trial × score, the ends (2 × score) of a 90% interval for the truth; NaN if none."""
        return np.full((2, scores.shape[1]), np.nan)
