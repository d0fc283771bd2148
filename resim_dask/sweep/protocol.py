"""What the sweep needs from a study."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

# None stands for a setting that does not apply.
Scenario = Mapping[str, str | int | float | None]
Values = dict[str, np.ndarray]
# With a name after it, a field of the identity that is 1 for cells that were stored without it.
LEARNER_VERSION = "numerics version of learner"


@dataclass(frozen=True)
class Variable:
    """One array of the cube.

    `dims` is scenario, estimator (unless the methods share the value), replicate, then iteration
    (if it has one), then any of the study's labelled dimensions.
    """

    dims: tuple[str, ...]
    dtype: str
    meaning: str


@dataclass(frozen=True)
class Layout:
    """The cells that a job asks for, and what each holds."""

    # Every scenario has the same keys; each key becomes a coordinate along `scenario`.
    scenarios: Sequence[Scenario]
    # Each method's label, with the iterations that its cells need (0 if it does not iterate).
    methods: Mapping[str, int]
    replicates: int
    variables: Mapping[str, Variable]
    # The labels of further dimensions, such as {"measure": ("AR", "AP", "OR", "OP")}.
    labels: Mapping[str, Sequence[str]]
    # Methods whose iterations ignore the values of earlier ones. The sweep may spread such a cell
    # over idle workers, giving each an `earlier` of zeros, and then asks for the whole cell with
    # every iteration in `earlier`.
    divisible: Collection[str] = ()
    # Each method's numerics version, if not 1. A store holds cells of one version for each.
    numerics: Mapping[str, int] = field(default_factory=dict)
    # The names of the study's methods that set a data set up, if that can be done apart from the
    # cells. Each takes the scenario, the replicate and the last one's result. `compute` may then be
    # given the final result as a fourth argument, whose `shared` has the values without a method.
    steps: Sequence[str] = ()
    # Whether a scenario runs code other than our kernels, which may hang or crash.
    isolated: Callable[[Scenario], bool] = field(default=lambda _: False)
    # Settings that older stores lack. A scenario without one has the value given here, and a
    # scenario's label names it only at another value. These values may never change.
    defaults: Scenario = field(default_factory=dict)
    # For each field of the identity that only some cells depend on: their scenarios, or methods.
    governed_scenarios: Mapping[str, Sequence[Scenario]] = field(default_factory=dict)
    governed_methods: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @property
    def runs_kernels_in_workers(self) -> bool:
        """If not, every cell runs in a child process, and local workers can be mere threads."""
        return not all(map(self.isolated, self.scenarios))


@dataclass(frozen=True)
class Request:
    """One cell to compute, or to extend from `earlier` to more iterations."""

    method: str
    iterations: int
    # The stored cell's variables along `iteration`, cut to the iterations that are finished, which
    # may be all of them.
    earlier: Values | None = None


class Study(Protocol):
    """A validated job. It is sent to the workers by value, with any input data inside it.

    It may also have `notes`, lines about its inputs that a run prints first.
    """

    @property
    def kind(self) -> str:
        """The job's `study` key."""

    def layout(self) -> Layout: ...

    def job(self) -> dict[str, Any]:
        """The job with its defaults filled in, as JSON, for the cube's provenance."""

    def identity(self) -> dict[str, Any]:
        """Whatever would alter stored values, as JSON, keyed by the field to name in a refusal.

        A key that both the store and the job have must have the same value in both, once a cell
        that it governs is stored. Other keys may come and go, so that each plug-in can have one.
        """

    def warm_up(self) -> None:
        """Compile the kernels that the cells need, by a tiny computation.

        Each computing process calls it, with no time limit, so it must not run a user's function.
        """

    def compute(
        self, scenario: Scenario, replicate: int, requests: Sequence[Request]
    ) -> Iterator[Values]:
        """Yield each requested cell in turn: every variable, without its three leading dims.

        The methods of one replicate come together, since they share a data set. A cell's values
        depend only on its labels, its iterations and the identity.
        """
