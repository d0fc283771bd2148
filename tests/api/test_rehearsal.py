import subprocess
import sys

import numpy as np
import pytest
from numba.core import event

from resim_dask import kernel_cache
from resim_dask.api import rehearsal
from resim_dask.threads import using_threads


@pytest.fixture
def children(monkeypatch):
    """Each rehearsal's stages, and a process that sleeps in its place."""
    started, popen = [], subprocess.Popen

    def start(command, **options):
        started.append((command[4:], popen([sys.executable, "-c", "import time; time.sleep(60)"])))
        return started[-1][1]

    monkeypatch.setattr(subprocess, "Popen", start)
    return started


@pytest.mark.parametrize(
    ("cores", "misses", "shares"),
    [(2, 2, [["a", "b", "c"]]), (3, 1, [["a", "c"], ["b"]]), (1, 1, []), (8, 0, [])],
)
def test_spare_cores_share_the_stages_and_stop_with_the_call(children, cores, misses, shares):
    with pytest.raises(KeyboardInterrupt), using_threads(cores), rehearsal.rehearsing([*"abc"]):
        for _ in range(misses):
            event.start_event(kernel_cache.MISSED, "resim_dask.scores")
        raise KeyboardInterrupt
    assert [stages for stages, _ in children] == shares
    assert all(child.returncode for _, child in children)


@pytest.mark.parametrize("shown", [True, False])
def test_progress_names_what_is_being_compiled(shown, monkeypatch, capsys):
    monkeypatch.setattr(rehearsal, "_LINE_SECONDS", -1)
    with rehearsal.rehearsing([], shown):
        event.start_event(kernel_cache.MISSED, "resim_dask.scores")
    assert capsys.readouterr().err == "resim: compiling scores (0 s so far)\n" * shown


def test_a_rehearsal_uses_the_kernels_that_an_estimate_does(tmp_path):
    """In a process of its own, since this one has loaded the kernels of other tests."""
    rows = np.random.default_rng(0).normal(size=(200, 4)).cumsum(axis=1)
    np.save(tmp_path / "rows.npy", np.column_stack([rows, rows[:, 0] + rows[::-1, 1] > 0]))
    code = f"""
import numpy as np
from resim_dask import estimate_accuracy, kernel_cache
from resim_dask.api.rehearsal import STAGES
rows, load, files = np.load({str(tmp_path / "rows.npy")!r}), kernel_cache._load, []
kernel_cache._load = lambda file, context: files.append(file) or load(file, context)
estimate_accuracy(rows[:, :4], iterations=1), estimate_accuracy(rows, methods="posterior")
assert files
files.clear()
for stage in STAGES.values():
    stage()
assert not files, files
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
