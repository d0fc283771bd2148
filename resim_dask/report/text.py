"""A cube's summary as plain text, Markdown, LaTeX, CSV or a JSON document."""

import re
from typing import Any

import pandas as pd
import xarray as xr

from resim_dask.errors import look_up
from resim_dask.report import cells, comparison, summary
from resim_dask.report.page import Table
from resim_dask.report.tables import preamble, summary_tables

_LATEX = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


def summary_text(cube: xr.Dataset, format: str = "text") -> str:
    """The summary as `text`, `markdown`, `latex` or `csv`."""
    return look_up(FORMATS, format, "format")(cells.checked(cube))


def summary_document(cube: xr.Dataset) -> dict[str, Any]:
    """The summary as plain lists and dictionaries."""
    cube = summary.outcomes(cube)
    frames = {"summary": summary.summarize(cube)}
    if cube.study == "case":
        frames["published"] = summary.published(cube)
    if cube.study == "resimulation" and {"fsim", "hsim"} <= set(cube["estimator"].values):
        frames["bracketing"] = summary.bracketing(cube)
    if "score" in cube:
        frames["differences"] = comparison.differences(cube)
    if "seconds" in cube:
        frames["seconds"] = comparison.timings(cube)
    records = {name: frame.to_dict("records") for name, frame in frames.items()}
    return {"study": cube.study, "cells": cells.tally(cube), **records}


def _plain(cube: xr.Dataset) -> str:
    # A run in which every cell failed still ends with a summary.
    tables = summary_tables(cube) if cells.tally(cube)["done"] else []
    parts = [f"{table.title}\n{table.text()}" for table in tables]
    return "\n\n".join(["\n".join(preamble(cube)), *parts])


def _markdown(cube: xr.Dataset) -> str:
    def escape(text: str) -> str:
        return re.sub(r"[\\`*_\[\]<>&|$~]", r"\\\g<0>", text)

    parts = [
        f"**{escape(table.title)}**\n\n{table.text('pipe', escape)}"
        for table in summary_tables(cube)
    ]
    return "\n\n".join([escape(" ".join(preamble(cube))), *parts])


def _latex(cube: xr.Dataset) -> str:
    context = " ".join(preamble(cube))
    tables = [_longtable(table, context) for table in summary_tables(cube)]
    return "\n\n".join([r"% Needs \usepackage{booktabs,longtable}", *tables])


def _longtable(table: Table, context: str) -> str:
    """A table that may run over several pages, as a wide study's does."""

    def line(row: list[str]) -> str:
        names = [text.translate(_LATEX) for text in row[: table.labels]]
        figures = [re.sub("^-", "$-$", text.translate(_LATEX)) for text in row[table.labels :]]
        return " & ".join(names + figures) + r" \\"

    columns = ("l" * table.labels).ljust(table.frame.shape[1], "r")
    caption = f"{table.title}. {context}".translate(_LATEX)
    head = [r"\toprule", line(list(table.frame)), r"\midrule"]
    return "\n".join(
        [
            r"{\footnotesize\setlength{\tabcolsep}{3pt}",
            rf"\begin{{longtable}}{{{columns}}}",
            rf"\caption{{{caption}}} \\",
            *head,
            r"\endfirsthead",
            *head,
            r"\endhead",
            *map(line, table.frame.values.tolist()),
            r"\bottomrule",
            r"\end{longtable}}",
        ]
    )


def _csv(cube: xr.Dataset) -> str:
    return as_csv(summary.summarize(cube))


def as_csv(frame: pd.DataFrame) -> str:
    # A spreadsheet would run a label that starts like a formula.
    frame = frame.replace(r"^([=+\-@\t\r])", r"'\1", regex=True)
    return frame.to_csv(index=False, lineterminator="\n").removesuffix("\n")


FORMATS = {"text": _plain, "markdown": _markdown, "latex": _latex, "csv": _csv}
