"""What every learner takes and gives."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from resim_dask.data.dataset import Column, Dataset, Kind
from resim_dask.graphs.constraints import Constraints
from resim_dask.settings import Named

DEFAULT_PENALTY = 2.0
ALL_KINDS: frozenset[Kind] = frozenset(get_args(Kind))


class LearnerSettings(Named):
    """None means "not given": the learner's default applies, and a learner refuses an option
    that it would ignore. A user's function may have further options."""

    model_config = ConfigDict(extra="allow")
    name: str = "fges"
    penalty: float | None = Field(default=None, gt=0)
    max_degree: Annotated[int, Field(ge=1)] | Literal["log-n"] | None = None
    alpha: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, raw: Any) -> Any:
        if isinstance(raw, dict):
            # So that the order in which options are written does not change the label.
            return dict(sorted(raw.items(), key=lambda item: str(item[0])))
        return {"name": raw} if isinstance(raw, str) else raw

    @model_validator(mode="after")
    def _known_options(self) -> Self:
        for key, value in (self.model_extra or {}).items():
            if ":" not in self.name:
                raise ValueError(f"{key}: unknown key; {self.name} has no such option")
            if not isinstance(value, str | int | float | list | dict | None):
                raise ValueError(f"{key} must be a number or a word, not {value!r:.60}")
        return self

    def degree_cap(self, size: int) -> int | None:
        return math.ceil(math.log(size)) if self.max_degree == "log-n" else self.max_degree


class Problem(NamedTuple):
    """What stays the same across all the tables that one estimate searches."""

    columns: tuple[Column, ...]
    size: int
    constraints: Constraints

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)


class Learner(NamedTuple):
    """A learner set up for one problem. It can be sent to a worker."""

    # From a table to a C-ordered boolean matrix: [i, j] for i → j, both ways for an undirected
    # edge.
    search: Callable[[Dataset], np.ndarray]
    # As really used: defaults filled in.
    settings: LearnerSettings
    problem: Problem
    # Whether it is one of our kernels, which release the interpreter's lock, always give a CPDAG,
    # and need only the correlations of a continuous table.
    compiled: bool = False
    # The kinds of column that it takes, and whether they may have gaps.
    kinds: frozenset[Kind] = ALL_KINDS
    gaps: bool = True
    # Whether, though not compiled, it takes a covariance matrix.
    covariance: bool = False

    def suits_threads(self, data: Dataset) -> bool:
        """Gaps are filled largely in Python, where threads would wait on one another."""
        return self.compiled and data.observed is None
