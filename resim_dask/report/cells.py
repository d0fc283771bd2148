"""Slice a cube by label, and keep to its finished cells."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from resim_dask.cube_terms import CELL, DONE, STATES
from resim_dask.errors import InputError, look_up

_DIMENSIONS = (*CELL, "iteration", "measure", "count", "cause", "effect")
SOURCES = ("family", "network", "generator")
_PLAIN = {"hidden": 0, "graph": "uniform"}
# A larger cube is read a piece at a time.
PIECE_CELLS = 250_000


class NothingToShow(InputError):
    """The chosen cells are unfinished, or lack the value that was asked for."""


def checked(cube: xr.Dataset, *studies: str) -> xr.Dataset:
    """The cube with its labels and status in memory, and no dimension lost to `sel`."""
    if not isinstance(cube, xr.Dataset) or "status" not in cube or "study" not in cube.attrs:
        raise InputError("expected a cube, as `open_cube` and `run_study` return it")
    if studies and kind(cube) not in studies:
        raise InputError(f"this needs a {' or '.join(studies)} cube, not a {cube.study} cube")
    # A run writes a cell's status last, so reading it first never trusts an unwritten value.
    cube = cube.copy()
    for name in ("status", *cube.coords):
        cube.variables[name].load()
    if "scenario" not in cube.dims:
        held = [name for name in cube.coords if name not in _DIMENSIONS]
        cube = cube.expand_dims("scenario").assign_coords(
            {name: ("scenario", [cube[name].item()]) for name in held}
        )
    for name in _DIMENSIONS[1:]:
        if name in cube.coords and name not in cube.dims:
            cube = cube.expand_dims(name)
    return cube


def kind(cube: xr.Dataset) -> str:
    """Its study; or "scores" for any other study, which reports a `score` along `measure`."""
    return "scores" if "score" in cube else str(cube.attrs["study"])


def attribute(cube: xr.Dataset, name: str) -> dict[str, Any]:
    """`job` or `versions`: JSON in what `open_cube` gives, a mapping in what xarray opens."""
    value = cube.attrs.get(name, {})
    return dict(json.loads(value) if isinstance(value, str) else value)


def scenarios(cube: xr.Dataset) -> pd.DataFrame:
    """A row for each scenario and a column for each setting, in the job's order."""
    names = [
        str(name)
        for name, coordinate in cube.coords.items()
        if coordinate.dims == ("scenario",) and name != "scenario"
    ]
    # Zarr lists arrays in no fixed order.
    first = (attribute(cube, "job").get("scenarios") or [{}])[0]
    first = dict.fromkeys([*SOURCES, *first])
    names = [name for name in first if name in names] + sorted(set(names) - set(first))
    columns = {name: _labels(cube[name]) for name in names}
    # Where a job mixes sources, some settings are blank or plain throughout.
    columns = {
        name: values
        for name, values in columns.items()
        if "" not in values or set(values) - {"", _PLAIN.get(name)}
    }
    return pd.DataFrame(columns, index=range(cube.sizes["scenario"]))


def with_settings_of(cube: xr.Dataset, frame: pd.DataFrame) -> pd.DataFrame:
    """Rows from a part of the cube, under the whole's settings: blank if none of them has one."""
    others = [name for name in frame if name not in cube.coords or name in _DIMENSIONS]
    return frame.reindex(columns=[*scenarios(cube), *others], fill_value="")


def _labels(coordinate: xr.DataArray) -> list[Any]:
    """A setting that does not apply to a scenario is blank."""
    return ["" if value != value else value for value in coordinate.values.tolist()]


def varying(settings: pd.DataFrame) -> list[str]:
    return [name for name in settings if settings[name].nunique() > 1]


def label(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else " ".join(str(value).split())


def describe(settings: Mapping[Any, Any]) -> str:
    """Such as "family sine, samples 300"."""
    return ", ".join(f"{name} {label(value)}" for name, value in settings.items() if value != "")


def select(cube: xr.Dataset, **where: Any) -> xr.Dataset:
    """The part of a cube with the given labels: `select(cube, family="sine", samples=[100, 300])`.

    A key is a scenario setting or a dimension. No dimension is dropped.
    """
    cube = checked(cube)
    coordinates = {str(name): cube[name] for name in (*cube.dims, *cube.coords)}
    keep: dict[Any, np.ndarray] = {}
    for name, wanted in where.items():
        coordinate = look_up(coordinates, name, "coordinate")
        have = pd.Series(_labels(coordinate))
        wanted = list(wanted) if pd.api.types.is_list_like(wanted) else [wanted]
        if absent := set(wanted) - set(have):
            choices = ", ".join(map(label, have.unique()[:30]))
            raise InputError(f"the cube has no {name} {absent.pop()!r}; choose from {choices}")
        (dimension,) = coordinate.dims
        keep[dimension] = keep.get(dimension, True) & have.isin(wanted).to_numpy()
        if not keep[dimension].any():
            raise InputError(f"the cube has nothing with {describe(where)}")
    return cube.isel({dim: np.flatnonzero(mask) for dim, mask in keep.items() if not mask.all()})


def started(cube: xr.Dataset) -> xr.Dataset:
    """The cube, if any of its cells is finished."""
    cube = checked(cube)
    if not tally(cube)["done"]:
        raise NothingToShow(
            f"none of the {cube['status'].size:,} cells is finished; `resim run` computes them"
        )
    return cube


def pieces(cube: xr.Dataset) -> Iterator[xr.Dataset]:
    """Runs of scenarios that fit in memory, less the replicates with no finished cell."""
    if cube["status"].size <= PIECE_CELLS:
        yield cube
        return
    status = cube["status"].transpose(*CELL).values
    first, kept = 0, np.zeros(1, np.intp)
    for scenario, states in enumerate(status):
        own = np.flatnonzero((states == DONE).any(axis=0))
        both = np.union1d(kept, own) if len(own) else kept
        if scenario > first and (scenario + 1 - first) * len(states) * len(both) > PIECE_CELLS:
            yield cube.isel(scenario=slice(first, scenario), replicate=kept)
            first, both = scenario, np.union1d([0], own)
        kept = both
    yield cube.isel(scenario=slice(first, None), replicate=kept)


def finished(cube: xr.Dataset) -> xr.Dataset:
    """Every per-cell variable in memory, NaN wherever the cell is not done."""
    done = cube["status"].variable == DONE
    cube = cube.drop_dims(["iteration", "count", "cause", "effect"], errors="ignore")
    masked = {
        name: array.variable.compute().astype(float).where(done)
        for name, array in cube.data_vars.items()
        if name != "status"
    }
    return cube.assign(masked).transpose(*CELL, ...)


def tally(cube: xr.Dataset) -> dict[str, int]:
    status = cube["status"].values
    return {name: int(np.count_nonzero(status == code)) for name, code in STATES.items()}


def progress(cube: xr.Dataset) -> str:
    """A sentence that says how many cells are finished."""
    counts = tally(cube)
    done, total = counts.pop("done"), cube["status"].size
    if done == total > 0:
        return f"All {total:,} cells are finished."
    lacking = ", ".join(f"{count:,} {state}" for state, count in counts.items() if count)
    return f"Partial cube: {done:,} of {total:,} cells are finished ({lacking or 'none planned'})."


def tidy(
    cube: xr.Dataset, columns: Mapping[str, xr.DataArray], dims: Sequence[str]
) -> pd.DataFrame:
    """Arrays as columns, after the scenario's settings and the labels of the other `dims`."""
    sizes = {name: cube.sizes[name] for name in dims}
    positions = dict(zip(dims, np.indices(tuple(sizes.values())), strict=True))
    frame = scenarios(cube).iloc[positions.pop("scenario").ravel()].reset_index(drop=True)
    for name, position in positions.items():
        frame[name] = np.array(cube[name].values.tolist())[position.ravel()]
    for name, array in columns.items():
        frame[name] = array.variable.set_dims(sizes).values.ravel()
    return frame
