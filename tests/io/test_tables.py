import gzip
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from resim_dask.data.build import as_dataset
from resim_dask.errors import InputError
from resim_dask.io import delimited, packed, sheets
from resim_dask.io.tables import read_table

seeded = settings(
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=120,
    suppress_health_check=list(HealthCheck),
)
_rng = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "age": _rng.integers(20, 70, 30).astype(float),
        "income": _rng.uniform(1000, 9000, 30).round(2),
        "Größe cm": _rng.normal(size=30).round(4),
    }
)
CSV = CLEAN.to_csv(index=False, lineterminator="\n")
HEADER, *ROWS = CSV.splitlines()
SEMICOLONS = CLEAN.to_csv(index=False, sep=";", decimal=",")


def lines(*parts):
    return "\n".join(parts) + "\n"


def is_clean(table):
    data = table.dataset()
    return data.names == tuple(CLEAN) and np.array_equal(data.rows, CLEAN)


def with_thousands(text, mark, decimal):
    return re.sub(rf"\b(\d)(\d{{3}}[{decimal}])", rf"\1{mark}\2", text)


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


AS_SAVED = {
    "plain": CSV,
    "windows line ends": CSV.replace("\n", "\r\n"),
    "old mac line ends": CSV.replace("\n", "\r"),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "utf-16": CSV.replace(",", "\t").encode("utf-16"),
    "utf-16 with a comment": lines(HEADER, "# x", *ROWS).encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "semicolons": CSV.replace(",", ";"),
    "aligned with spaces": lines(' age  income "Größe cm"', *(f"  {r} " for r in ROWS)).replace(
        ",", "   "
    ),
    "spaces and decimal commas": lines(
        'age income "Größe cm"', *(row.replace(",", " ").replace(".", ",") for row in ROWS)
    ),
    "decimal commas": SEMICOLONS,
    "quoted decimal commas": CLEAN.to_csv(index=False, decimal=","),
    "thousands points": with_thousands(SEMICOLONS, ".", ","),
    "thousands spaces": with_thousands(SEMICOLONS, "\u00a0", ","),
    "thousands commas": with_thousands(CSV.replace(",", "\t"), ",", "."),
    "currency": lines(HEADER, *(row.replace(",", ",$", 1) for row in ROWS)),
    "typographic minus": CSV.replace("-", "−"),
    "all quoted": CLEAN.to_csv(index=False, quoting=1),
    "name on two lines": CSV.replace("Größe cm", '"Größe\ncm"'),
    "space after commas": CSV.replace(",", ", "),
    "title": "Survey 2019,,\n,,\n" + CSV,
    "title with a comma": "Survey, by Ann and Bo\n\n" + CSV,
    "year as title": "2019\n" + CSV,
    "export details": "Rows,30\nSource,lab\n\n" + CSV,
    "group names": "Person,Person,Body\n" + CSV,
    "units": lines(HEADER, "years,EUR,cm", *ROWS),
    "sep line": "sep=;\n" + SEMICOLONS,
    "comments": lines("// Tetrad's", HEADER, *ROWS[:5], '# a, b, c, "d', *ROWS[5:]),
    "commented header": "# " + CLEAN.to_csv(index=False, float_format="%.4f"),
    "empty rows": lines(HEADER, *ROWS[:3], "", ",,", "   ", *ROWS[3:], ",,"),
    "footnote": CSV + "Source: the lab,,\n",
    "total": CSV + "Total,12345.6,1.5\n",
    "trailing separator": CSV.replace("\n", ",\n"),
    "trailing separator but for the header": lines(HEADER, *(f"{row}," for row in ROWS)),
    "pandas index": CLEAN.to_csv(),
    "pandas index twice": CLEAN.reset_index(names="Unnamed: 0").to_csv(),
    "R row names": lines(HEADER, *(f'"r{i}",{row}' for i, row in enumerate(ROWS))),
    "column called #": lines(f"#,{HEADER}", *(f"{i},{row}" for i, row in enumerate(ROWS))),
}


@pytest.mark.parametrize("way", AS_SAVED)
def test_a_table_as_people_save_it_equals_the_clean_one(read, way):
    assert is_clean(read(AS_SAVED[way]))


@pytest.mark.parametrize(
    ("way", "said"),
    [
        ("title", "Survey 2019"),
        ("units", "years EUR cm"),
        ("total", "Total"),
        ("comments", "1 comment line"),
        ("pandas index", "index"),
        ("trailing separator", "no name and no values"),
        ("windows-1252", "Windows-1252"),
    ],
)
def test_what_is_skipped_is_noted(read, way, said):
    assert said in " ".join(read(AS_SAVED[way]).notes)
    assert read(CSV).notes == ()


def test_a_first_row_of_numbers_is_data_unless_it_counts(read):
    table = read(lines(*ROWS))
    assert list(table.frame) == ["X1", "X2", "X3"]
    assert np.array_equal(table.frame, CLEAN)
    assert "X1" in table.notes[0]
    for header in ("0,1,2", "1990,2000,2010", "age,2019,2020"):
        assert read(lines(header, *ROWS)).frame.equals(CLEAN.set_axis(header.split(","), axis=1))


@pytest.mark.parametrize("separator", [";", "\t"])
def test_an_ambiguous_mark_is_never_guessed(read, separator):
    text = "a;b\n1,234;7\n987;9\n2,500;4\n".replace(";", separator)
    with pytest.raises(InputError, match=r"'1,234'.*--decimal"):
        read(text)
    assert read(text, decimal=",").frame["a"].tolist() == [1.234, 987, 2.5]
    assert read(text, decimal=".").frame["a"].tolist() == [1234, 987, 2500]


@pytest.mark.parametrize("mark", ["", "*", "NA", "?", "#N/A", "-", ".", " NA"])
def test_missing_values_are_kept_or_dropped(read, mark):
    text = lines(HEADER, f"{mark},1500,2.5", *ROWS, f"{mark},{mark},0.5")
    assert np.argwhere(~read(text).dataset().observed).tolist() == [[0, 0], [31, 0], [31, 1]]
    table = read(text, drop_missing=True)
    assert is_clean(table)
    assert "30 complete rows of 32" in table.checked().notes[-1]


def test_text_columns_can_be_excluded(read):
    text = CLEAN.assign(town=["Saint Paul, MN", "Oslo"] * 15, day="2020-01-31").to_csv(index=False)
    assert read(text).dataset().columns[-1].levels == ("Saint Paul, MN", "Oslo")
    table = read(text, exclude=["town", "d*"])
    assert table.frame.equals(CLEAN)
    assert table.excluded == ("town", "day")


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
@pytest.mark.parametrize("header", ["a, b, c", "a,b,c", "a b c"])
def test_numpys_savetxt(tmp_path, separator, header):
    np.savetxt(tmp_path / "t.txt", CLEAN, delimiter=separator, header=header)
    assert read_table(tmp_path / "t.txt").frame.equals(CLEAN.set_axis(list("abc"), axis=1))


def test_a_name_may_start_like_a_comment(read):
    assert list(read(lines("# count,b,c", *ROWS)).frame) == ["# count", "b", "c"]


def test_years_name_columns_that_themselves_rise(read):
    rows = np.random.default_rng(0).random((20, 9)).cumsum(axis=1).round(3)
    frame = pd.DataFrame(rows, columns=map(str, range(1960, 1969)))
    assert read(frame.to_csv(index=False)).frame.equals(frame)


def test_a_column_may_begin_late(read):
    late = ["", ""] * 50 + ["1,5", "2,25"] * 10
    text = lines("a;b;c", *(f"{i * 7 % 11};{i % 3};{cell}" for i, cell in enumerate(late)))
    assert read(text).frame["c"].dropna().tolist() == [1.5, 2.25] * 10


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        (HEADER, "no rows of values"),
        (lines(HEADER, *ROWS[:2]), "2 rows"),
        ("a\n1.5\n2.5\n3.5\n4.5\n", "1 column"),
        (lines("a,b,a", *ROWS), "more than one column is called 'a'"),
        (lines(HEADER, "about 40,1.5,2.5", *ROWS), "'age' has 'about 40' in row 1"),
        (lines(HEADER, *ROWS, "1,2,3,4,5,6"), "line 32 has 6 values"),
        (lines(HEADER, "1,2,3,4,5,6", *ROWS), "line 2 has 6 values"),
        (lines(HEADER, *ROWS, "1,2,3,4"), "line 32 has 4 values"),
        (lines(HEADER, *ROWS[:9], '1,"2,3', *ROWS), "quotation mark"),
        (
            lines("a,b,c,d", *(f"{r},{'x' if i % 20 else chr(34)}" for i, r in enumerate(ROWS))),
            "rows later",
        ),
        (CSV.replace(",", " "), "quotes round a name with spaces"),
        (lines("a,b", *(f"{i * 37 % 101},{i},{i % 5}" for i in range(30))), "Name every column"),
        (CSV.replace(".", ","), "decimal commas need quotes"),
        (lines(HEADER, *ROWS, "40,12%,2.5"), "'income' has '12%"),
        (SEMICOLONS + "40;1.5;2,5\n", "'income' has '1.5"),
        (CLEAN.corr().round(6).to_csv(), "covariance or correlation matrix"),
        (bytes(range(256)), "not text"),
        (b"PK\x03\x04 torn", "not a readable workbook"),
        (b"PAR1 torn", "not a readable Parquet"),
        ("/knowledge\naddtemporal\n1 a b c\n2 d e\n", "--knowledge"),
        ("Graph Nodes:\na;b\n\nGraph Edges:\n1. a --> b\n", "--graph"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_files_are_refused_with_the_cause(read, text, message):
    with pytest.raises(InputError, match=f"table.csv: .*{re.escape(message)}"):
        read(text).checked()


def test_bad_paths(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="is a folder"):
        read_table(tmp_path)


def test_faults_beyond_the_first_megabyte_are_not_misread(read):
    many = ROWS * 2_000
    assert len(read(lines(HEADER, *many, "# late", *ROWS)).frame) == 60_030
    assert np.isnan(read(lines(HEADER, *many, "1,-,3")).frame.iloc[-1, 1])
    with pytest.raises(InputError, match="'n/k' in row 60,001"):
        read(lines(HEADER, *many, "1,n/k,3", *ROWS)).checked()


def test_large_files_are_refused_before_they_are_parsed(read, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "read_cells", None)
    monkeypatch.setattr(sheets, "CalamineWorkbook", None)
    wide = [",".join(f"v{j}" for j in range(20_000)), *[",".join(["1.25"] * 20_000)] * 20]
    with pytest.raises(InputError, match=r"20,000 variables are more than the limit"):
        read(lines(*wide))
    # Sparse files: they have the size, but take no room.
    for start, size, message in [(CSV * 2_000, 5e9, "200,000,000"), ("PK\x03\x04", 1e8, "64 MB")]:
        with (tmp_path / "huge").open("w", encoding="utf-8") as file:
            file.write(start)
            file.truncate(int(size))
        with pytest.raises(InputError, match=message):
            read_table(tmp_path / "huge")


@pytest.mark.parametrize(
    "options",
    [
        {"exclude": "agee"},
        {"kinds": {"agee": "ordinal"}},
        {"missing": {"agee": 9}},
        {"group": "agee"},
    ],
)
def test_a_misspelt_column_is_refused_before_the_rows_are_parsed(read, monkeypatch, options):
    monkeypatch.setattr(delimited, "read_cells", None)
    with pytest.raises(InputError, match="did you mean 'age'"):
        read(CSV, **options)


def test_unpacking_stops_at_a_limit(read, monkeypatch):
    monkeypatch.setattr(packed, "MAX_UNPACKED_BYTES", 100)
    with pytest.raises(InputError, match="unpacks to more than the limit"):
        read(gzip.compress(CSV.encode()))


COVARIANCES = [
    '"50"\n"a" "b" "c"\n4\n.6 1\n-.1 0 9\n',
    "50\na b c\n4\n.6 1\n-.1 0 9\n\n/knowledge\naddtemporal\n1 a\n2 b c\n",
    gzip.compress(b"50\na b c\n4\n.6 1\n-.1 0 9", mtime=0),
    "50\na b c\n4.0\n .6 1.0\n -.10 .00 9",
    "/Covariance\r\n50\r\na\tb\tc\t\r\n4\r\n.6\t1\r\n-.1\t0\t9\r\n\r\n",
    "50,,\na,b,c\n4,,\n0.6,1,\n-0.1,0,9\n",
    "50;;\na;b;c\n4;;\n0,6;1;\n-0,1;0;9\n",
    "// square\n50\na b c\n4 .6 -.1\n.6 1 0\n-.1 0 9\n",
]


@pytest.mark.parametrize("text", COVARIANCES)
def test_covariance_files(read, text):
    sample = read(text).dataset()
    assert (sample.names, sample.size, sample.rows) == (("a", "b", "c"), 50, None)
    assert np.allclose(sample.correlation, [[1, 0.3, -0.1 / 6], [0.3, 1, 0], [-0.1 / 6, 0, 1]])
    assert np.isclose(read(text, exclude=["b"]).dataset().correlation[0, 1], -0.1 / 6)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("50\na b c\n1\n.5 1", "2 rows for 3 names"),
        ("50\na b c\n1\n.5 1\n.5 1", "row of 'c' has 2 values, not 3"),
        ("50\na b\n1\nx 1", "row of 'b'"),
        ("50\na b\n1\n2 1", "positive definite"),
        ("50\na b\n1 .2\n.3 1", "symmetric"),
        ("/covariance\na b\n1\n.5 1", "the sample size"),
    ],
)
def test_bad_covariance_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text).dataset()


PIECES = [
    *',;\t "\n\n\n#-.',
    "\r",
    "1",
    "25",
    "3.5",
    "4,5",
    "a",
    "b c",
    "NA",
    "1,2,3\n",
    "4;5\n",
    "é",
]


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=30))
def test_any_file_gives_a_table_or_our_error(read, content):
    try:
        sample = read(content).dataset()
    except InputError:
        return
    assert sample.observed is not None or np.isfinite(sample.correlation).all()


@settings(seeded, max_examples=60)
@given(
    st.lists(
        st.text('aéßµ°Äžλ中1 ,;"()/', max_size=6).map("x{}y".format),
        min_size=2,
        max_size=5,
        unique=True,
    ),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
    st.integers(0, 999),
)
def test_written_tables_read_back_exactly(read, names, separator, decimal, encoding, index, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(6, len(names))) * 10.0 ** rng.integers(-9, 9, len(names))
    frame = pd.DataFrame(values, columns=names)
    text = frame.to_csv(sep=separator, decimal=decimal, index=index)
    pd.testing.assert_frame_equal(read(text.encode(encoding)).frame, frame, check_exact=True)


@settings(seeded, max_examples=80)
@given(st.integers(0, 10**6), st.sampled_from(",;\t|"), st.sampled_from([0, 1, 2]))
def test_a_written_table_of_any_kinds_checks_like_its_frame(read, seed, separator, quoting):
    rng = np.random.default_rng(seed)
    size = int(rng.choice([15, 40, 200]))
    makers = [
        lambda: rng.normal(size=size).round(3),
        lambda: rng.integers(1, 6, size),
        lambda: rng.choice(["yes", "no"], size),
        lambda: rng.choice(["New York", "Bath, UK", "a;b", 'the "Bay"', "None"], size),
        lambda: rng.choice(["18-24", "25-34", "65+"], size),
        lambda: [f"P{i}" for i in range(size)],
    ]
    chosen = [*rng.integers(0, 4, 2), *rng.integers(0, 6, rng.integers(0, 5))]
    frame = pd.DataFrame(
        {f"col {chr(97 + j)}": makers[k]() for j, k in enumerate(rng.permutation(chosen))}
    )
    frame = frame.mask(rng.random(frame.shape) < rng.choice([0, 0.1]))
    frame = frame[frame.count(axis=1) > frame.shape[1] // 2]
    ours = read(frame.to_csv(index=False, sep=separator, quoting=quoting)).dataset()
    expected = as_dataset(frame)
    assert ours.columns == expected.columns
    assert np.array_equal(ours.rows, expected.rows, equal_nan=True)
