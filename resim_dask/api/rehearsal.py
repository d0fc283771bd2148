"""On a first run, spare cores compile the later kernels while this process compiles the earlier.

Other processes rehearse those stages on a toy table, which leaves their kernels in the cache. No
result depends on them: whatever they have not begun, this process compiles as usual.
"""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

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


def stages_ahead(data: Dataset, posterior: bool, resimulation: bool = False) -> list[str]:
    """Those that come after a first search of this table, in the order in which they are needed."""
    plain = data.is_continuous and data.observed is None
    wanted = {
        "posterior": posterior,
        "discrete": posterior and not data.is_continuous,
        "second-opinion": posterior and not plain,
        "resimulation": resimulation and plain,
    }
    return [stage for stage in wanted if wanted[stage]]


@contextmanager
def rehearsing(stages: list[str], progress: bool = False) -> Iterator[None]:
    """Nothing starts unless a kernel turns out to be missing."""
    with ExitStack() as children:
        listener = _Misses(stages, progress, children)
        with event.install_listener(kernel_cache.MISSED, listener):
            yield


class _Misses(event.Listener):
    def __init__(self, stages: list[str], progress: bool, children: ExitStack) -> None:
        self.stages, self.progress, self.children = stages, progress, children
        self.started = self.shown = time.monotonic()

    def on_start(self, missed: event.Event) -> None:
        stages, self.stages = self.stages, []
        spare = min(cores() - 1, len(stages)) if kernel_cache.folder() else 0
        for first in range(spare):
            self._start_child(stages[first::spare])
        if self.progress and (now := time.monotonic()) > self.shown + _LINE_SECONDS:
            module, self.shown = missed.data.removeprefix("resim_dask."), now
            note(f"resim: compiling {module} ({now - self.started:.0f} s so far)")

    def on_end(self, missed: event.Event) -> None:
        pass

    def _start_child(self, stages: list[str]) -> None:
        command, quiet = [sys.executable, "-P", "-m", __name__, *stages], subprocess.DEVNULL
        same_code = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
        with suppress(OSError):
            child = subprocess.Popen(
                command, stdin=quiet, stdout=quiet, stderr=quiet, env=same_code
            )
            self.children.enter_context(child)
            self.children.callback(child.kill)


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
    for stage in sys.argv[1:]:
        STAGES[stage]()
