"""A Panel app that slices a cube by every coordinate."""

import inspect
import os
import socket
from collections.abc import Callable
from html import escape
from typing import Any

import panel as pn
import xarray as xr

from resim_dask.errors import InputError
from resim_dask.report import cells, page, plots, slices, strips, summary, tables
from resim_dask.report.contents import READING, choices

_DENSITIES = {"F1 density": "f1", "Model error density": "model_error"}
_SIDEBAR = 230


class Explorer(pn.viewable.Viewer):
    """Selectors beside a plot and its tables. In a notebook, display the object itself."""

    def __init__(self, cube: xr.Dataset) -> None:
        super().__init__()
        self.cube = cells.checked(cube)
        self.known = summary.outcomes(self.cube)
        self.plots = choices(self.cube) | {"Cells": plots.cell_status}
        settings = cells.scenarios(self.cube)
        first = slices.sweeps(self.cube)[0]
        # Checkboxes start on the first sweep, which for a full grid is everything.
        start = cells.scenarios(cells.select(self.cube, scenario=first.scenarios))
        roles = [*cells.varying(settings), "measure", "scenario"]
        sizes = ["size"] * (self.cube.study == "resimulation")
        self.plot = _select("plot", list(self.plots), None)
        self.x = _select("axis", roles + sizes, first.setting or "measure")
        self.facet = _select("facet", roles, "measure" if first.setting else "scenario")
        self.labels = {
            name: _checkboxes(name, strips.ordered(settings[name]), start[name].tolist())
            for name in settings
        }
        for name in ("estimator", "measure"):
            values = self.known[name].values.tolist()
            self.labels[name] = _checkboxes(name, values, set(values) - {"model_error"})
        self.ranges = {
            name: _range(name, self.cube.sizes[name])
            for name in ("replicate", "iteration")
            if self.cube.sizes.get(name, 0) > 1
        }
        self.view = pn.Column()
        for widget in (self.plot, self.x, self.facet, *self.labels.values()):
            widget.param.watch(self._refresh, "value")
        for widget in self.ranges.values():
            widget.param.watch(self._refresh, "value_throttled")
        self._refresh()

    def __panel__(self) -> pn.Row:
        sidebar: list[Any] = [self.plot, self.x, self.facet]
        for name, widget in self.labels.items():
            sidebar += [pn.pane.HTML(f"<b>{escape(name)}</b>", margin=(8, 10, 0, 10)), widget]
        return pn.Row(pn.Column(*sidebar, *self.ranges.values()), self.view)

    def _refresh(self, *_: Any) -> None:
        topic = self.plot.value
        takes = inspect.signature(self.plots[topic]).parameters
        self.x.disabled, self.facet.disabled = "x" not in takes, "facet" not in takes
        if "iteration" in self.ranges:
            self.ranges["iteration"].disabled = topic != "Convergence"
        try:
            self.view[:] = [_html([READING[topic]]), *self._draw(topic)]
        except InputError as error:
            self.view[:] = [_html([f"Nothing to plot: {error}."])]

    def _draw(self, topic: str) -> list[Any]:
        where: dict[str, Any] = {name: widget.value for name, widget in self.labels.items()}
        if empty := [name for name, values in where.items() if not values]:
            raise InputError(f"tick at least one {empty[0]}")
        if topic in _DENSITIES:
            where["measure"] = _DENSITIES[topic]
        roles = {"x": self.x, "facet": self.facet}
        options = {name: widget.value for name, widget in roles.items() if not widget.disabled}
        if topic in _DENSITIES and options["facet"] == "measure":
            options["facet"] = "scenario"
        first, last = self.ranges["replicate"].value if "replicate" in self.ranges else (0, 0)
        known = cube = self.known.isel(replicate=slice(first, last + 1))
        if topic == "Convergence":
            cube = self.cube.isel(replicate=slice(first, last + 1))
            if "iteration" in self.ranges:
                cube = cube.isel(iteration=slice(self.ranges["iteration"].value + 1))
        rows = [pn.pane.HoloViews(row) for row in self.plots[topic](cube, **options, **where)]
        chosen = cells.select(known, **where)
        return [*rows, _html([" ".join(tables.preamble(chosen)), *tables.summary_tables(chosen)])]


def serve(cube: xr.Dataset, port: int, announce: Callable[[str], None]) -> None:
    """Serve on loopback until interrupted, and announce the address. Port 0 is any free one."""
    cube = cells.started(cube)
    try:
        # The port must be known first: only pages from it may open a session.
        with socket.create_server(("127.0.0.1", port)) as probe:
            port = probe.getsockname()[1]
        server = pn.serve(
            lambda: Explorer(cube),
            address="127.0.0.1",
            port=port,
            websocket_origin=[f"127.0.0.1:{port}", f"localhost:{port}"],
            title="resim explore",
            show=False,
            start=False,
            verbose=False,
        )
    except OSError as error:
        raise InputError(
            f"cannot use port {port}: {os.strerror(error.errno or 0)}; choose another"
        ) from None
    announce(f"http://127.0.0.1:{port}/")
    server.run_until_shutdown()


def _select(name: str, options: list[str], value: str | None) -> pn.widgets.Select:
    return pn.widgets.Select(label=name, options=options, value=value or options[0], width=_SIDEBAR)


def _checkboxes(name: str, values: list[Any], ticked: Any) -> pn.widgets.CheckBoxGroup:
    options = {cells.label(value): value for value in values}
    value = [value for value in values if value in ticked]
    return pn.widgets.CheckBoxGroup(label=name, options=options, value=value, width=_SIDEBAR)


def _range(name: str, size: int) -> Any:
    bounds = {"start": 0, "end": size - 1, "width": _SIDEBAR}
    if name == "iteration":
        return pn.widgets.IntSlider(label="last iteration", value=size - 1, **bounds)
    return pn.widgets.IntRangeSlider(label=name, value=(0, size - 1), **bounds)


def _html(parts: list[Any]) -> pn.pane.HTML:
    text = "".join(page.html(part) for part in parts)
    return pn.pane.HTML(text, stylesheets=[page.stylesheet()], disable_math=True, width=1000)
