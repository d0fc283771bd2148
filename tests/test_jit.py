import os
import subprocess
import sys

CALLER = """from resim_dask.jit import kernel
from callee import value
@kernel
def total():
    return value() + 1
print(total())
"""
CALLEE = "from resim_dask.jit import helper\n@helper\ndef value():\n    return {}\n"


def test_an_edit_to_a_callee_reaches_the_cache_even_with_an_unusable_home(tmp_path):
    (tmp_path / "caller.py").write_text(CALLER)
    (tmp_path / "home").write_text("a file, so no folder can be made inside")
    environment = {
        k: v for k, v in os.environ.items() if k not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    environment |= {"HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    for value in (1, 100):
        (tmp_path / "callee.py").write_text(CALLEE.format(value))
        command = [sys.executable, str(tmp_path / "caller.py")]
        assert int(subprocess.check_output(command, env=environment)) == value + 1
    assert len(list(tmp_path.glob("resim_dask-*/*/*/*.nbi"))) == 2
