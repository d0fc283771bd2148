"""Where a scenario's data come from: a random family, a network file or a user's generator."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    SerializeAsAny,
    field_validator,
    model_validator,
)

from resim_dask.data.build import MAX_VARIABLES, check_size
from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError, look_up
from resim_dask.learners.base import LearnerSettings, Problem
from resim_dask.plugins.calls import call, check_options
from resim_dask.plugins.functions import fingerprint, load
from resim_dask.seeds import stream
from resim_dask.settings import Settings
from resim_dask.sources.families import FAMILIES, draw_family, likely_columns
from resim_dask.sources.generators import as_world
from resim_dask.sources.messy import RECIPES
from resim_dask.sources.networks import Network, read_network
from resim_dask.studies.roster import (
    problem_for,
    source_of,
)
from resim_dask.sweep.protocol import Scenario

# A generator's options become coordinates, beside these names of a cube and of its summary.
_TAKEN = frozenset(
    """scenario estimator replicate iteration measure count status iterations_done score seconds
    cyclic learned truth cause effect error actual estimate low high counts invalid repaired warned
    invalid_iterations value cells n mean sd ci_low ci_high rmse coverage baseline rng x size
    facet""".split()  # noqa: SIM905
)


class Simulation(Settings):
    learner: LearnerSettings | None = None


class FromFamily(Simulation):
    family: str
    samples: int = Field(ge=5, strict=True)
    variables: int = Field(ge=2, le=MAX_VARIABLES, strict=True)
    edges: int = Field(ge=0, strict=True)
    hidden: int = Field(default=0, ge=0, le=MAX_VARIABLES, strict=True)
    graph: Literal["uniform", "scale-free"] = "uniform"

    @field_validator("family")
    @classmethod
    def _known(cls, family: str) -> str:
        look_up(FAMILIES | RECIPES, family, "family")
        return family

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_size(self.samples, self.variables, advise=False)
        if self.edges > (pairs := math.comb(self.variables, 2)):
            raise ValueError(
                f"edges is {self.edges}, but {self.variables} variables have only {pairs} pairs"
            )
        if self.family in RECIPES and self.graph != "uniform":
            raise ValueError(f"{self.family} draws the shape of its own graph; leave out `graph`")
        return self


class FromNetwork(Simulation):
    network: str
    samples: int = Field(ge=5, strict=True)


class FromGenerator(Simulation):
    model_config = ConfigDict(extra="allow")
    generator: str
    samples: int = Field(ge=5, strict=True)

    @model_validator(mode="after")
    def _possible(self) -> Self:
        check_size(self.samples, 2, advise=False)
        for key, value in (self.model_extra or {}).items():
            if key in _TAKEN or not key.isidentifier() or key.startswith("_"):
                raise ValueError(f"{key} cannot name a coordinate of the cube; rename this option")
            if not isinstance(value, str | int | float) or value != value:
                raise ValueError(f"{key} must be a number or a word, or a list of them")
        return self


def _by_source(raw: Any) -> Simulation:
    models = {"family": FromFamily, "network": FromNetwork, "generator": FromGenerator}
    if len(named := [key for key in models if key in raw]) != 1:
        raise ValueError("give one of `family`, `network` and `generator`")
    return models[named[0]].model_validate(raw)  # type: ignore[attr-defined]


Source = Annotated[SerializeAsAny[Simulation], BeforeValidator(_by_source)]


class Drawn(NamedTuple):
    arrows: np.ndarray
    confounded: np.ndarray
    data: Dataset
    # Each column's position in its network or generator.
    places: np.ndarray


class Sources:
    """A job's networks and generators, which travel to the workers inside its study."""

    def __init__(
        self, simulations: Sequence[Simulation], seed: int, folder: Path, given: Mapping[str, Any]
    ) -> None:
        self.seed = seed
        self.networks: dict[str, Network] = {}
        self.generators: dict[str, Any] = {}
        # One for each simulation.
        self.scenarios = [self._scenario(each, folder, given) for each in simulations]
        # The first table of each generator, so that a faulty one stops the job at once.
        self._tried = {
            name: self.draw(
                next(s for s in self.scenarios if s.get("generator") == name), 0
            ).data.columns
            for name in self.generators
        }

    def _scenario(self, simulation: Simulation, folder: Path, given: Mapping[str, Any]) -> Scenario:
        settings = simulation.model_dump(exclude={"learner"})
        if isinstance(simulation, FromNetwork):
            if (name := simulation.network) not in self.networks:
                self.networks[name] = read_network(folder / Path(name).expanduser())
            dag = self.networks[name].dag
            check_size(simulation.samples, len(dag), advise=False)
            return settings | {"variables": len(dag), "edges": int(dag.sum()), "graph": None}
        if isinstance(simulation, FromGenerator):
            if (name := simulation.generator) not in self.generators:
                self.generators[name] = given.get(name) or load(name, "generator", folder)
            check_options(
                self.generators[name], f"the generator {name}", simulation.model_extra or {}, 2
            )
            return settings | {"graph": settings.get("graph")}
        return {
            key: value for key, value in settings.items() if (key, value) != ("graph", "uniform")
        }

    def defaults(self) -> Scenario:
        """None for each setting that only some kinds of source have."""
        keys = dict.fromkeys(key for scenario in self.scenarios for key in scenario)
        shape = {"graph": "uniform"} if "graph" in keys else {}
        if not (self.networks or self.generators):
            return shape
        some = dict.fromkeys([*keys, "family", "variables", "edges", "hidden"])
        return {key: None for key in some if key != "samples"} | shape

    def identity(self) -> dict[str, Any]:
        own = {name: network.fingerprint() for name, network in self.networks.items()}
        own |= {name: fingerprint(function) for name, function in self.generators.items()}
        return {source_of(name): digest for name, digest in own.items()}

    def governed(self, scenarios: Sequence[Scenario]) -> dict[str, list[Scenario]]:
        return {
            source_of(name): [each for each in scenarios if each.get(key) == name]
            for key, names in (("network", self.networks), ("generator", self.generators))
            for name in names
        }

    def problem(self, scenario: Scenario) -> Problem:
        """What is known of a scenario's tables before they are drawn."""
        recipe = recipe_of(scenario)
        if "generator" in recipe:
            columns = self._tried[recipe["generator"]]
        elif "network" in recipe:
            columns = self.networks[recipe["network"]].columns
        else:
            columns = likely_columns(recipe["family"], recipe["variables"])
        return problem_for(columns, recipe["samples"])

    def has_kinds_or_gaps(self) -> bool:
        plain = {
            None,
            *(name for name, (how, gaps) in FAMILIES.items() if callable(how) and not gaps),
        }
        known = [*self._tried.values(), *(each.columns for each in self.networks.values())]
        return any(scenario.get("family") not in plain for scenario in self.scenarios) or any(
            column.levels for columns in known for column in columns
        )

    def draw(self, scenario: Scenario, replicate: int) -> Drawn:
        recipe = recipe_of(scenario)
        rng, samples = stream(self.seed, "data", recipe, replicate), recipe["samples"]
        if "family" in recipe:
            return Drawn(*draw_family(**recipe, rng=rng), np.arange(recipe["variables"]))
        if "network" in recipe:
            arrows, confounded, data = self.networks[recipe["network"]].draw(samples, rng)
        else:
            name = recipe["generator"]
            options = {k: v for k, v in recipe.items() if k not in ("generator", "samples")}
            seed = int(rng.integers(2**32))
            returned = call(
                self.generators[name], f"the generator {name}", seed, samples, rng, **options
            )
            try:
                arrows, confounded, data = as_world(returned, samples)
            except InputError as error:
                raise InputError(
                    f"what the generator {name} returned is unusable: {error}"
                ) from None
        # People list causes first, which would help a learner that breaks ties by position.
        places = rng.permutation(len(arrows))
        assert data.rows is not None
        columns, pairs = tuple(data.columns[at] for at in places), np.ix_(places, places)
        shuffled = Dataset(columns, samples, np.ascontiguousarray(data.rows[:, places]))
        return Drawn(arrows[pairs], confounded[pairs], shuffled, places)


def recipe_of(scenario: Scenario) -> dict[str, Any]:
    """The labels of the data's stream. No learner or method enters, so all see the same data."""
    unsaid = [("graph", "uniform")] * (scenario.get("family") is not None)
    return {
        key: value
        for key, value in scenario.items()
        if key != "learner" and value is not None and (key, value) not in unsaid
    }


def standardised(data: Dataset) -> Dataset:
    """Each continuous column with mean 0 and variance 1, which then hint at no causal order."""
    assert data.rows is not None
    rows, continuous = data.rows.copy(), data.level_counts == 0
    own = rows[:, continuous]
    spread = np.nanstd(own, axis=0)
    rows[:, continuous] = (own - np.nanmean(own, axis=0)) / np.where(spread > 0, spread, 1)
    return Dataset(data.columns, data.size, rows, groups=data.groups)
