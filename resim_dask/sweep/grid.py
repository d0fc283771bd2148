"""The axes of a cube, and how they grow to hold a job."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from resim_dask.errors import InputError
from resim_dask.sweep.protocol import Layout, Scenario, Variable

MISSING, DONE, FAILED = 0, 1, 2
CELL = ("scenario", "estimator", "replicate")
MAX_CELLS = 50_000_000
ANOTHER_STORE = "Undo the change, or give this job another store."


def scenario_label(scenario: Scenario) -> str:
    return ", ".join(f"{key}={value}" for key, value in scenario.items())


def renamed(dims: Iterable[str], old: str, new: str) -> tuple[str, ...]:
    """Format 1 calls the dimension `estimator` by the name `method`."""
    return tuple(new if dim == old else dim for dim in dims)


def fill_value(dtype: str) -> Any:
    return {"f": np.nan, "U": ""}.get(np.dtype(dtype).kind, 0)


@dataclass(frozen=True)
class Grid:
    """Labels keep their positions for good: growth only appends."""

    scenarios: list[Scenario]
    methods: list[str]
    replicates: int
    iterations: int
    variables: dict[str, Variable]
    labels: dict[str, list[str]]

    @classmethod
    def of(cls, layout: Layout) -> Self:
        labels = {dim: list(names) for dim, names in layout.labels.items()}
        return cls([], [], 0, 0, dict(layout.variables), labels).holding(layout)

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Self:
        variables = {
            name: Variable(
                renamed(spec["dims"], "method", "estimator"), spec["dtype"], spec["meaning"]
            )
            for name, spec in raw["variables"].items()
        }
        return replace(cls(**raw), variables=variables)

    def to_json(self) -> dict[str, Any]:
        raw = asdict(self)
        for spec in raw["variables"].values():
            spec["dims"] = renamed(spec["dims"], "estimator", "method")
        return raw

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.scenarios), len(self.methods), self.replicates

    def sizes(self, dims: Iterable[str]) -> tuple[int, ...]:
        size = dict(zip(CELL, self.shape, strict=True), iteration=self.iterations)
        return tuple(size[dim] if dim in size else len(self.labels[dim]) for dim in dims)

    def holding(self, layout: Layout) -> Self:
        """The smallest grid that holds both this one and the layout."""
        self._check_fits(layout)
        scenarios = {_key(scenario): scenario for scenario in self.scenarios}
        for scenario in layout.scenarios:
            scenarios.setdefault(_key(scenario), dict(scenario))
        grown = replace(
            self,
            scenarios=list(scenarios.values()),
            methods=list(dict.fromkeys([*self.methods, *layout.methods])),
            replicates=max(self.replicates, layout.replicates),
            iterations=max(self.iterations, *layout.methods.values()),
        )
        if np.prod(grown.shape) > MAX_CELLS:
            raise InputError(
                "{:,} scenarios × {:,} methods × {:,} replicates".format(*grown.shape)
                + f" is past the limit of {MAX_CELLS:,} cells in a store; split the job"
            )
        return grown

    def positions(self, layout: Layout) -> tuple[list[int], list[int]]:
        """Where the layout's scenarios and methods lie."""
        position = {_key(scenario): index for index, scenario in enumerate(self.scenarios)}
        scenarios = sorted({position[_key(scenario)] for scenario in layout.scenarios})
        return scenarios, [self.methods.index(method) for method in layout.methods]

    def coordinates(self) -> dict[str, tuple[str, np.ndarray]]:
        """Each coordinate's dimension and values."""
        along = {
            "scenario": [scenario_label(scenario) for scenario in self.scenarios],
            "estimator": self.methods,
            **self.labels,
        }
        found = {dim: (dim, np.array(names, dtype=object)) for dim, names in along.items()}
        found["replicate"] = "replicate", np.arange(self.replicates)
        if any("iteration" in variable.dims for variable in self.variables.values()):
            found["iteration"] = "iteration", np.arange(self.iterations)
        for key in self.scenarios[0]:
            values = np.array([scenario[key] for scenario in self.scenarios])
            found[key] = "scenario", values.astype(object) if values.dtype.kind == "U" else values
        return found

    def _check_fits(self, layout: Layout) -> None:
        if self.scenarios and (keys := set(self.scenarios[0]) ^ set(layout.scenarios[0])):
            raise InputError(
                f"scenarios: only one of the job and the store sets {', '.join(sorted(keys))}. "
                + ANOTHER_STORE
            )
        ours, theirs = (
            {name: (tuple(v.dims), np.dtype(v.dtype)) for name, v in side.variables.items()}
            | {dim: tuple(names) for dim, names in side.labels.items()}
            for side in (self, layout)
        )
        if changed := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
            raise InputError(
                f"the store and the job differ in what a cell holds ({', '.join(changed)}); "
                "give this job another store"
            )


def _key(scenario: Scenario) -> frozenset[tuple[str, Any]]:
    return frozenset(scenario.items())
