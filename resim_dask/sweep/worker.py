"""What runs in a Dask worker: it keeps each run's study, and a sidecar for each busy thread."""

import hashlib
import pickle
import sys
import threading
import time
from functools import cache
from importlib.metadata import version
from pathlib import Path

from distributed import get_worker

from resim_dask.sweep.batch import Outcome
from resim_dask.sweep.sidecar import Sidecar, Stopped

# A driver that was killed never says goodbye.
_FORGET_AFTER_SECONDS = 120.0
_runs: dict[str, "_Run"] = {}


class _Run:
    def __init__(self, study: bytes) -> None:
        self.study, self.warm, self.over = study, threading.Event(), threading.Event()
        self.sidecars: list[Sidecar] = []
        self.idle: list[Sidecar] = []
        self.last_used = time.monotonic()
        self.lock = threading.Lock()

    def take(self) -> Sidecar:
        with self.lock:
            if self.over.is_set():
                raise Stopped
            if self.idle:
                return self.idle.pop()
            self.sidecars.append(Sidecar(self.study, self.warm))
            return self.sidecars[-1]

    def give_back(self, sidecar: Sidecar) -> None:
        self.last_used = time.monotonic()
        self.idle.append(sidecar)

    def is_abandoned(self) -> bool:
        unused = time.monotonic() - self.last_used
        return len(self.idle) == len(self.sidecars) and unused > _FORGET_AFTER_SECONDS


@cache
def fingerprint() -> str:
    """Equal on two machines only if they run the same source, on Pythons that share pickles."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.rglob("*.py"), key=Path.as_posix):
        if ".ipynb_checkpoints" not in path.parts:
            digest.update(path.read_text(encoding="utf-8").encode())
    python = "{}.{}".format(*sys.version_info)
    return f"resim_dask {version('resim-dask')} (source {digest.hexdigest()[:10]}, Python {python})"


def install(run_id: str, study: bytes) -> None:
    if run_id not in _runs:
        _runs[run_id] = _Run(study)
        threading.Thread(target=_expire, args=(run_id, _runs[run_id]), daemon=True).start()


def run_batch(run_id: str, batch: bytes, timeout: float) -> list[Outcome] | str:
    """The batch's outcomes, or this worker's address if it needs to be sent the study first."""
    if run := _runs.get(run_id):
        try:
            sidecar = run.take()
            try:
                return sidecar.run(pickle.loads(batch), timeout)
            finally:
                run.give_back(sidecar)
        except Stopped:
            pass
    return str(get_worker().address)


def forget(run_id: str) -> None:
    if run := _runs.pop(run_id, None):
        with run.lock:
            run.over.set()
        for sidecar in run.sidecars:
            sidecar.stop()


def _expire(run_id: str, run: _Run) -> None:
    while not run.over.wait(_FORGET_AFTER_SECONDS / 4):
        if run.is_abandoned():
            forget(run_id)
