import os
import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from resim_dask.plugins.functions import fingerprint, load


@pytest.mark.parametrize(
    "make",
    [
        lambda n: {"a", n},
        lambda n: {frozenset({("a", n)}), frozenset("b")},
        np.int64,
        np.float32,
        range,
        lambda n: pd.DataFrame({"a": [n], "b": ["text"]}),
        lambda n: pd.DataFrame([[0]], columns=[f"x{n}"]),
        lambda n: pd.Series([0], index=[n]),
        lambda n: np.array(["a", n], dtype=object),
        lambda n: np.zeros(2).reshape(n, -1),
        lambda n: Path(str(n)),
        lambda n: [np.sin, np.cos][n - 1],
    ],
)
def test_values_count_by_value(make):
    one, again, two = (fingerprint(partial(print, make(n))) for n in (1, 1, 2))
    assert one == again != two


def test_imports_in_the_body_are_followed_alike_in_every_process_and_travel(tmp_path):
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit" / "sizes.py").write_text("def size():\n    return 1\n")
    (tmp_path / "helper.py").write_text(
        "print('loading')\ndef cut():\n    from kit import sizes\n    return sizes.size()\n"
    )
    (tmp_path / "own.py").write_text(
        "import pandas as pd\nKEEP, PRIOR = set('abcdefg'), pd.DataFrame({'a': ['b']})\n"
        "def f():\n    from helper import cut\n    import json\n"
        "    return cut() + len(KEEP) + len(PRIOR)\n"
    )

    def python(code, seed, **options):
        start = "import pickle, sys; from resim_dask.plugins.functions import *; "
        env = os.environ | {"PYTHONHASHSEED": str(seed)}
        return subprocess.check_output([sys.executable, "-Bc", start + code], env=env, **options)

    code = "f = load('own:f'); pickle.dump((fingerprint(f), pickle.dumps(f)), sys.stdout.buffer)"
    first, second = (pickle.loads(python(code, seed, cwd=tmp_path)) for seed in (1, 2))
    (tmp_path / "kit" / "sizes.py").write_text("def size():\n    return 100\n")
    assert first[0] == second[0] != pickle.loads(python(code, 1, cwd=tmp_path))[0]
    # Sent on once more, as a worker may.
    sent = pickle.dumps(pickle.loads(first[1]))
    code = "print(pickle.load(sys.stdin.buffer)(), 'helper' in sys.modules)"
    assert python(code, 1, input=sent).split() == [b"9", b"False"]


def test_what_a_module_prints_stays_out_of_the_results(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "loud.py").write_text("print('loading')\ndef f(data):\n    pass\n")
    load(f"{tmp_path / 'loud.py'}:f")
    assert capsys.readouterr() == ("", "loading\n")


OWN = """import numpy as np
LEVEL = 0.3
def strong(data):
    return data.corr().abs().to_numpy() > LEVEL
def learn(data):
    from math import sqrt
    return np.triu([[sqrt(cell) for cell in row] for row in strong(data)], 1)
"""
# What stores of format 1 hold for it.
STORED = "394009cfe0a575d1"


@pytest.fixture
def own(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    file = tmp_path / "own.py"

    def loaded(source):
        file.write_text(source)
        return load(f"{file}:learn")

    return loaded


@pytest.mark.parametrize("edit", [("> LEVEL", "< LEVEL"), ("], 1)", "], 2)")])
def test_a_fingerprint_is_of_the_code_in_memory_not_on_disk(own, edit):
    before, after = own(OWN), own(OWN.replace(*edit))
    assert fingerprint(before) != fingerprint(after)
    own(OWN)
    assert fingerprint(before) == STORED != fingerprint(after)


def test_edits_elsewhere_in_the_file_leave_a_loaded_functions_fingerprint(own, tmp_path):
    loaded = own(OWN)
    own("def other():\n    pass\n" + OWN.replace("0.3", "0.4"))
    assert fingerprint(loaded) == STORED
    (tmp_path / "own.py").write_text("def half typed")
    assert fingerprint(loaded) != fingerprint(own(OWN.replace(">", "<")))


@pytest.mark.parametrize(
    "source",
    [
        "def twice(f):\n    @wraps(f)\n    def g():\n        return 2 * f()\n    return g\n"
        "@twice\ndef learn():\n    return 1\n",
        "class A:\n    @classmethod\n    def f(cls):\n        return 2\n"
        "def learn():\n    return A.f()\n",
        "class A:\n    @cached_property\n    def f(self):\n        return 2\n"
        "def learn():\n    return A().f\n",
    ],
)
def test_decorators_and_the_methods_under_them_count(own, source):
    source = "from functools import cached_property, wraps\n" + source
    one, again, other = (fingerprint(own(source.replace("2", n))) for n in "223")
    assert one == again != other
