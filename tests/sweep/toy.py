"""A study whose cells are cheap, checkable, and misbehave on request."""

import os
import sys
import time
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from resim_dask.cube_terms import CELL
from resim_dask.seeds import stream
from resim_dask.sweep.protocol import Layout, Variable

VARIABLES = {
    "mean": Variable((*CELL, "side"), "float64", "the mean of the draws"),
    "draws": Variable((*CELL, "iteration", "side"), "int32", "random numbers"),
    "level": Variable(("scenario", "replicate"), "float64", "shared by the methods"),
}


@dataclass(frozen=True)
class Toy:
    """Methods: `free` has independent iterations, `chain` sums them up, `once` has none."""

    sizes: tuple = (1, 2)
    methods: tuple = ("free", "chain")
    replicates: int = 3
    iterations: int = 4
    seed: int = 0
    extra_identity: dict = field(default_factory=dict)
    numerics: dict = field(default_factory=dict)
    # (size, method, replicate) -> what goes wrong. With no method, in the set-up.
    faults: dict = field(default_factory=dict)
    # Whether scenarios with faults count as a user's code.
    isolates: bool = True
    pause: float = 0.0
    # A file that gets a line for each computed cell.
    log: Path | None = None
    kind: str = "toy"

    def but(self, **changes):
        return replace(self, **changes)

    def layout(self):
        scenarios = [{"size": size, "colour": "red"} for size in self.sizes]
        faulty = {size for size, _, _ in self.faults} if self.isolates else ()
        return Layout(
            scenarios,
            {method: 0 if method == "once" else self.iterations for method in self.methods},
            self.replicates,
            VARIABLES,
            {"side": ("left", "right")},
            divisible=("free",),
            numerics=self.numerics,
            steps=("draw_level",),
            isolated=lambda scenario: scenario["size"] in faulty,
        )

    def job(self):
        return {"study": self.kind, "seed": self.seed, "replicates": self.replicates}

    def identity(self):
        return {"seed": self.seed, **self.extra_identity}

    def warm_up(self):
        pass

    def draw_level(self, scenario, replicate):
        if fault := self.faults.get((scenario["size"], None, replicate)):
            FAULTS[fault]()
        level = stream(self.seed, dict(scenario), replicate).random()
        return SimpleNamespace(shared={"level": level})

    def compute(self, scenario, replicate, requests, drawn=None):
        level = (drawn or self.draw_level(scenario, replicate)).shared["level"]
        for request in requests:
            cell = (scenario["size"], request.method, replicate)
            if cell in self.faults:
                FAULTS[self.faults[cell]]()
            time.sleep(self.pause)
            rng = stream(self.seed, dict(scenario), replicate, request.method)
            draws = rng.integers(1, 1000, (request.iterations, 2))
            if request.method == "chain":
                draws = draws.cumsum(axis=0)
            kept = 0
            if request.earlier is not None:
                kept = len(request.earlier["draws"])
                draws[:kept] = request.earlier["draws"]
            if self.log:
                with open(self.log, "a") as log:
                    log.write(f"{(*cell, kept, request.iterations, os.getpid())!r}\n")
            mean = draws.mean(axis=0) if len(draws) else rng.random(2)
            yield {"mean": mean + level, "draws": draws, "level": np.float64(level)}


def _raise():
    raise ZeroDivisionError("bad luck")


def _kill_worker():
    import psutil

    worker = psutil.Process().parent()
    assert "--multiprocessing-fork" in worker.cmdline()
    worker.kill()
    time.sleep(600)


FAULTS = {
    "raise": _raise,
    "exit": lambda: sys.exit(3),
    "print": lambda: print("noise", flush=True),
    "hang": lambda: time.sleep(600),
    "loop": lambda: any(time.sleep(0.01) for _ in range(60_000)),
    "hang with the GIL": lambda: sum(range(10**13)),
    "crash": lambda: os._exit(7),
    "kill the Dask worker": _kill_worker,
}
