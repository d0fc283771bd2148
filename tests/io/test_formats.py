"""Every format but plain text gives the table that was saved in it."""

import sys

import numpy as np
import pandas as pd
import pyreadstat
import pytest
import rdata

from resim_dask.api.inputs import prepare
from resim_dask.errors import InputError
from resim_dask.io.tables import read_table

CLEAN = pd.DataFrame(
    np.random.default_rng(0).normal(size=(30, 3)).round(4), columns=["X1", "X2", "X3"]
)
WRITERS = {
    "t.parquet": CLEAN.set_axis(range(100, 160, 2)).to_parquet,
    "t.feather": CLEAN.to_feather,
    "t.npy": lambda path: np.save(path, CLEAN),
    "t.dta": lambda path: CLEAN.to_stata(path, write_index=False),
    "new.dta": lambda path: CLEAN.to_stata(path, write_index=False, version=118),
    "t.sav": lambda path: pyreadstat.write_sav(CLEAN, path),
    "t.xpt": lambda path: pyreadstat.write_xport(CLEAN, path),
    "t.rds": lambda path: rdata.write_rds(
        path, CLEAN.set_axis(CLEAN.columns.astype(object), axis=1)
    ),
    "t.RData": lambda path: rdata.write_rda(
        path, {"t": CLEAN.set_axis(CLEAN.columns.astype(object), axis=1)}
    ),
} | dict.fromkeys(
    ["T.CSV.GZ", "t.bz2", "t.xz", "t.zip"], lambda path: CLEAN.to_csv(path, index=False)
)


@pytest.mark.parametrize("name", WRITERS)
def test_formats_are_told_by_content(tmp_path, name):
    WRITERS[name](tmp_path / name)
    path = (tmp_path / name).rename(tmp_path / "table")
    data = read_table(path).dataset()
    assert data.names == tuple(CLEAN) and np.array_equal(data.rows, CLEAN)
    path.write_bytes(path.read_bytes()[:150])
    with pytest.raises(InputError):
        read_table(path)


def test_the_extra_for_r_is_named(tmp_path, monkeypatch):
    WRITERS["t.rds"](tmp_path / "t.rds")
    monkeypatch.setitem(sys.modules, "rdata", None)
    with pytest.raises(InputError, match=r"resim-dask\[r\]"):
        read_table(tmp_path / "t.rds")


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_give_kinds(tmp_path, write):
    frame = CLEAN.assign(
        race=[1, 2, 2, 3, 3, 3] * 5, grade=[1, 2, 3, 3, 4] * 6, age=np.arange(30) * 7 % 40
    )
    labels = {
        "race": {1: "black", 2: "white", 3: "other"},
        "grade": {1: "poor", 2: "fair", 3: "good", 4: "refused"},
        "age": {0: "infant"},
    }
    write(frame, path := tmp_path / "table", variable_value_labels=labels)
    race, grade, age = prepare(path)[0].columns[3:]
    assert race[1:3] == ("categorical", ("other", "white", "black"))
    assert (grade.kind, age.kind) == ("categorical", "continuous")
    for code in (4, "refused"):
        data = prepare(
            path, kinds={"grade": "ordinal", "race": "continuous"}, missing={"grade": code}
        )[0]
        assert data.columns[4].levels == ("poor", "fair", "good")
        assert np.array_equal(data.rows[:, 3], frame.race)


def test_spss_says_what_is_ordinal_and_missing(tmp_path):
    pyreadstat.write_sav(
        CLEAN.assign(x=[3, 2, 1, 4, 1] * 6),
        tmp_path / "t.sav",
        variable_value_labels={"x": {1: "z", 2: "y", 3: "x", 4: "unsure"}},
        variable_measure={"x": "ordinal"},
        missing_ranges={"x": [4]},
    )
    assert prepare(tmp_path / "t.sav")[0].columns[3][1:3] == ("ordinal", ("z", "y", "x"))


def test_the_first_visible_sheet_with_a_table_is_read(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        (3 * CLEAN).to_excel(book, sheet_name="Old", index=False)
        pd.DataFrame({"About": ["Made in", 2019]}).to_excel(book, sheet_name="Notes", index=False)
        CLEAN.to_excel(book, sheet_name="Data", startrow=2, startcol=1)
        (2 * CLEAN).astype(str).to_excel(book, sheet_name="As text", index=False)
        words = CLEAN.assign(
            town=["Oslo", "Bath", None] * 10, day=pd.date_range("2020", periods=30)
        )
        words.to_excel(book, sheet_name="Words", index=False)
        book.sheets["Old"].sheet_state, book.book.active = "hidden", 2
    first = read_table(path)
    assert first.frame.equals(CLEAN) and "'Data'" in " ".join(first.notes)
    assert read_table(path, sheet="As text").frame.equals(2 * CLEAN)
    assert read_table(path, sheet="Old").dataset().rows == pytest.approx(3 * CLEAN.to_numpy())
    assert read_table(path, sheet="Words").dataset().columns[-1].levels == ("Oslo", "Bath")
    with pytest.raises(InputError, match="did you mean 'Data'"):
        read_table(path, sheet="Dat")
