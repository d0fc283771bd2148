"""Store finished cells, some seconds' worth at a time, while the driver feeds workers."""

import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

import numpy as np
import zarr

from resim_dask.cube_terms import CELL, DONE, FAILED, MISSING
from resim_dask.sweep.batch import Batch, Outcome
from resim_dask.sweep.store import checksums
from resim_dask.sweep.store.chunks import clear_block, read_block, side_by_side
from resim_dask.sweep.store.growth import grow
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from resim_dask.sweep.store.stored import REASON, Stored

# The first cells show soon; later, fewer writes leave more of the machine to the workers.
_FIRST_FLUSH_SECONDS, _FLUSH_SECONDS = 0.5, 3.0
_MOST_BYTES = 2**24
# In the buffer: the status that finished cells have while they are rewritten.
_RESET = "status while rewriting"


class _Rows(NamedTuple):
    # Cell × (scenario, method, replicate), and a value for each cell.
    cells: np.ndarray
    values: np.ndarray


class Writer:
    def __init__(self, location: Location, plan: Plan, check_lock: Callable[[], None]) -> None:
        self._location, self._plan, self._check_lock = location, plan, check_lock
        with location.explaining("write to"):
            check_lock()
            self._arrays = grow(location, _after_discarding(location, plan))
            # For readers that do not check, before a damaged chunk is replaced by a sound one.
            if plan.stored and len(lost := plan.stored.lost):
                _scatter(self._arrays["status"], [_Rows(lost, np.full(len(lost), MISSING))])
        self._thread = ThreadPoolExecutor(1)
        self._flushing: Future[None] | None = None
        self._interval = _FIRST_FLUSH_SECONDS
        self._clear()

    def add(self, batch: Batch, outcome: Outcome) -> None:
        cells = np.column_stack(
            [np.full(len(batch), batch.scenario), batch.methods, batch.replicates]
        )
        done, failed = cells[outcome.done], cells[list(outcome.failures)]
        mended = done[self._plan.status[*done.T] == FAILED]
        extended = done[self._plan.status[*done.T] == DONE]
        stops = batch.stops[outcome.done]
        sums = checksums.of_cells(self._plan.grid.variables, outcome.values, stops)
        rows = [(name, done, values) for name, values in (outcome.values | sums).items()] + [
            (_RESET, extended, np.full(len(extended), MISSING, np.int8)),
            ("iterations_done", done, stops),
            (REASON, failed, np.array(list(outcome.failures.values()), dtype=object)),
            ("status", failed, np.full(len(failed), FAILED, np.int8)),
            ("status", done, np.full(len(done), DONE, np.int8)),
            (REASON, mended, np.full(len(mended), "", dtype=object)),
        ]
        for name, where, values in rows:
            if len(where):
                self._buffer.setdefault(name, []).append(_Rows(where, values))
                self._bytes += where.nbytes + values.nbytes
        if self._bytes > _MOST_BYTES:
            self._flush()

    def tick(self) -> None:
        if self._flushing and not self._flushing.done():
            return
        # A failed write stops the run now, and not when the next slow cell ends.
        self._wait()
        if time.monotonic() - self._since > self._interval and self._buffer:
            self._interval = min(2 * self._interval, _FLUSH_SECONDS)
            self._flush()

    def close(self) -> None:
        try:
            self._flush()
            self._wait()
        finally:
            self._thread.shutdown()

    def _clear(self) -> None:
        self._buffer: dict[str, list[_Rows]] = {}
        self._bytes, self._since = 0, time.monotonic()

    def _wait(self) -> None:
        if self._flushing:
            self._flushing.result()

    def _flush(self) -> None:
        self._wait()
        buffer = self._buffer
        self._clear()
        if buffer:
            self._flushing = self._thread.submit(self._write, buffer)

    def _write(self, buffer: dict[str, list[_Rows]]) -> None:
        def write(name: str) -> None:
            if name in buffer and self._arrays[name].size:
                _scatter(self._arrays[name], buffer[name])

        with self._location.explaining("write to"):
            self._check_lock()
            # The order makes a crash harmless: nothing vouches for values until they are stored.
            if _RESET in buffer:
                _scatter(self._arrays["status"], buffer[_RESET])
            list(side_by_side(write, (*self._plan.grid.variables, REASON)))
            write("iterations_done")
            list(side_by_side(write, checksums.CHECKSUMS))
            write("status")


def _after_discarding(location: Location, plan: Plan) -> Plan:
    """The cells go under the old identity, so that no crash leaves them under the new one."""
    if not (plan.stored and len(plan.discarded)):
        return plan
    arrays = grow(location, replace(plan, identity=plan.stored.record["identity"]))
    for name in ("status", "iterations_done"):
        _scatter(arrays[name], [_Rows(plan.discarded, np.zeros(len(plan.discarded), np.int8))])
    return replace(plan, stored=Stored.read(location))


def _scatter(array: zarr.Array, buffer: list[_Rows]) -> None:
    """Read, change and write each touched chunk once."""
    dims = getattr(array.metadata, "dimension_names", CELL)
    axes = [axis for axis, dim in enumerate(CELL) if dim in dims]
    chunk = np.array(array.chunks[: len(axes)])
    touched: dict[tuple[int, ...], list[_Rows]] = {}
    for _, alike in groupby(buffer, lambda rows: (rows.values.shape[1:], rows.values.dtype)):
        cells, values = map(np.concatenate, zip(*alike, strict=True))
        which, within = np.divmod(cells[:, axes], chunk)
        numbers = np.ravel_multi_index(tuple(which.T), array.cdata_shape[: len(axes)])
        for number, first in zip(*np.unique(numbers, return_index=True), strict=True):
            here = numbers == number
            corner = tuple((which[first] * chunk).tolist())
            touched.setdefault(corner, []).append(_Rows(within[here], values[here]))
    for corner, parts in touched.items():
        region = tuple(slice(low, low + size) for low, size in zip(corner, chunk, strict=True))
        if (block := read_block(array, region)) is None:
            clear_block(array, region)
            block = np.asarray(array[region])
        for within, values in parts:
            if "iteration" in dims:
                # A crash in a longer run may have left iterations past these.
                block[*within.T, values.shape[1] :] = array.fill_value
                block[*within.T, : values.shape[1]] = values
            else:
                block[*within.T] = values
        array[region] = block
