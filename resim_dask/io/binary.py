"""The formats that store their own names and types: Parquet, Stata, SPSS, SAS, R and numpy."""

import re
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from resim_dask.data.checks import as_frame
from resim_dask.data.choices import Choices
from resim_dask.data.labels import number
from resim_dask.errors import InputError
from resim_dask.io.delimited import HeaderCheck
from resim_dask.io.packed import first_bytes
from resim_dask.wording import listed


def read_binary(path: Path, choices: Choices, check: HeaderCheck) -> pd.DataFrame | None:
    """None if the file is in none of these formats."""
    start = first_bytes(path)
    for name, (magic, read) in _FORMATS.items():
        if re.match(magic, start):
            try:
                return as_frame(read(path, choices, check))
            except InputError:
                raise
            # Each library has errors of its own for a damaged file, and not always the same.
            except Exception as error:
                raise InputError(f"is not a readable {name} file: {error!s:.200}") from None
    return None


def _parquet(path: Path, _: Choices, check: HeaderCheck) -> Any:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        check(file.metadata.num_rows, file.schema_arrow.names)
        return file.read()


def _feather(path: Path, *_: Any) -> Any:
    return pd.read_feather(path)


def _numpy(path: Path, _: Choices, check: HeaderCheck) -> Any:
    array = np.load(path, mmap_mode="r", allow_pickle=False)
    if array.ndim == 2:
        check(len(array), [f"X{j + 1}" for j in range(array.shape[1])])
    return np.array(array)


def _r(reader: str, path: Path, *_: Any) -> Any:
    try:
        import rdata
    except ImportError:
        raise InputError("is an R file; pip install 'resim-dask[r]' to read it") from None
    with warnings.catch_warnings(action="ignore"):
        content = getattr(rdata, reader)(path)
    if reader == "read_rds":
        return content
    frames = [name for name, each in content.items() if isinstance(each, pd.DataFrame)]
    if len(frames) != 1:
        raise InputError(f"holds {listed(map(str, content))}; save one data frame with saveRDS")
    return content[frames[0]]


def _labelled(reader: str, path: Path, choices: Choices, check: HeaderCheck) -> Any:
    """A column whose values all have labels is categorical, or ordinal if SPSS says so."""
    import pyreadstat

    read = getattr(pyreadstat, reader)
    about = read(path, metadataonly=True)[1]
    check(about.number_rows or 0, about.column_names)
    # pandas reads Stata's values far sooner, but does not say whose the labels are.
    stata = reader == "read_dta"
    frame, about = (pd.read_stata(path, convert_categoricals=False), about) if stata else read(path)
    codes, declared = choices.codes(about.column_names), choices.declared(about.column_names)
    for name, labels in about.variable_value_labels.items():
        gaps = {number(code) for code in codes.get(name, ())}
        gaps |= {value for value, label in labels.items() if label in codes.get(name, ())}
        frame[name] = frame[name].mask(frame[name].isin(gaps - {None}))
        values = sorted(frame[name].dropna().unique())
        if declared.get(name) != "continuous" and set(values) <= set(labels):
            ordinal = "ordinal" in (about.variable_measure.get(name), declared.get(name))
            levels = list(dict.fromkeys(labels[value] for value in values))
            frame[name] = pd.Categorical(frame[name].map(labels), levels, ordered=ordinal)
    return frame


_FORMATS: dict[str, tuple[bytes, Callable[[Path, Choices, HeaderCheck], Any]]] = {
    "Parquet": (rb"PAR1", _parquet),
    "Feather": (rb"ARROW1\0", _feather),
    "numpy": (rb"\x93NUMPY", _numpy),
    "Stata": (rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01", partial(_labelled, "read_dta")),
    "SPSS": (rb"\$FL[23]@", partial(_labelled, "read_sav")),
    "SAS": (rb"\0{12}\xc2\xea\x81\x60", partial(_labelled, "read_sas7bdat")),
    "SAS transport": (rb"HEADER RECORD\*{7}LIB", partial(_labelled, "read_xport")),
    "R": (rb"X\n\0\0\0", partial(_r, "read_rds")),
    "RData": (rb"RDX[23]\n", partial(_r, "read_rda")),
}
