"""A Metropolis-Hastings sampler over the effects of a logistic model, with the prior of slab.py.

A coefficient is proposed from what its posterior would be if the log likelihood were quadratic
about 0, and the true likelihood decides.
"""

import math
from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper, inline, kernel, step
from resim_dask.selection.classes import Classes
from resim_dask.selection.design import Design
from resim_dask.selection.logistic import (
    LOG_ODDS,
    RESIDUAL,
    WEIGHT,
    evaluate,
    return_class,
    take_class,
)
from resim_dask.selection.membership import Membership, count_in, entry_odds
from resim_dask.selection.slab import (
    bayes_factors,
    current_slab,
    log_prior,
    mean_and_ridge,
    pick_slab,
    redraw_slab,
)

# An effect of 1, the wide slab's spread, is this many log odds per standard deviation.
LOG_ODDS_PER_EFFECT = 2.0
# Columns come in order of association. Past so many, a scan visits an ever thinner sample.
LEADING, _THINNING = 200, 12
_NOW, _WITHOUT, _PROPOSED = range(3)
_CORRELATED, _ALIKE, _SWAPS = 0.3, 0.8, 10


class LogisticChain(NamedTuple):
    membership: Membership
    scales: np.ndarray
    leaning: np.ndarray
    # Linear predictor × column, and linear predictor × row.
    effects: np.ndarray
    scores: np.ndarray
    # Linear predictor × column: the value at which the log odds stay put as a coefficient moves.
    pivots: np.ndarray
    # The coefficients in the model, as flat positions in `effects`.
    members: np.ndarray
    # Of the first columns; only those have partners.
    gram: np.ndarray
    # Three states of logistic.py and their log likelihoods, indexed by the names above.
    states: np.ndarray
    fits: np.ndarray


class _Line(NamedTuple):
    """A direction for the log odds: column − tie × against − pivot."""

    column: np.ndarray
    tie: float
    against: np.ndarray
    pivot: float


@kernel
def run_logistic_chain(
    chain: LogisticChain,
    design: Design,
    classes: Classes,
    done: int,
    draws: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Fill each row of `draws` with a scan's members."""
    membership, now, width = chain.membership, chain.states[_NOW], len(design.squares)
    for scan in range(len(draws)):
        turn = done + scan
        _redraw_scales(chain, rng)
        for own in range(len(chain.scores)):
            indicator = classes.indicators[own]
            take_class(now, chain.scores, own)
            chain.fits[_NOW] = evaluate(now, indicator)
            _walk(chain, design, indicator, own, rng)
            for _ in range(_SWAPS * membership.counts[1]):
                _swap(chain, design, indicator, own, rng)
            # On skewed columns the quadratic overshoots, so some scans make it more curved.
            caution = (1.0, 1.0, 3.0, 1.0, 10.0)[turn % 5]
            j = 0
            while j < width:
                partner, point = _partner(chain, own, j) if turn % 2 else -1, rng.random()
                if partner >= 0 or not _stays_out(chain, design, own, j, caution, point):
                    _redraw(chain, design, indicator, own, j, partner, caution, point, rng)
                j += 1 if j < LEADING else 1 + int(rng.random() * np.sqrt(j / _THINNING))
            return_class(now, chain.scores, own)
        for slot in range(membership.counts[1]):
            draws[scan, slot] = variable = chain.members[slot]
            owner = membership.owners[variable]
            membership.inclusion[owner] += 1 / membership.held[owner]


def visits_per_class(width: int) -> int:
    """In one scan, roughly."""
    sampled = 4 * math.sqrt(_THINNING) * (math.sqrt(width) - math.sqrt(LEADING))
    return min(width, LEADING + max(int(sampled), 0))


@helper
def _redraw_scales(chain: LogisticChain, rng: np.random.Generator) -> None:
    count = chain.membership.counts[1]
    effects, leaned = np.empty(count), np.empty(count)
    for slot in range(count):
        own, j = divmod(chain.members[slot], len(chain.leaning))
        effects[slot], leaned[slot] = chain.effects[own, j], chain.leaning[j]
    redraw_slab(chain.scales, effects, leaned, rng)


@inline
def _partner(chain: LogisticChain, own: int, j: int) -> int:
    """The other member that is most correlated with the column, or −1."""
    best, closest, first = -1, _CORRELATED, own * len(chain.leaning)
    for slot in range(chain.membership.counts[1] * (j < len(chain.gram))):
        other = chain.members[slot] - first
        if 0 <= other < len(chain.gram) and other != j:
            # The small term settles ties whatever the order of the slots.
            closeness = abs(chain.gram[other, j]) + 1e-14 * other
            if closeness > closest:
                best, closest = other, closeness
    return best


@inline
def _stays_out(
    chain: LogisticChain, design: Design, own: int, j: int, caution: float, point: float
) -> bool:
    """A quick test that spares most calls of `_redraw` and changes no outcome, since no Bayes
    factor exceeds the highest likelihood ratio."""
    if chain.effects[own, j] != 0:
        return False
    slope = curvature = 0.0
    for i in range(design.columns.shape[1]):
        value = design.columns[j, i] - chain.pivots[own, j]
        slope += value * chain.states[_NOW, RESIDUAL, i]
        curvature += value * value * chain.states[_NOW, WEIGHT, i]
    odds = entry_odds(chain.membership, own * len(chain.leaning) + j)
    return bool(point > odds * np.exp(slope * slope / (2 * caution * curvature)))


@step
def _redraw(
    chain: LogisticChain,
    design: Design,
    indicator: np.ndarray,
    own: int,
    j: int,
    partner: int,
    caution: float,
    point: float,
    rng: np.random.Generator,
) -> None:
    """Propose a new value, which may be 0, for a coefficient. A partner's moves against it, so
    that a column can take over from one that is much like it. `point` is uniform on (0, 1)."""
    membership, effects, slab = chain.membership, chain.effects[own], current_slab(chain.scales)
    variable, old, unit = own * len(effects) + j, effects[j], _unit(indicator)
    other, tie = (partner, chain.gram[partner, j]) if partner >= 0 else (j, 0.0)
    pivot, base = chain.pivots[own, j] - tie * chain.pivots[own, other], _NOW
    line = _Line(design.columns[j], tie, design.columns[other], pivot)
    if old != 0:
        count_in(membership, variable, -1)
        base = _WITHOUT
        _shift(chain, _NOW, base, indicator, -old * unit, line)
    odds, new = entry_odds(membership, variable), 0.0
    slope, curvature = _derivatives(chain.states[base], line)
    slope, curvature = slope * unit, curvature * unit * unit * caution
    # slab.py measures both in units of the noise's variance.
    variance, covariance = curvature * slab.wide_ridge, slope * slab.wide_ridge
    shift, up, down, wide = bayes_factors(slab, chain.leaning[j], variance, covariance, 0.0)
    out = (np.exp(-shift) if shift > 0 else 1.0) / odds
    mark = pick_slab(point * (out + up + down + wide), up, down, wide)
    if odds > 0 and mark != 0:
        mean, ridge = mean_and_ridge(slab, mark)
        spread = np.sqrt(slab.wide_ridge / (variance + ridge))
        new = (covariance + ridge * mean) / (variance + ridge) + spread * rng.standard_normal()
    if new != old:
        _shift(chain, base, _PROPOSED, indicator, new * unit, line)
        change, moved = new - old, effects[other] - tie * (new - old)
        gain = chain.fits[_PROPOSED] - chain.fits[_NOW]
        gain -= change * (slope - curvature * (new + old) / 2)
        if partner >= 0:
            gain += log_prior(chain.scales, moved, chain.leaning[other])
            gain -= log_prior(chain.scales, effects[other], chain.leaning[other])
        if np.log(rng.random()) < gain:
            _accept(chain)
            effects[other] = moved
            effects[j] = new
            if old == 0 or new == 0:
                _update_members(chain, variable, new != 0)
    if effects[j] != 0:
        count_in(membership, variable, 1)


@step
def _update_members(chain: LogisticChain, variable: int, enters: bool) -> None:
    """The variable itself is not counted at this point."""
    last, slot = chain.membership.counts[1], 0
    if enters:
        chain.members[last] = variable
    else:
        while chain.members[slot] != variable:
            slot += 1
        chain.members[slot] = chain.members[last]


@step
def _walk(
    chain: LogisticChain, design: Design, indicator: np.ndarray, own: int, rng: np.random.Generator
) -> None:
    """Random-walk steps for the intercept and the members, whose effects may be far from 0."""
    effects, now, proposed = chain.effects[own], chain.states[_NOW], chain.states[_PROPOSED]
    slab, unit = current_slab(chain.scales), _unit(indicator)
    reach = np.sqrt(slab.wide_ridge) * 2.4 * 4 ** rng.random()
    change = LOG_ODDS_PER_EFFECT * reach * rng.standard_normal()
    for i in range(len(indicator)):
        proposed[LOG_ODDS, i] = now[LOG_ODDS, i] + change
    chain.fits[_PROPOSED] = evaluate(proposed, indicator)
    if np.log(rng.random()) < chain.fits[_PROPOSED] - chain.fits[_NOW]:
        _accept(chain)
    for slot in range(chain.membership.counts[1]):
        j = chain.members[slot] - own * len(effects)
        if 0 <= j < len(effects):
            change, column = reach * rng.standard_normal(), design.columns[j]
            line = _Line(column, 0.0, column, chain.pivots[own, j])
            _shift(chain, _NOW, _PROPOSED, indicator, change * unit, line)
            gain = chain.fits[_PROPOSED] - chain.fits[_NOW]
            gain += log_prior(chain.scales, effects[j] + change, chain.leaning[j])
            gain -= log_prior(chain.scales, effects[j], chain.leaning[j])
            if np.log(rng.random()) < gain:
                _accept(chain)
                effects[j] += change


@step
def _swap(
    chain: LogisticChain, design: Design, indicator: np.ndarray, own: int, rng: np.random.Generator
) -> None:
    """Offer a member's effect to a column at random, if that is much like it."""
    membership, effects, first = chain.membership, chain.effects[own], own * len(chain.leaning)
    slot, j = int(rng.random() * membership.counts[1]), int(rng.random() * len(chain.gram))
    old = chain.members[slot] - first
    if not 0 <= old < len(chain.gram) or effects[j] != 0 or abs(chain.gram[old, j]) < _ALIKE:
        return
    sign = 1.0 if chain.gram[old, j] > 0 else -1.0
    effect, pivot = sign * effects[old], chain.pivots[own, j] - sign * chain.pivots[own, old]
    line = _Line(design.columns[j], sign, design.columns[old], pivot)
    _shift(chain, _NOW, _PROPOSED, indicator, effect * _unit(indicator), line)
    count_in(membership, first + old, -1)
    gain = chain.fits[_PROPOSED] - chain.fits[_NOW]
    gain += log_prior(chain.scales, effect, chain.leaning[j])
    gain -= log_prior(chain.scales, effects[old], chain.leaning[old])
    gain += np.log(entry_odds(membership, first + j) / entry_odds(membership, first + old))
    if np.log(rng.random()) < gain:
        _accept(chain)
        effects[old], effects[j], chain.members[slot] = 0.0, effect, first + j
    count_in(membership, chain.members[slot], 1)


@inline
def _unit(indicator: np.ndarray) -> float:
    """The coefficient, on a column of length 1, of an effect of 1."""
    return LOG_ODDS_PER_EFFECT * np.sqrt(len(indicator))


@step
def _derivatives(state: np.ndarray, line: _Line) -> tuple[float, float]:
    residual, weight, slope, curvature = state[RESIDUAL], state[WEIGHT], 0.0, 0.0
    for i in range(len(residual)):
        value = line.column[i] - line.tie * line.against[i] - line.pivot
        slope += value * residual[i]
        curvature += value * value * weight[i]
    return slope, curvature


@step
def _shift(
    chain: LogisticChain,
    source: int,
    result: int,
    indicator: np.ndarray,
    amount: float,
    line: _Line,
) -> None:
    before, after = chain.states[source, LOG_ODDS], chain.states[result, LOG_ODDS]
    for i in range(len(after)):
        after[i] = before[i] + amount * (line.column[i] - line.tie * line.against[i] - line.pivot)
    chain.fits[result] = evaluate(chain.states[result], indicator)


@step
def _accept(chain: LogisticChain) -> None:
    for row in (LOG_ODDS, RESIDUAL, WEIGHT):
        now, proposed = chain.states[_NOW, row], chain.states[_PROPOSED, row]
        for i in range(len(now)):
            now[i] = proposed[i]
    chain.fits[_NOW] = chain.fits[_PROPOSED]
