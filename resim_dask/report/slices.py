"""Choose which scenarios to plot together, when they need not form a full grid."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import pandas as pd
import xarray as xr

from resim_dask.cube_terms import DONE
from resim_dask.report import cells


class Comparison(NamedTuple):
    """Scenarios among which `setting` alone varies, in one or more series.

    `setting` is None for those that differ from every other in several settings.
    """

    setting: str | None
    scenarios: list[Any]


def comparisons(cube: xr.Dataset) -> list[Comparison]:
    """Together they hold every scenario: along sample size, other numbers, then names."""
    settings = _settings(cube)
    names = cells.varying(settings)

    def preference(name: str) -> tuple[bool, ...]:
        return (
            name != "samples",
            not all(isinstance(value, int | float) or value == "" for value in settings[name]),
            name == "family",
        )

    found, unseen = [], set(settings.index)
    for name in sorted(names, key=preference):
        others = [other for other in names if other != name]
        groups = (
            [rows.index for _, rows in settings.groupby(others, sort=False)]
            if others
            else [settings.index]
        )
        series = [group for group in groups if len(group) > 1 and unseen.intersection(group)]
        if members := {position for group in series for position in group}:
            found.append(Comparison(name, _labels(cube, members)))
            unseen -= members
    return [*found, Comparison(None, _labels(cube, unseen))] if unseen else found


def typical(cube: xr.Dataset) -> list[Any]:
    """For each family, network and generator, the scenario nearest the middle of the design."""
    settings = _settings(cube)
    across = [name for name in cells.SOURCES if name in settings]
    distance = pd.Series(0, settings.index)
    for name in settings.columns.drop(across):
        counts = settings[name].value_counts()
        commonest = pd.Series(counts.index[counts == counts.max()].tolist())
        numeric = pd.api.types.is_numeric_dtype(commonest)
        if not numeric:
            commonest = settings[name][settings[name].isin(commonest)]
        else:
            commonest = commonest.sort_values()
        distance += settings[name] != commonest.iloc[len(commonest) // 2 if numeric else 0]
    groups = [settings[name] for name in across] or [0] * len(settings)
    return _labels(cube, distance.groupby(groups).idxmin())


def _settings(cube: xr.Dataset) -> pd.DataFrame:
    """The scenarios that have a finished cell, indexed by position."""
    started = (cube["status"] == DONE).any(["estimator", "replicate"]).values
    return cells.scenarios(cube)[started]


def _labels(cube: xr.Dataset, positions: Iterable[int]) -> list[Any]:
    return cube["scenario"].values[sorted(positions)].tolist()
