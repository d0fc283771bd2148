"""The BDeu likelihood (Heckerman, Geiger and Chickering 1995) of a set of categorical variables.

A cell is a combination of their levels. Each level's rows are a set of bits, so a cell's count is
the population count of an intersection. Successive sets start alike and share those of their start.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from resim_dask.jit import inline, kernel, step
from resim_dask.scores.lanes import LANES, both, load, ones, plus, repeated, store, total

# The prior's weight in rows, spread evenly over the cells.
PRIOR_ROWS = 2.0
# With more intersections than this, it is quicker to go through the rows.
_MAX_CELLS = 512
_LOG_GAMMA_PRIOR = math.lgamma(PRIOR_ROWS)
_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2


class Counts(NamedTuple):
    values: np.ndarray
    # Per variable: its number of levels, 0 if it is not counted; and its first row in `bits`.
    levels: np.ndarray
    first_level: np.ndarray
    # The rows of each cell and level, and how many each cell has. The cells that occur among the
    # first d variables in `held` are ends[d] up to ends[d + 1]; -1 follows the last variable.
    bits: np.ndarray
    sizes: np.ndarray
    held: np.ndarray
    ends: np.ndarray
    # For going through the rows: each one's cell, and a hash table of cells and their counts.
    cells: np.ndarray
    slots: np.ndarray
    # [i, j] if j is a function of i. Of two copies, the later is a function of the earlier.
    determines: np.ndarray
    kept: np.ndarray
    # [cells, count]: `_log_rising` for a table of that many cells, where both are few.
    rising: np.ndarray


def new_counts(values: np.ndarray, levels: np.ndarray) -> Counts:
    variables, size = values.shape
    first_level = _MAX_CELLS + np.append(0, levels.cumsum())
    bits = np.empty((first_level[-1], -(-size // (64 * LANES)) * LANES), np.int64)
    bits[0], bits[_MAX_CELLS:] = -1, 0
    determines = np.zeros((variables, variables), np.bool_)
    _pack(values, levels, first_level, bits, determines)
    ends = np.arange(variables + 2)
    slots = np.zeros((2 << size.bit_length(), 2), np.int64)
    sizes, held = np.full(_MAX_CELLS, size), np.full(variables + 1, -1)
    cells, kept = np.empty(size, np.int64), np.empty(variables, np.int64)
    bitwise = first_level, bits, sizes, held, ends
    return Counts(values, levels, *bitwise, cells, slots, determines, kept, _rising_table())


@cache
def _rising_table() -> np.ndarray:
    table, priors = np.zeros((1024, 256)), PRIOR_ROWS / np.arange(1, 1024)
    np.log(priors[:, None] + np.arange(255)).cumsum(axis=1, out=table[1:, 1:])
    return table


@kernel
def _pack(
    values: np.ndarray,
    levels: np.ndarray,
    first_level: np.ndarray,
    bits: np.ndarray,
    determines: np.ndarray,
) -> None:
    for variable in range(len(values)):
        column, own = values[variable], bits[first_level[variable] :]
        for row in range(len(column) if levels[variable] else 0):
            own[np.uint32(column[row]), row >> 6] |= 1 << (row & 63)
        images = np.empty(levels[variable], np.float64)
        for other in range(len(values)):
            if (0, 0) < (levels[other], -other) < (levels[variable], -variable):
                determines[variable, other] = _is_function(column, values[other], images)


@step
def _is_function(given: np.ndarray, follows: np.ndarray, images: np.ndarray) -> bool:
    for place in range(len(images)):
        images[place] = -1
    for row in range(len(given)):
        level = np.uint32(given[row])
        if images[level] >= 0 and images[level] != follows[row]:
            return False
        images[level] = follows[row]
    return True


@step
def log_likelihood(counts: Counts, members: np.ndarray) -> float:
    """Of one or more variables.

    One that is a function of another costs only the naming of its level for each of the other's.
    BDeu itself would reward a parent that repeats another, for thinning the prior (Suzuki 2017).
    """
    count, naming = 0, 0.0
    for member in members:
        fewest = 0
        for other in members:
            if counts.determines[other, member] and not 0 < fewest < counts.levels[other]:
                fewest = counts.levels[other]
        if fewest:
            naming += fewest * math.log(counts.levels[member])
        else:
            counts.kept[count], count = member, count + 1
    return _bdeu(counts, counts.kept[:count]) - naming


@inline
def _bdeu(counts: Counts, members: np.ndarray) -> float:
    cells, bits, depth = 1.0, counts.bits, len(members) - 1
    for member in members:
        cells = min(cells * counts.levels[member], 1e300)
    prior = PRIOR_ROWS / cells
    base, summed = math.lgamma(prior), -_log_rising(PRIOR_ROWS, _LOG_GAMMA_PRIOR, len(counts.cells))
    for at in range(depth):
        if counts.held[at] != members[at] and not _split(counts, at, members[at]):
            return summed + _by_rows(counts, members, prior, base)
    first, levels = counts.first_level[members[depth]], counts.levels[members[depth]]
    if (counts.ends[depth + 1] - counts.ends[depth]) * (levels - 1) > _MAX_CELLS:
        return summed + _by_rows(counts, members, prior, base)
    known = counts.rising[int(cells)] if cells < len(counts.rising) else counts.rising[0, :1]
    for cell in range(counts.ends[depth], counts.ends[depth + 1]):
        left = counts.sizes[cell]
        for level in range(levels):
            shared = left
            if level < levels - 1:
                tally = repeated(0)
                for at in range(0, bits.shape[1], LANES):
                    tally = plus(
                        tally, ones(both(load(bits, cell, at), load(bits, first + level, at)))
                    )
                shared = total(tally)
            left -= shared
            summed += (
                known[np.uint64(shared)]
                if shared < len(known)
                else _log_rising(prior, base, shared)
            )
    return summed


@step
def _split(counts: Counts, depth: int, variable: int) -> bool:
    """Divide the cells at this depth by the variable's levels; return whether they fit."""
    counts.held[depth], bits, end = -1, counts.bits, counts.ends[depth + 1]
    if end + (end - counts.ends[depth]) * counts.levels[variable] > _MAX_CELLS:
        return False
    for cell in range(counts.ends[depth], counts.ends[depth + 1]):
        for level in range(counts.first_level[variable], counts.first_level[variable + 1]):
            tally = repeated(0)
            for at in range(0, bits.shape[1], LANES):
                rows = both(load(bits, cell, at), load(bits, level, at))
                store(bits, end, at, rows)
                tally = plus(tally, ones(rows))
            counts.sizes[end] = total(tally)
            end += total(tally) > 0
    counts.held[depth], counts.held[depth + 1], counts.ends[depth + 2] = variable, -1, end
    return True


@step
def _by_rows(counts: Counts, members: np.ndarray, prior: float, base: float) -> float:
    cells, slots, mask = counts.cells, counts.slots, len(counts.slots) - 1
    for row in range(len(cells)):
        cells[row] = 0
    for member in members:
        # An odd radix loses no digit when the number overflows.
        radix, column = counts.levels[member] | 1, counts.values[member]
        for row in range(len(cells)):
            cells[row] = cells[row] * radix + np.int32(column[row])
    used = 0
    for cell in cells:
        slot = np.uint64((cell * 0x2545F4914F6CDD1D >> 32) & mask)
        while slots[slot, 1] and slots[slot, 0] != cell:
            slot = np.uint64((np.int64(slot) + 1) & mask)
        # The rows already read make room for the list of slots in use.
        cells[used] = slot
        used += slots[slot, 1] == 0
        slots[slot, 0], slots[slot, 1] = cell, slots[slot, 1] + 1
    summed = 0.0
    for slot in cells[:used]:
        summed += _log_rising(prior, base, slots[slot, 1])
        slots[slot, 1] = 0
    return summed


@inline
def _log_rising(prior: float, base: float, count: int) -> float:
    """ln Γ(prior + count) − ln Γ(prior), where `base` is the latter, with one logarithm."""
    if count == 0:
        return 0.0
    if count < 8:
        product = prior
        for before in range(1, count):
            product *= prior + before
        return math.log(product)
    end = prior + count
    inverse = 1 / end
    series = inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 / 1260))
    return (end - 0.5) * math.log(end) - end + _LOG_ROOT_TWO_PI + series - base
