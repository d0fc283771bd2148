"""A Panel app that slices a cube by every coordinate."""

import inspect
import json
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from html import escape
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import holoviews as hv
import panel as pn
import param
import xarray as xr

from resim_dask.cube_terms import CELL
from resim_dask.errors import InputError
from resim_dask.report import (
    cells,
    comparison,
    export,
    page,
    plots,
    slices,
    strips,
    summary,
    tables,
    text,
)
from resim_dask.report.contents import DENSITIES, READING, choices
from resim_dask.wording import counted

_SIDEBAR, _MOST_REASONS = 230, 5
# A notebook's dark theme would otherwise put white text on the tables' white rows.
_ON_WHITE = ":host { color: #222; background: #fff; }"


class Explorer(pn.viewable.Viewer):
    """Selectors beside a plot and its tables. In a notebook, display the object itself."""

    choice = param.String(doc="Whatever the reader has changed, as JSON, for the page's address.")

    def __init__(self, cube: xr.Dataset, reasons: Sequence[str] = (), choice: str = "") -> None:
        super().__init__(choice=choice)
        self.header, self.sidebar = _html([]), pn.Column(width=_SIDEBAR + 20)
        self.view = pn.Column(sizing_mode="stretch_width")
        self.downloads = pn.Row(
            *(
                pn.widgets.FileDownload(
                    callback=partial(self.file, suffix),
                    filename=f"slice.{suffix}",
                    label=suffix.upper(),
                    width=70,
                )
                for suffix in ("svg", "png", "csv")
            )
        )
        self._axes: Any = None
        self.update(cube, reasons)

    def __panel__(self) -> pn.Row:
        body = pn.Column(self.header, self.downloads, self.view, sizing_mode="stretch_width")
        return pn.Row(self.sidebar, body, sizing_mode="stretch_width")

    def update(self, cube: xr.Dataset, reasons: Sequence[str] = ()) -> None:
        """Draw a cube, or a later state of it, with the reason of each failed cell."""
        self.cube = cells.checked(cube)
        self.known = summary.outcomes(self.cube)
        commonest = Counter(reasons).most_common(_MOST_REASONS)
        failures = [f"{counted(count, 'cell')} failed: {reason}" for reason, count in commonest]
        self.header.object = _html([cells.progress(self.cube), *failures]).object
        axes = self.cube["status"].shape, self.cube.sizes.get("iteration")
        if axes != self._axes:
            self._axes = axes
            self._make_selectors()
        self._refresh()

    def file(self, suffix: str) -> BytesIO:
        """The whole figure, or the numbers of the chosen cells."""
        if suffix == "csv":
            return BytesIO(text.as_csv(self._numbers()).encode())
        with TemporaryDirectory() as folder:
            export.save(self._figure, path := Path(folder, f"figure.{suffix}"))
            return BytesIO(path.read_bytes())

    def _make_selectors(self) -> None:
        self.plots = choices(self.cube) | {"Cells": plots.cell_status}
        settings, first = cells.scenarios(self.cube), slices.comparisons(self.cube)[0]
        # Checkboxes start on the first comparison, which for a full grid is everything.
        start = settings[self.cube["scenario"].isin(first.scenarios).values]
        roles = [*cells.varying(settings), "measure", "scenario"]
        sizes = ["size"] * (self.cube.study == "resimulation")
        self.plot = _select("plot", list(self.plots), None)
        self.options = {
            "x": _select("axis", roles + sizes, first.setting or "measure"),
            "facet": _select("facet", roles, "measure" if first.setting else "scenario"),
        }
        if "Paired difference" in self.plots:
            methods = self.cube["estimator"].values.tolist()
            self.options["baseline"] = _select(
                "baseline", methods, comparison.baseline_of(self.cube)
            )
        if "Precision against recall" in self.plots:
            self.options["of"] = _select("precision of", ["adjacency", "orientation"], None)
        self.labels = {
            name: _checkboxes(name, strips.ordered(settings[name]), start[name].tolist())
            for name in settings
        }
        for name in ("estimator", "measure"):
            values = self.known[name].values.tolist()
            self.labels[name] = _checkboxes(name, values, set(values) - {"model_error", "SHD"})
        self.ranges = {
            name: _range(name, self.cube.sizes[name])
            for name in ("replicate", "iteration")
            if self.cube.sizes.get(name, 0) > 1
        }
        selects = [self.plot, *self.options.values()]
        self._widgets: dict[str, Any] = (
            {f"_{each.label}": each for each in selects} | self.labels | self.ranges
        )
        self._initial = {name: widget.value for name, widget in self._widgets.items()}
        self._restore()
        for name, widget in self._widgets.items():
            widget.param.watch(self._changed, "value_throttled" if name in self.ranges else "value")
        boxes = [
            part
            for name, widget in self.labels.items()
            for part in (pn.pane.HTML(f"<b>{escape(name)}</b>", margin=(8, 10, 0, 10)), widget)
        ]
        self.sidebar[:] = [*selects, *boxes, *self.ranges.values()]

    def _restore(self) -> None:
        """An address may be mistyped, or another cube's: whatever does not fit is skipped."""
        with suppress(ValueError, TypeError, AttributeError):
            for name, value in json.loads(self.choice).items():
                widget: Any = self._widgets.get(name)
                if name in self.ranges:
                    widget.value = tuple(value) if isinstance(value, list) else value
                elif name in self.labels:
                    widget.value = [each for each in widget.values if each in value]
                elif widget and value in widget.values:
                    widget.value = value

    def _changed(self, *_: Any) -> None:
        values = {name: widget.value for name, widget in self._widgets.items()}
        changed = {name: value for name, value in values.items() if value != self._initial[name]}
        self.choice = json.dumps(changed, separators=(",", ":")) if changed else ""
        with self.view.param.update(loading=True):
            self._refresh()

    def _refresh(self) -> None:
        topic = self.plot.value
        takes = inspect.signature(self.plots[topic]).parameters
        for name, widget in self.options.items():
            widget.disabled = name not in takes
        if "iteration" in self.ranges:
            self.ranges["iteration"].disabled = topic != "Convergence"
        try:
            self.view[:], drawn = self._draw(topic), True
        except InputError as error:
            self.view[:], drawn = [_html([f"Nothing to plot: {error}."])], False
        for button in self.downloads.select(pn.widgets.FileDownload):
            button.param.update(disabled=not drawn)

    def _draw(self, topic: str) -> list[Any]:
        where: dict[str, Any] = {name: widget.value for name, widget in self.labels.items()}
        if empty := [name for name, values in where.items() if not values]:
            raise InputError(f"tick at least one {empty[0]}")
        options = {name: each.value for name, each in self.options.items() if not each.disabled}
        if topic in DENSITIES:
            where["measure"] = DENSITIES[topic]
            options["facet"] = options["facet"].replace("measure", "scenario")
        first, last = self.ranges["replicate"].value if "replicate" in self.ranges else (0, 0)
        self._within = cube = self.known.isel(replicate=slice(first, last + 1))
        if topic == "Convergence":
            cube = self.cube.isel(replicate=slice(first, last + 1))
            if "iteration" in self.ranges:
                cube = cube.isel(iteration=slice(self.ranges["iteration"].value + 1))
        self._where, chosen = where, cells.select(self._within, **where)
        counts = cells.tally(chosen)
        if not counts["done"]:
            topic, options = "Cells", {}
        rows = list(self.plots[topic](cube, **options, **where))
        few = chosen.sizes["scenario"] <= plots.MAX_STATUS_ROWS
        if topic != "Cells" and counts["failed"] and few:
            rows.extend(plots.cell_status(chosen))
        self._figure = hv.Layout(rows).cols(1)
        baseline = self.options["baseline"].value if "baseline" in self.options else None
        chosen = chosen.assign_attrs(baseline=baseline if baseline in where["estimator"] else None)
        facts = [f"In this selection: {' '.join(tables.preamble(chosen))}"]
        numbers = tables.summary_tables(chosen) if counts["done"] else []
        return [_html([READING[topic]]), *map(pn.pane.HoloViews, rows), _html(facts + numbers)]

    def _numbers(self) -> Any:
        if self.plot.value == "Paired difference":
            baseline = self.options["baseline"].value
            where = self._where | {"estimator": [baseline, *self._where["estimator"]]}
            return comparison.differences(cells.select(self._within, **where), baseline)
        chosen = cells.select(self._within, **self._where)
        if not cells.tally(chosen)["done"] or self.plot.value == "Cells":
            return cells.tidy(chosen, {"status": chosen["status"]}, CELL)
        return (comparison.timings if self.plot.value == "Time" else summary.summarize)(chosen)


def _select(name: str, options: list[str], value: str | None) -> pn.widgets.Select:
    return pn.widgets.Select(label=name, options=options, value=value or options[0], width=_SIDEBAR)


def _checkboxes(name: str, values: list[Any], ticked: Any) -> pn.widgets.CheckBoxGroup:
    options = {cells.label(value) or "(none)": value for value in values}
    value = [value for value in values if value in ticked]
    return pn.widgets.CheckBoxGroup(label=name, options=options, value=value, width=_SIDEBAR)


def _range(name: str, size: int) -> Any:
    bounds = {"start": 0, "end": size - 1, "width": _SIDEBAR}
    if name == "iteration":
        return pn.widgets.IntSlider(label="last iteration", value=size - 1, **bounds)
    return pn.widgets.IntRangeSlider(label=name, value=(0, size - 1), **bounds)


def _html(parts: list[Any]) -> pn.pane.HTML:
    markup, styles = "".join(page.html(part) for part in parts), [page.stylesheet(), _ON_WHITE]
    return pn.pane.HTML(markup, stylesheets=styles, disable_math=True, sizing_mode="stretch_width")
