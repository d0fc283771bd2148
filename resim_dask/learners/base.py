"""What every learner takes and gives."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple, get_args

import numpy as np
from pydantic import Field, model_validator

from resim_dask.data.dataset import Column, Dataset, Kind
from resim_dask.graphs.constraints import Constraints
from resim_dask.settings import Named

DEFAULT_PENALTY = 2.0
ALL_KINDS: frozenset[Kind] = frozenset(get_args(Kind))


class LearnerSettings(Named):
    """None means "not given": the learner's default applies, and a learner refuses an option
    that it would ignore."""

    name: str = "fges"
    penalty: float | None = Field(default=None, gt=0)
    max_degree: Annotated[int, Field(ge=1)] | Literal["log-n"] | None = None
    alpha: float | None = Field(default=None, gt=0, lt=1)

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, raw: Any) -> Any:
        return {"name": raw} if isinstance(raw, str) else raw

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
