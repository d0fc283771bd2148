"""The worker's side of a task: hold what was shipped, and run items of it under a time limit."""

import ctypes
import math
import pickle
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from resim_dask.errors import InputError
from resim_dask.sweep.cluster.attempts import Attempt, Overdue, Produce, attempts, prepared
from resim_dask.sweep.cluster.child import Child, Died
from resim_dask.threads import one_blas_thread

# A driver that was killed never says goodbye.
_FORGET_AFTER_SECONDS = 120.0
_LOCK = threading.Lock()
_hosts: dict[str, "Host"] = {}
_forgotten: set[str] = set()


def perform(token: str, pickled: bytes, order: bytes, *inputs: Any) -> Any:
    """What every task calls. `order` holds a function and the arguments after its Supervisor."""
    function, arguments, timeout, isolated = pickle.loads(order)
    with _LOCK:
        if token in _forgotten:
            raise InputError("the run is over")
        host = _hosts[token] = _hosts.get(token) or Host(token, pickled)
        host.supervisors.add(supervisor := Supervisor(host, timeout, isolated))
    try:
        return function(supervisor, *arguments, *inputs)
    finally:
        with _LOCK:
            host.supervisors.remove(supervisor)
            host.last_used = time.monotonic()
            host.idle += [supervisor.child] if supervisor.child else []


def forget(token: str) -> None:
    """Stop the tasks of a run, and drop what it shipped."""
    with _LOCK:
        _forgotten.add(token)
        host = _hosts.get(token)
    if host:
        host.patrol()


class Host:
    """One shipment in this process, with the tasks that are using it."""

    def __init__(self, token: str, pickled: bytes) -> None:
        self.token, self.pickled, self.last_used = token, pickled, time.monotonic()
        self.supervisors: set[Supervisor] = set()
        self.idle: list[Child] = []
        self._loaded: Any = None
        self._loading, self._gone = threading.Lock(), threading.Event()
        threading.Thread(target=self._keep_patrolling, daemon=True).start()

    def subject(self) -> Any:
        with self._loading:
            self._loaded = self._loaded or prepared(self.pickled)
        return self._loaded

    def patrol(self) -> None:
        """Stop what is late, and let go of the shipment once no task will need it."""
        with _LOCK:
            over = self.token in _forgotten
            for supervisor in self.supervisors:
                supervisor.check(over)
            unused = time.monotonic() - self.last_used > _FORGET_AFTER_SECONDS
            if not self.supervisors and (over or unused) and not self._gone.is_set():
                self._gone.set()
                del _hosts[self.token]
                for child in self.idle:
                    child.close()

    def _keep_patrolling(self) -> None:
        while not self._gone.wait(0.1):
            self.patrol()


class Supervisor:
    """Runs one task's items. As a context, it holds one item to the time limit."""

    def __init__(self, host: Host, timeout: float, isolated: bool) -> None:
        self._host, self._timeout, self._isolated = host, timeout, isolated
        self._thread, self._deadline, self._late = threading.get_ident(), math.inf, False
        self.child: Child | None = None

    def run(self, produce: Produce, items: Sequence[Any]) -> list[Attempt]:
        """An attempt for each item."""
        done: list[Attempt] = []
        crashed = None
        while len(done) < len(items):
            if self._host.token in _forgotten:
                raise InputError("the run is over")
            self._late, run = False, self._in_child if self._isolated else self._in_thread
            try:
                for attempt in run(produce, items[len(done) :]):
                    done.append(attempt)
            except (Overdue, Died) as error:
                self.child = None
                if self._late:
                    reason = (
                        f"still running after the time limit of {self._timeout:g} s (--timeout)"
                    )
                    done.append(Attempt(failure=reason))
                # One crash may be a kill from outside, or an earlier item's doing.
                elif crashed == len(done):
                    done.append(Attempt(failure=str(error)))
                else:
                    crashed = len(done)
        return done

    def __enter__(self) -> None:
        self._deadline = time.monotonic() + self._timeout

    def __exit__(self, *_: object) -> None:
        with _LOCK:
            self._deadline = math.inf

    def check(self, over: bool) -> None:
        """Stop an item that is late or unwanted. Called under the lock, by another thread."""
        late, child = time.monotonic() > self._deadline, self.child
        if child and (late or over or child.process.poll() is not None):
            self._late |= late
            child.kill()
        elif late or (over and self._deadline < math.inf and not self._late):
            # Our kernels return to Python often, and there the thread raises this.
            self._late, self._deadline = True, time.monotonic() + 1
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread), ctypes.py_object(Overdue)
            )

    def _in_thread(self, produce: Produce, items: Sequence[Any]) -> Iterator[Attempt]:
        subject = self._host.subject()
        # Dask has given out the cores already.
        with one_blas_thread():
            yield from attempts(produce, subject, items, self)

    def _in_child(self, produce: Produce, items: Sequence[Any]) -> Iterator[Attempt]:
        child = self.child or self._start_child()
        child.send(pickle.dumps((produce, items), pickle.HIGHEST_PROTOCOL))
        for _ in items:
            with self:
                attempt = child.receive()
            yield attempt

    def _start_child(self) -> Child:
        with _LOCK:
            if self._host.idle:
                self.child = self._host.idle.pop()
                return self.child
        for _ in range(3):
            child = self.child = Child()
            child.send(self._host.pickled)
            try:
                child.receive()
                return child
            except Died as error:
                death = error
        raise InputError(f"a worker could not load the job: it {death}")
