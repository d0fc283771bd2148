"""On a first run, spare cores compile the later kernels while this process compiles the earlier.

Other processes rehearse those stages on a toy table, which leaves their kernels in the cache. No
result depends on them: whatever they have not begun, this process compiles as usual.
"""

import gc
import os
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from typing import Self

import numpy as np
from numba.core import event

from resim_dask import kernel_cache
from resim_dask.data.dataset import Column, Dataset, continuous_columns
from resim_dask.estimators import make_estimator
from resim_dask.estimators.base import Case
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import cpdag_of
from resim_dask.learners import learn, make_learner
from resim_dask.learners.base import Learner, LearnerSettings, Problem
from resim_dask.posterior import sample_dags
from resim_dask.threads import cores
from resim_dask.wording import note

_LINE_SECONDS = 2
_SEED, _FREE = np.random.SeedSequence(0), Constraints.none(3)


class Rehearsal(event.Listener):
    """A context in which nothing starts unless a kernel turns out to be missing."""

    def __init__(self, posterior: bool = True, progress: bool = False) -> None:
        self.posterior, self.progress, self.missed = posterior, progress, False
        self.waiting = ["posterior"] if posterior else []
        self.children: list[subprocess.Popen[bytes]] = []
        self.started = self.shown = time.monotonic()

    def __enter__(self) -> Self:
        self.spare_cores, self.exits = cores() - 1, ExitStack()
        self.exits.enter_context(event.install_listener(kernel_cache.MISSED, self))
        return self

    def __exit__(self, *_: object) -> None:
        self.exits.close()

    def expect(self, data: Dataset, resimulation: bool = False) -> None:
        """Add the stages that this table needs after its first search."""
        plain = data.is_continuous and data.observed is None
        wanted = {
            "discrete": self.posterior and not data.is_continuous,
            "second-opinion": self.posterior and not plain,
            "resimulation": resimulation and plain,
        }
        self.waiting += [stage for stage in wanted if wanted[stage]]
        if self.missed:
            self._hand_out()

    def on_start(self, miss: event.Event) -> None:
        self.missed = True
        self._hand_out()
        if self.progress and (now := time.monotonic()) > self.shown + _LINE_SECONDS:
            module, self.shown = miss.data.removeprefix("resim_dask."), now
            note(f"resim: compiling {module} ({now - self.started:.0f} s so far)")

    def on_end(self, miss: event.Event) -> None:
        pass

    def _hand_out(self) -> None:
        """To the children in turn."""
        while self.waiting and self.spare_cores and kernel_cache.folder():
            stage = self.waiting.pop(0)
            with suppress(OSError):
                full = len(self.children) == self.spare_cores
                self.children.append(child := self.children.pop(0) if full else self._start_child())
                assert child.stdin
                child.stdin.write(f"{stage}\n".encode())

    def _start_child(self) -> "subprocess.Popen[bytes]":
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self.exits.enter_context(child)
        self.exits.callback(child.kill)
        return child


def _toy(discrete: bool = False) -> Dataset:
    rows = np.random.default_rng(0).normal(size=(100, 3)).cumsum(axis=1)
    columns = continuous_columns(("a", "b", "c"))
    if discrete:
        rows[:, 2], columns = rows[:, 2] > 0, (*columns[:2], Column("c", "binary", (0, 1)))
    return Dataset(columns, len(rows), rows)


def _search() -> tuple[Dataset, np.ndarray, Learner]:
    toy = _toy()
    fges = make_learner(LearnerSettings(name="fges"), Problem(toy.columns, toy.size, _FREE))
    return toy, learn(fges, toy), fges


STAGES = {
    "posterior": lambda: sample_dags(_toy(), _FREE, _SEED),
    "discrete": lambda: sample_dags(_toy(discrete=True), _FREE, _SEED),
    "second-opinion": lambda: (_search(), cpdag_of(_FREE.required, _FREE)),
    "resimulation": lambda: make_estimator("fsim").run(Case(*_search()), _SEED, range(1)),
}

if __name__ == "__main__":
    gc.freeze()
    for line in sys.stdin:
        STAGES[line.strip()]()
