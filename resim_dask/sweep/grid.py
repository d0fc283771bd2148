"""The axes of a cube, and how they grow to hold a job."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

import numpy as np

from resim_dask.cube_terms import CELL, DONE, FAILED, MISSING
from resim_dask.errors import InputError
from resim_dask.sweep.protocol import Layout, Scenario, Variable

# The store's subgroup for what is no part of the cube: the history, checksums, failures' reasons.
RECORD = "sweep"
MAX_CELLS = 50_000_000
ANOTHER_STORE = "Undo the change, or give this job another store."
_BOOKKEEPING = {
    "status": Variable(CELL, "int8", "whether the cell holds a finished result"),
    "iterations_done": Variable(CELL, "int32", "the number of valid entries along iteration"),
}


def scenario_label(scenario: Scenario) -> str:
    return ", ".join(f"{key}={value}" for key, value in scenario.items() if value is not None)


def attributes(name: str, variable: Variable) -> dict[str, Any]:
    flags = {"flag_values": [MISSING, DONE, FAILED], "flag_meanings": "missing done failed"}
    return {"long_name": variable.meaning} | (flags if name == "status" else {})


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
    defaults: Scenario = field(default_factory=dict)

    @classmethod
    def of(cls, layout: Layout) -> Self:
        labels = {dim: list(names) for dim, names in layout.labels.items()}
        return cls([], [], 0, 0, dict(layout.variables), labels).holding(layout)

    @classmethod
    def from_json(cls, raw: dict[str, Any]) -> Self:
        variables = {
            name: Variable(tuple(spec["dims"]), spec["dtype"], spec["meaning"])
            for name, spec in raw["variables"].items()
        }
        return replace(cls(**raw), variables=variables)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @property
    def arrays(self) -> dict[str, Variable]:
        """The cube's data variables: the study's, and those that every cube has."""
        return self.variables | _BOOKKEEPING

    @property
    def shape(self) -> tuple[int, int, int]:
        return len(self.scenarios), len(self.methods), self.replicates

    def sizes(self, dims: Iterable[str]) -> tuple[int, ...]:
        size = dict(zip(CELL, self.shape, strict=True), iteration=self.iterations)
        return tuple(size[dim] if dim in size else len(self.labels[dim]) for dim in dims)

    def holding(self, layout: Layout) -> Self:
        """The smallest grid that holds both this one and the layout."""
        defaults = {**self.defaults, **layout.defaults}
        scenarios: dict[frozenset[Any], Scenario] = {}
        for scenario in (*self.scenarios, *layout.scenarios):
            whole = _completed(scenario, defaults)
            scenarios.setdefault(_key(whole), whole)
        self._check_fits(layout, defaults)
        grown = replace(
            self,
            defaults=defaults,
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
        scenarios = {position[_key(_completed(each, self.defaults))] for each in layout.scenarios}
        return sorted(scenarios), [self.methods.index(method) for method in layout.methods]

    def coordinates(self) -> dict[str, tuple[str, np.ndarray]]:
        """Each coordinate's dimension and values."""
        along = {
            "scenario": [
                scenario_label({k: v for k, v in each.items() if self.defaults.get(k) != v})
                for each in self.scenarios
            ],
            "estimator": self.methods,
            **self.labels,
        }
        found = {dim: (dim, np.array(names, dtype=object)) for dim, names in along.items()}
        found["replicate"] = "replicate", np.arange(self.replicates)
        if any("iteration" in variable.dims for variable in self.variables.values()):
            found["iteration"] = "iteration", np.arange(self.iterations)
        for key in self.scenarios[0]:
            found[key] = "scenario", _coordinate([scenario[key] for scenario in self.scenarios])
        return found

    def _check_fits(self, layout: Layout, defaults: Scenario) -> None:
        stored = (self.scenarios or layout.scenarios)[0]
        if keys := (set(stored) ^ set(layout.scenarios[0])) - set(defaults):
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


def _coordinate(settings: list[Any]) -> np.ndarray:
    """A setting that does not apply is NaN among numbers, and empty among words."""
    kinds = set(map(type, settings)) - {type(None)}
    blank = np.nan if kinds and str not in kinds else ""
    values = np.array([blank if each is None else each for each in settings])
    return values.astype(object) if values.dtype.kind == "U" else values


def _completed(scenario: Scenario, defaults: Scenario) -> Scenario:
    return {**scenario, **{key: value for key, value in defaults.items() if key not in scenario}}


def _key(scenario: Scenario) -> frozenset[tuple[str, Any]]:
    return frozenset(scenario.items())
