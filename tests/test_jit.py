import os
import signal
import subprocess
import sys
from types import ModuleType

import numpy as np
import pytest
from filelock import FileLock
from numba import TypingError

from resim_dask import kernel_cache
from resim_dask.learners.greedy_search import run_phases
from resim_dask.scores import counts, gaussian
from resim_dask.scores.mixed import bind_likelihood

CONSTANTS = """import numpy as np
from typing import NamedTuple
STEP, ENDS, TABLE, UNUSED = 1, (0, 10), np.array([100]), 0
class Pair(NamedTuple):
    first: int
    second: int
"""
CALLEE = """from numba.extending import overload
from resim_dask.jit import helper
from constants import STEP
import constants
def stub(): ...
@overload(stub)
def compiled_stub():
    return lambda: 1000
@helper
def value():
    return STEP + constants.ENDS[1] + stub() + 10_000
"""
CALLER = """from resim_dask.jit import kernel
from callee import value
@kernel
def total(pair):
    return value() + TABLE[0] + pair.first
from constants import TABLE, Pair
"""
SOURCES = {"constants": CONSTANTS, "callee": CALLEE, "caller": CALLER}


@pytest.fixture
def total(tmp_path, monkeypatch):
    """The kernel's result after an edit, and whether it came from the cache."""
    monkeypatch.setattr(kernel_cache, "folder", lambda: tmp_path)

    def total(old="", new=""):
        for name, source in SOURCES.items():
            monkeypatch.setitem(sys.modules, name, module := ModuleType(name))
            exec(source.replace(old, new), vars(module))
        return module.total(module.Pair(0, 5)), bool(module.total.stats.cache_hits)

    assert total() == (11_111, False)
    return total


def test_any_edit_reaches_the_kernel(total):
    edits = {
        ("= 1,", "= 2,"): 1,
        ("(0, 10)", "(0, 20)"): 10,
        ("[100]", "[200]"): 100,
        ("lambda: 1000", "lambda: 2000"): 1000,
        ("10_000", "20_000"): 10_000,
        ("first: int\n    second", "second: int\n    first"): 5,
    }
    for edit, rise in edits.items():
        assert total(*edit) == (11_111 + rise, False)


@pytest.mark.parametrize(
    ("kernel", "module", "constant"),
    [(run_phases, gaussian, "EXHAUSTED"), (bind_likelihood, counts, "PRIOR_ROWS")],
)
def test_an_edit_to_a_score_reaches_the_search(kernel, module, constant, monkeypatch):
    before = kernel_cache._described(kernel, set())
    monkeypatch.setattr(module, constant, 0.5)
    assert kernel_cache._described(kernel, set()) != before


def test_other_edits_compile_nothing(total):
    assert total("]), 0", "]), 7") == (11_111, True)
    assert total("@kernel", "def other(): ...\n# A comment.\n@kernel") == (11_111, True)


def test_a_damaged_file_is_compiled_again(total, tmp_path):
    (file,) = tmp_path.glob("*.nbc")
    file.write_bytes(file.read_bytes()[:500])
    assert [total(), total()] == [(11_111, False), (11_111, True)]


def test_a_users_jitclass_compiles(total):
    from numba import int64
    from numba.experimental import jitclass

    @jitclass([("count", int64)])
    class Counter:
        def __init__(self):
            self.count = np.int64(3)

    assert Counter().count == 3


def test_kernels_run_with_numba_disabled_and_are_cached_without_a_home(tmp_path):
    for name, source in SOURCES.items():
        (tmp_path / f"{name}.py").write_text(source)
    (tmp_path / "home").write_text("a file, so no folder can be made inside")
    environment = {
        k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    code = "from caller import *; import numba\n"
    code += "print(total(Pair(0, 5)), numba.njit(f := lambda: 0) is f)"
    for seed, compiles in ("1", True), ("2", False):
        environment |= {"NUMBA_DISABLE_JIT": "1", "PYTHONHASHSEED": seed}
        done = subprocess.run(
            [sys.executable, "-c", code], env=environment, cwd=tmp_path, capture_output=True
        )
        assert done.stdout.split() == [b"11111", b"True"], done.stderr
        assert (b"compiling kernels" in done.stderr) == compiles


def test_a_users_function_can_link_what_our_kernels_compiled(total):
    import numba

    from resim_dask.graphs.bitsets import ONE_WORD, column_sets

    assert (
        numba.njit(lambda matrix: column_sets(matrix, ONE_WORD)[1, 0])(np.eye(2, dtype=bool)) == 2
    )
    assert numba.njit(lambda size: np.zeros(size).sum() + len(np.empty(size)))(3) == 3


def test_a_users_function_does_not_get_a_kernels_trimmed_copy_of_a_shared_routine(total):
    import numba

    from resim_dask.jit import helper, kernel

    # Too long to be inlined. In the kernel it loses the argument that it does not use.
    lines = "".join(f"    if x % {n} == 0: x = x // {n} + y\n" for n in range(2, 60))
    exec(f"def long(unused, x, y):\n{lines}    return x", scope := {"__name__": "routines"})
    shared = helper(scope["long"])
    ours = kernel(lambda x, y: shared(x, x, y) + shared(y, y, x))(1000, 7)
    assert ours == scope["long"](0, 1000, 7) + scope["long"](0, 7, 1000)
    assert numba.njit(lambda u, x, y: shared(u, x, y))(5, 1000, 7) == scope["long"](5, 1000, 7)


def test_a_kernel_from_the_cache_can_be_called_by_a_new_one(total):
    from resim_dask.jit import kernel

    assert total() == (11_111, True)
    cached, pair = sys.modules["caller"].total, sys.modules["caller"].Pair(1, 0)
    assert kernel(lambda pair: cached(pair) + 1)(pair) == 11_113


def test_a_failed_compilation_frees_its_lock(total, tmp_path):
    with pytest.raises(TypingError):
        total("pair.first", "pair.third")
    for lock in tmp_path.glob("*.lock"):
        FileLock(lock, timeout=0).acquire()


def test_ctrl_c_is_heard_while_llvm_makes_machine_code(total, monkeypatch, request):
    # A test run in the background begins with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def interrupted(library, code):
        signal.raise_signal(signal.SIGINT)
        vars(library)["_compiled_object"] = code

    made = property(
        lambda library: vars(library).get("_compiled_object"),
        lambda library, code: code and interrupted(library, code),
    )
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(kernel_cache.linking.Library, "_compiled_object", made, raising=False)
        total("10_000", "20_000")
    assert total("10_000", "20_000") == (21_111, True)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
