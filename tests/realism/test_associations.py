import numpy as np
import pandas as pd
import pytest

from resim_dask.data.build import as_dataset
from resim_dask.realism.associations import associate
from resim_dask.realism.rows import independent_rows


def associations(frame):
    data = as_dataset(frame)
    return associate(independent_rows(data), data.rows)


def table(rows):
    rng = np.random.default_rng(0)
    level = rng.integers(3, size=rows)
    effect, other = rng.normal(size=(2, rows))
    return pd.DataFrame({"a": np.array(list("xyz"))[level], "b": level + effect, "c": other})


def test_rows_that_are_left_out_do_not_hide_a_categorys_effect():
    frame = table(1000)
    repeated = associations(frame.iloc[np.r_[0:60, 0:1000]])
    assert abs(repeated.plain[0, 1]) == pytest.approx(0.63, abs=0.06)


def test_a_long_table_may_be_sorted():
    assert associations(table(18_000).sort_values("a")).ties[0] == pytest.approx(1 / 3, abs=0.01)
