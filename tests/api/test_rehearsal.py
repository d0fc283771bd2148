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
    """Processes that repeat the stages given to them, and then sleep."""
    started, popen = [], subprocess.Popen
    echo = "import os, time\nwhile said := os.read(0, 99): os.write(1, said)\ntime.sleep(60)"

    def start(_, **options):
        started.append(popen([sys.executable, "-c", echo], **options | {"stdout": subprocess.PIPE}))
        return started[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    return started


@pytest.mark.parametrize(
    ("cores", "misses", "shares"),
    [
        (2, 2, ["posterior discrete second-opinion"]),
        (3, 1, ["posterior second-opinion", "discrete"]),
        (1, 1, []),
        (8, 0, []),
    ],
)
def test_spare_cores_share_the_stages_and_stop_with_the_call(children, cores, misses, shares):
    with pytest.raises(KeyboardInterrupt), using_threads(cores), rehearsal.Rehearsal() as ahead:
        for _ in range(misses):
            event.start_event(kernel_cache.MISSED, "resim_dask.scores")
        ahead.expect(rehearsal._toy(discrete=True))
        for child, share in zip(children, shares, strict=True):
            assert [
                child.stdout.readline().decode().strip() for _ in share.split()
            ] == share.split()
        raise KeyboardInterrupt
    assert all(child.returncode for child in children)


@pytest.mark.parametrize("shown", [True, False])
def test_progress_names_what_is_being_compiled(shown, monkeypatch, capsys):
    monkeypatch.setattr(rehearsal, "_LINE_SECONDS", -1)
    with rehearsal.Rehearsal(posterior=False, progress=shown):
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
