import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError, learn_graph
from resim_dask.studies import load_study


def test_a_job_takes_pythons_and_numpys_own_values():
    scenarios = {
        "family": ("linear",),
        "samples": np.array([50, 60]),
        "variables": 5,
        "edges": range(2),
    }
    methods = ["hsim(size=2)", {"name": "hsim", "size": np.int64(3)}]
    job = {"study": "resimulation", "replicates": np.int32(1), "methods": methods}
    layout = load_study(job | {"scenarios": scenarios}).layout()
    assert len(layout.scenarios) == 4 and list(layout.methods) == ["hsim(size=2)", "hsim(size=3)"]


def test_options_take_any_collection_and_errors_name_only_the_field():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 4)), columns=[*"abcd"])
    assert learn_graph(frame, exclude=frame.columns[:2]).names == ("c", "d")
    assert len(learn_graph(frame, exclude=None).names) == 4
    with pytest.raises(InputError, match=r"^max_degree: .*; max_degree: .*log-n"):
        learn_graph(frame, max_degree=0)
