"""Compare a job with a store: refuse what would alter stored values, and find what is missing."""

import json
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, Self

import numpy as np

from resim_dask.cube_terms import DONE, MISSING
from resim_dask.errors import InputError, look_up
from resim_dask.sweep.grid import ANOTHER_STORE, Grid
from resim_dask.sweep.protocol import LEARNER_VERSION, Layout, Study
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.stored import Stored
from resim_dask.wording import counted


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
    # Cell × (scenario, method, replicate): what the store holds and must forget first.
    discarded: np.ndarray

    @classmethod
    def make(cls, study: Study, location: Location, redo: Sequence[str] = ()) -> Self:
        """`redo` names methods, or users' functions and files, whose cells are to be discarded."""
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
        reach = _reach(layout, grid, stored)
        discarded = _discarded(redo, layout, grid, reach, status, done)
        if stored and len(discarded):
            status[*discarded.T] = done[*discarded.T] = MISSING
            stored = replace(stored, status=status[held], iterations_done=done[held])
        filled = (status == DONE).any(axis=2) | done.any(axis=2)
        identity = _merged_identity(study, stored, reach, filled, location)
        identity |= _numerics(layout, identity, compress(grid.methods, filled.any(0)), location)
        scenarios, methods = grid.positions(layout)
        iterations = np.zeros(len(grid.methods), np.int32)
        iterations[methods] = list(layout.methods.values())
        todo = np.zeros(grid.shape, bool)
        todo[np.c_[scenarios], methods, : layout.replicates] = True
        asked = int(todo.sum())
        todo &= (status != DONE) | (done < iterations[:, None])
        return cls(
            study, layout, stored, grid, identity, status, done, iterations, asked, todo, discarded
        )

    @property
    def missing(self) -> int:
        return int(np.count_nonzero(self.todo))

    def discarding(self) -> str:
        """What `redo` discards, in words."""
        scenarios, methods, _ = (np.unique(axis) for axis in self.discarded.T)
        if not len(methods):
            return "The store holds no cell to discard."
        text = (
            f"Discarding {counted(len(self.discarded), 'cell')} of "
            f"{', '.join(self.grid.methods[at] for at in methods)}, in "
            f"{len(scenarios):,} of {counted(len(self.grid.scenarios), 'scenario')}. "
            "The rest are kept."
        )
        if beyond := np.count_nonzero(~self.todo[*self.discarded.T]):
            text += f" This job does not ask for {beyond:,} of them, which will be missing."
        return text

    def work(self, scenario: int) -> np.ndarray:
        """Method × replicate: the new iterations of each cell to do, counting at least one."""
        new = self.iterations[:, None] - self.iterations_done[scenario]
        return np.maximum(new, 1) * self.todo[scenario]


Reach = dict[str, dict[str, list[int]]]


def _reach(layout: Layout, grid: Grid, stored: Stored | None) -> Reach:
    """The positions of the `scenarios` or `methods` that a field governs, in this job or before."""
    reach = {
        field: {"scenarios": grid.positions(replace(layout, scenarios=scenarios))[0]}
        for field, scenarios in layout.governed_scenarios.items()
    } | {
        field: {"methods": [grid.methods.index(label) for label in labels]}
        for field, labels in layout.governed_methods.items()
    }
    before = stored.record["identity"] if stored else {}
    return {
        field: {
            axis: sorted({*at, *before.get(field, {}).get(axis, ())}) for axis, at in own.items()
        }
        for field, own in reach.items()
    }


def _within(reach: dict[str, list[int]]) -> tuple[Any, Any]:
    """An index into scenario × method."""
    return reach.get("scenarios", slice(None)), reach.get("methods", slice(None))


def _discarded(
    redo: Sequence[str],
    layout: Layout,
    grid: Grid,
    reach: Reach,
    status: np.ndarray,
    done: np.ndarray,
) -> np.ndarray:
    if not redo:
        return np.empty((0, 3), np.intp)
    choices = {label: {"methods": [grid.methods.index(label)]} for label in layout.methods}
    for name in {label.partition("(")[0] for label in layout.methods} - set(choices):
        at = [i for i, label in enumerate(grid.methods) if label.partition("(")[0] == name]
        choices[name] = {"methods": at}
    choices |= {edited: own for field, own in reach.items() if (edited := _edited(field))}
    chosen = np.zeros(grid.shape[:2], bool)
    for label in redo:
        chosen[_within(look_up(choices, label, "label to redo"))] = True
    return np.argwhere(chosen[..., None] & ((status != MISSING) | (done > 0)))


def _edited(field: str) -> str | None:
    """The learner, function or file that a field of the identity is the fingerprint of."""
    match = re.fullmatch(f"(?:source of|graph|{LEARNER_VERSION}) (.+)", field)
    return match[1] if match else None


def _merged_identity(
    study: Study, stored: Stored | None, reach: Reach, filled: np.ndarray, location: Location
) -> dict[str, Any]:
    """Each field's `value` and, unless it governs every cell, its reach.

    A field may change until one of its cells is `filled`, so that a user can mend a plug-in that
    failed everywhere.
    """
    identity = dict(stored.record["identity"]) if stored else {}
    changes, edited = [], []
    for field, value in json.loads(json.dumps(study.identity())).items():
        old, own = identity.get(field, {"value": value}), reach.get(field, {})
        if field.startswith(LEARNER_VERSION):
            unrecorded = filled.copy()
            if field in identity:
                unrecorded[_within(old)] = False
            old = {"value": 1} if unrecorded[_within(own)].any() else old
            if filled[_within(own)].any() and old["value"] != value:
                raise _other_numerics(location, _edited(field) or field, old["value"], value)
        if filled[_within(own)].any() and (found := _changes(field, old["value"], value)):
            changes += found
            edited.append(_edited(field))
        identity[field] = {"value": value, **own}
    if changes:
        redo = " ".join(f"--redo {shlex.quote(name)}" for name in edited if name)
        mend = f" Or compute the affected cells again, with {redo}" if all(edited) else ""
        raise InputError(
            f"this job would alter values stored in {location}. {'; '.join(changes)}. "
            f"{ANOTHER_STORE}{mend}"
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
            raise _other_numerics(location, label, old["value"], new["value"])
    return fields


def _other_numerics(location: Location, label: str, old: int, new: int) -> InputError:
    return InputError(
        f"{location} holds cells of {label} at numerics version {old}, and this release computes "
        f"other values (version {new}). Leave {label} out of the job, give the job another store, "
        f"or compute those cells again with --redo {shlex.quote(label)}"
    )


def _changes(field: str, old: Any, new: Any) -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        return [
            change
            for key in old | new
            for change in _changes(f"{field}.{key}", old.get(key), new.get(key))
        ]
    return [] if old == new else [f"{field}: the store has {old!r:.60}, the job {new!r:.60}"]
