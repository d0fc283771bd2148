"""What every learner takes and gives."""

import math
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from resim_dask.data.dataset import Column
from resim_dask.graphs.constraints import Constraints
from resim_dask.settings import Named

DEFAULT_PENALTY = 2.0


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

    # From the rows (size × variables) if `reads_rows`, else from the correlation matrix,
    # to a C-ordered boolean matrix: [i, j] for i → j, both ways for an undirected edge.
    search: Callable[[np.ndarray], np.ndarray]
    reads_rows: bool
    # As really used: defaults filled in.
    settings: LearnerSettings
    problem: Problem

    @property
    def compiled(self) -> bool:
        """Whether it is one of our kernels, which release the interpreter's lock."""
        return not self.reads_rows
