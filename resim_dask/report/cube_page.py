"""A cube's report: one offline page, and its figures as files."""

from itertools import groupby
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr
import yaml
from markupsafe import Markup

from resim_dask.report import cells, contents, export, tables
from resim_dask.report.page import Section, Table, from_template, write_page

_TITLES = {
    "resimulation": "How well is a learned graph's accuracy estimated?",
    "case": "Estimated accuracy of graphs learned from real data",
    "learners": "How well does each learner find the graph?",
    "selection": "How well are variables selected?",
}
_MEASURES = "AR and AP are the recall and precision of adjacencies, OR and OP those of arrows."
_UNDIRECTED = (
    " An undirected edge counts as no arrow, so OR stays below 1 even for a perfect search."
)


def write_report(
    cube: xr.Dataset, page: str | Path, figures: str | Path | None = None
) -> list[Path]:
    """Write the page, and each figure as PNG and SVG into the folder `figures`; list the files."""
    cube = cells.checked(cube)
    drawn = contents.figures(cube)
    sections = [
        Section(topic, [contents.READING[topic], *(row for each in group for row in each.plot)])
        for topic, group in groupby(drawn, lambda figure: figure.topic)
    ]
    # A case study's result is its table.
    place = 0 if cube.study == "case" else len(sections)
    sections.insert(place, Section("Tables", tables.summary_tables(cube)))
    sections.append(
        Section("Job and provenance", [*_provenance(cube), from_template("fit_figures.html")])
    )
    write_page(
        page, _TITLES.get(cube.study, "How well does each method score?"), sections, _lead(cube)
    )
    written = [Path(page)]
    for figure in drawn if figures is not None else ():
        files = [Path(figures or ".", figure.name + suffix) for suffix in (".png", ".svg")]
        export.save(figure.plot, *files)
        written += files
    return written


def _lead(cube: xr.Dataset) -> list[str]:
    lines = [" ".join(tables.preamble(cube))]
    if cube.study != "selection":
        against_class = cells.attribute(cube, "job").get("against") == "cpdag"
        lines.append(_MEASURES + _UNDIRECTED * (not against_class))
    if cube.sizes["scenario"] > contents.MAX_SCENARIOS:
        lines.append(
            f"A figure shows at most {contents.MAX_SCENARIOS} scenarios. The tables have them all, "
            "and `resim explore` plots any."
        )
    return lines


def _provenance(cube: xr.Dataset) -> list[Any]:
    facts = {name: cube.attrs.get(name) for name in ("study", "seed", "format_version")}
    facts |= cells.attribute(cube, "versions")
    job = yaml.safe_dump(
        cells.attribute(cube, "job"),
        sort_keys=False,
        default_flow_style=None,
        allow_unicode=True,
        width=120,
    )
    return [
        Table("", pd.DataFrame(facts.items(), columns=["what", "value"]), labels=2),
        "The latest job that was run into this cube, with its defaults filled in:",
        Markup("<pre>{}</pre>").format(job),
    ]
