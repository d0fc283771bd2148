"""Compare a job with a store: refuse what would alter stored values, and find what is missing."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from resim_dask.errors import InputError
from resim_dask.sweep.grid import ANOTHER_STORE, DONE, Grid
from resim_dask.sweep.location import Location
from resim_dask.sweep.protocol import Layout, Study
from resim_dask.sweep.store import Stored


@dataclass(frozen=True)
class Plan:
    """Arrays are scenario × method × replicate, on the grid that holds both store and job."""

    study: Study
    layout: Layout
    stored: Stored | None
    grid: Grid
    identity: dict[str, Any]
    status: np.ndarray
    iterations_done: np.ndarray
    # The iterations that the job asks of each method.
    iterations: np.ndarray
    # The number of cells in the job, and those of them to compute.
    asked: int
    todo: np.ndarray

    @classmethod
    def make(cls, study: Study, location: Location) -> Self:
        layout, stored = study.layout(), Stored.read(location)
        if stored and (kind := stored.root.attrs["study"]) != study.kind:
            raise InputError(
                f"study: {location} holds a {kind} study, not {study.kind}. {ANOTHER_STORE}"
            )
        grid = stored.grid.holding(layout) if stored else Grid.of(layout)
        status, done = np.zeros(grid.shape, np.int8), np.zeros(grid.shape, np.int32)
        if stored:
            held = tuple(map(slice, stored.grid.shape))
            # Zeros that are never written take no memory.
            for new, old in ((status, stored.status), (done, stored.iterations_done)):
                np.copyto(new[held], old, where=old != 0)
        governed = {
            field: grid.positions(replace(layout, scenarios=scenarios))[0]
            for field, scenarios in layout.governed.items()
        }
        filled = (status == DONE).any(axis=2) | done.any(axis=2)
        identity = _merged_identity(study, stored, governed, filled.any(axis=1), location)
        identity |= _numerics(layout, identity, compress(grid.methods, filled.any(0)), location)
        scenarios, methods = grid.positions(layout)
        iterations = np.zeros(len(grid.methods), np.int32)
        iterations[methods] = list(layout.methods.values())
        todo = np.zeros(grid.shape, bool)
        todo[np.c_[scenarios], methods, : layout.replicates] = True
        asked = int(todo.sum())
        todo &= (status != DONE) | (done < iterations[:, None])
        return cls(study, layout, stored, grid, identity, status, done, iterations, asked, todo)

    @property
    def missing(self) -> int:
        return int(np.count_nonzero(self.todo))

    def work(self, scenario: int) -> np.ndarray:
        """Method × replicate: the new iterations of each cell to do, counting at least one."""
        new = self.iterations[:, None] - self.iterations_done[scenario]
        return np.maximum(new, 1) * self.todo[scenario]


def _merged_identity(
    study: Study,
    stored: Stored | None,
    governed: dict[str, list[int]],
    filled: np.ndarray,
    location: Location,
) -> dict[str, Any]:
    """Each field's `value` and, unless it governs them all, the positions of its `scenarios`.

    A field may change until one of those is `filled` with a cell, so that a user can mend a
    plug-in that failed everywhere.
    """
    identity = dict(stored.record["identity"]) if stored else {}
    changes = []
    for field, value in json.loads(json.dumps(study.identity())).items():
        old, new = identity.get(field, {"value": value}), {"value": value}
        if field in governed:
            new["scenarios"] = sorted({*old.get("scenarios", ()), *governed[field]})
        if filled[new.get("scenarios", ...)].any():
            changes += _changes(field, old["value"], value)
        identity[field] = new
    if changes:
        raise InputError(
            f"this job would alter values stored in {location}. {'; '.join(changes)}. "
            + ANOTHER_STORE
        )
    return identity


def _numerics(
    layout: Layout, identity: dict[str, Any], filled: Iterable[str], location: Location
) -> dict[str, Any]:
    """The fields of the identity that hold the versions of the job's methods."""
    field = "numerics version of {}".format
    fields = {field(label): {"value": layout.numerics.get(label, 1)} for label in layout.methods}
    for label in filled:
        # Format 1 recorded none for a method, and all were at 1.
        old = identity.get(field(label), {"value": 1})
        if (new := fields.get(field(label), old)) != old:
            raise InputError(
                f"{location} holds cells of {label} at numerics version {old['value']}, and this "
                f"release computes other values (version {new['value']}). Leave {label} out of "
                "the job, or give the job another store."
            )
    return fields


def _changes(field: str, old: Any, new: Any) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            change
            for key in old | new
            for change in _changes(f"{field}.{key}", old.get(key), new.get(key))
        ]
    return [] if old == new else [f"{field}: the store has {old!r:.60}, the job {new!r:.60}"]
