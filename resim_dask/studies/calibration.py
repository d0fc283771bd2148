"""The study that `posterior` learns from: how does the truth differ from the ideal posterior?"""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.random import Generator
from pydantic import Field, field_validator

from resim_dask.data.dataset import Dataset
from resim_dask.errors import look_up
from resim_dask.graphs.accuracy import MEASURES, count_against, scores
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import topological_order
from resim_dask.realism import examine
from resim_dask.realism.calibration import OUTPUTS
from resim_dask.realism.examples import SLOTS, example
from resim_dask.realism.features import Features
from resim_dask.seeds import seed_sequence, stream
from resim_dask.settings import Settings
from resim_dask.sources.families import draw_from, random_dag
from resim_dask.sources.messy import RECIPES, World, draw_world
from resim_dask.sources.messy.noise import log_uniform
from resim_dask.sources.messy.shapes import shaped_dag, with_hidden_causes
from resim_dask.studies.job import Job, Scenarios
from resim_dask.sweep.protocol import Layout, Request, Scenario, Values, Variable

NUMERICS_VERSION = 2
# Fewer than for an estimate: more tables teach more than finer probabilities would.
_DRAWS = 120
_TEXTBOOK = ("linear",) * 3 + ("signed", "weak", "sine", "non-gaussian", "interaction", "mixed")


class Source(Settings):
    # A messy or tidy family; `textbook`, for some of the plain ones; `confounded`, for those
    # with hidden causes; or `noise`, for no edges.
    family: str
    # A family that is listed with several parts counts for more.
    part: int = Field(default=1, ge=1, strict=True)

    @field_validator("family")
    @classmethod
    def _known(cls, family: str) -> str:
        look_up(dict.fromkeys([*RECIPES, "textbook", "confounded", "noise"]), family, "family")
        return family


class CalibrationStudy(Job):
    scenarios: Scenarios[Source]

    def layout(self) -> Layout:
        cell, blank = ("scenario", "estimator", "replicate"), _small_example()
        pair = (*cell, "pair")
        variables = {
            "score": Variable((*cell, "measure"), "float64", "of the likelier-than-not arrows"),
            "features": Variable((*pair, "end", "feature"), "float32", "what is known of a pair"),
            "answers": Variable((*pair, "question"), "float32", "what is true of it"),
            "weights": Variable(pair, "float32", "how many of the table's pairs it stands for"),
            "table": Variable((*cell, "summary"), "float32", "what is known of the table"),
        }
        sizes = {"pair": SLOTS, "feature": blank.width, "summary": len(blank.table)}
        labels = {name: [str(at) for at in range(size)] for name, size in sizes.items()}
        return Layout(
            [scenario.model_dump() for scenario in dict.fromkeys(self.scenarios)],
            {"posterior-ideal": 0},
            self.replicates,
            variables,
            {**labels, "end": ["first", "second"], "question": OUTPUTS, "measure": MEASURES},
        )

    def identity(self) -> dict[str, Any]:
        return {"seed": self.seed, "numerics version": NUMERICS_VERSION}

    def warm_up(self) -> None:
        _small_example()

    def compute(
        self, scenario: Scenario, replicate: int, requests: Sequence[Request]
    ) -> Iterator[Values]:
        labels = (dict(scenario), replicate)
        rng = stream(self.seed, "data", *labels)
        world, knowledge = draw_example(str(scenario["family"]), rng)
        seed = seed_sequence(self.seed, "draws", *labels)
        _, ideal, features = examine(world.data, knowledge, seed, _DRAWS)
        counts = count_against(world.arrows[None], None, ideal.dags.mean(axis=0) > 0.5)
        taught = example(features, world.arrows, world.confounded, knowledge, rng)
        yield {"score": scores(counts)[0, : len(MEASURES)], **taught._asdict()}


def load(raw: dict[str, Any], folder: Path) -> CalibrationStudy:
    return CalibrationStudy.parse(raw)


def _small_example() -> Features:
    data = draw_world("tidy", 4, 3, 50, np.random.default_rng(0)).data
    return examine(data, Constraints.none(4), np.random.SeedSequence(0))[2]


def draw_example(kind: str, rng: Generator) -> tuple[World, Constraints]:
    """A table of any size, with its truth, and at times some knowledge that is true."""
    many = rng.random() < 0.07
    variables = round(log_uniform(24, 100, rng) if many else 3 + 21 * rng.random() ** 1.6)
    most_rows = rng.choice([200, 200, 2000]) if variables > 40 else 5000
    samples = round(log_uniform(50, most_rows, rng))
    if variables <= 12 and rng.random() < 0.04:
        samples = round(log_uniform(5000, 50_000, rng))
    per_variable = rng.lognormal(np.log(1.35 if kind in (*RECIPES, "noise") else 1.15), 0.5)
    if kind == "cohort":
        variables, samples = round(log_uniform(6, 20, rng)), round(log_uniform(400, 4000, rng))
        per_variable *= 1.5
    elif kind == "assay":
        per_variable *= 1.2
    pairs = math.comb(variables, 2)
    edges = max(round(min(per_variable * (variables - 1), rng.uniform(0.5, 0.8) * pairs)), 1)
    if kind in ("textbook", "confounded"):
        world = _textbook(variables, edges, samples, 0.3 if kind == "textbook" else 1, rng)
    elif kind == "noise":
        world = draw_world(rng.choice(list(RECIPES)), variables, 0, samples, rng)
    else:
        world = draw_world(kind, variables, edges, samples, rng)
    data = world.data
    if data.is_continuous and data.observed is None and samples > variables and rng.random() < 0.04:
        world = world._replace(data=Dataset(data.columns, samples, None, data.correlation))
    knows = rng.random() < 0.15
    return world, _knowledge(world.arrows, rng) if knows else Constraints.none(variables)


def _textbook(variables: int, edges: int, samples: int, hiding: float, rng: Generator) -> World:
    dag = (random_dag if rng.random() < 0.6 else shaped_dag)(variables, edges, rng)
    few = (rng.random() < hiding) * (1 + rng.binomial(variables, 0.12))
    whole = with_hidden_causes(dag, few, 0, rng)
    data = draw_from(rng.choice(_TEXTBOOK), whole, samples, rng, variables)
    reached = whole[variables:, :variables]
    return World(dag, reached.T @ reached & ~np.eye(variables, dtype=np.bool_), data)


def _knowledge(arrows: np.ndarray, rng: Generator) -> Constraints:
    """Tiers and a few required edges. A graph with cycles has no tiers."""
    order = topological_order(arrows)
    if order is None:
        return Constraints.none(len(arrows))
    tier = np.sort(rng.integers(rng.integers(2, 7), size=len(arrows)))[np.argsort(order)]
    required = arrows & (rng.random(arrows.shape) < rng.choice([0, 0, 0.15]))
    return Constraints(tier[:, None] > tier, required)
