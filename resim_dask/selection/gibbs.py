"""A Gibbs sampler over which predictors have an effect, with the coefficients integrated out.

An effect comes from one of three normal slabs: one at +μ, one at −μ, or a wide one at 0 for the
odd effect that dwarfs the rest. A slab acts on the tableau as a ridge penalty centred on its mean.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import helper, inline, kernel, step
from resim_dask.selection.design import Design, copy_gram_row
from resim_dask.selection.membership import Membership, count_in, entry_odds
from resim_dask.selection.slab import (
    Slab,
    bayes_factors,
    current_slab,
    mean_and_ridge,
    pick_slab,
    redraw_scales,
)
from resim_dask.selection.tableau import Tableau, enter, leave

# A choice this much less likely (in logarithms) than another is not worth an exponential.
_NEGLIGIBLE = 16.0
# A dull column is visited only in every so many scans.
_RARELY = 16


class Chain(NamedTuple):
    tableau: Tableau
    # The prior's scales, and each predictor's side of the common factor: see slab.py.
    scales: np.ndarray
    leaning: np.ndarray
    membership: Membership
    weights: np.ndarray
    # A column whose log likelihood ratio, given the others, is below this is visited rarely and
    # takes no part in swaps. Since that ignores its own state, the posterior stays the same.
    dull: float


@kernel
def run_chain(
    chain: Chain,
    design: Design,
    size: int,
    period: int,
    done: int,
    draws: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Fill each row of `draws` with a scan's members. The scales move every `period` scans."""
    tableau = chain.tableau
    for scan in range(len(draws)):
        if scan % period == 0:
            redraw_scales(chain.scales, tableau, design, chain.leaning, size, rng)
            _rebuild(tableau, design, current_slab(chain.scales))
        slab = current_slab(chain.scales)
        _add_and_drop(chain, design, slab, done + scan, rng)
        for _ in range((tableau.size[0] + 1) // 2):
            _swap(chain, design, slab, rng)
        for slot in range(tableau.size[0]):
            draws[scan, slot] = tableau.members[slot]


@helper
def _rebuild(tableau: Tableau, design: Design, slab: Slab) -> None:
    members, marks = tableau.size[0], tableau.marks.copy()
    tableau.size[0] = 0
    for j in range(len(marks)):
        tableau.variance[j], tableau.covariance[j] = design.squares[j], design.target_products[j]
        tableau.marks[j] = 0.0
    for slot in range(members):
        variable = tableau.members[slot]
        _move(tableau, design, slab, variable, marks[variable])


@step
def _move(tableau: Tableau, design: Design, slab: Slab, variable: int, mark: float) -> None:
    """Put a predictor into the slab `mark`, or take it out of the model if that is 0."""
    if tableau.marks[variable] != 0:
        mean, ridge = mean_and_ridge(slab, tableau.marks[variable])
        leave(tableau, variable)
        tableau.variance[variable] -= ridge
        tableau.covariance[variable] -= ridge * mean
    if mark != 0:
        mean, ridge = mean_and_ridge(slab, mark)
        tableau.variance[variable] = max(tableau.variance[variable], 0.0) + ridge
        tableau.covariance[variable] += ridge * mean
        copy_gram_row(design, variable, tableau.entering)
        enter(tableau, variable, mark)


@step
def _add_and_drop(
    chain: Chain, design: Design, slab: Slab, turn: int, rng: np.random.Generator
) -> None:
    """Redraw each predictor's place, given all the others'."""
    tableau, membership = chain.tableau, chain.membership
    marks, variances, covariances = tableau.marks, tableau.variance, tableau.covariance
    for j in range(len(marks)):
        variance, covariance = variances[j], covariances[j]
        if marks[j] != 0:
            variance, covariance = _as_outsider(slab, marks[j], variance, covariance)
        dull = _is_below(slab, variance, covariance, chain.dull)
        if dull and (j + turn) % _RARELY:
            continue
        if marks[j] != 0:
            count_in(membership, j, -1)
        odds, owner = entry_odds(membership, j), membership.owners[j]
        if odds == 0:
            continue
        shift, up, down, wide = bayes_factors(slab, chain.leaning[j], variance, covariance, 0.0)
        out = (np.exp(-shift) if shift > 0 else 1.0) / odds
        total = out + up + down + wide
        share = 1.0 if membership.held[owner] else (up + down + wide) / total
        membership.inclusion[owner] += share * (_RARELY if dull else 1) / membership.widths[owner]
        mark = pick_slab(rng.random() * total, up, down, wide)
        if mark != marks[j]:
            _move(tableau, design, slab, j, mark)
        if mark != 0:
            count_in(membership, j, 1)


@step
def _swap(chain: Chain, design: Design, slab: Slab, rng: np.random.Generator) -> None:
    """Redraw which predictor fills one member's place, so that correlated ones can trade."""
    tableau, weights = chain.tableau, chain.weights
    marks, variances, covariances = tableau.marks, tableau.variance, tableau.covariance
    slot = int(rng.random() * tableau.size[0])
    member, row = tableau.members[slot], tableau.rows[slot]
    precision, coefficient = -1 / variances[member], covariances[member]
    own = _as_outsider(slab, marks[member], variances[member], coefficient)
    if _is_below(slab, own[0], own[1], chain.dull):
        return
    level, up, down, wide = bayes_factors(slab, chain.leaning[member], own[0], own[1], 0.0)
    level += np.log(up + down + wide)
    count_in(chain.membership, member, -1)
    total, own_odds = 0.0, entry_odds(chain.membership, member)
    for j in range(len(marks)):
        variance = variances[j] + row[j] * row[j] * precision
        covariance = covariances[j] + row[j] * coefficient * precision
        if j == member:
            variance, covariance = own
        # No slab's factor exceeds the maximised likelihood ratio.
        hopeless = _is_below(slab, variance, covariance, max(level - _NEGLIGIBLE, chain.dull))
        if j == member or (marks[j] == 0 and not hopeless):
            shift, up, down, wide = bayes_factors(
                slab, chain.leaning[j], variance, covariance, level
            )
            odds = entry_odds(chain.membership, j) / own_odds
            total += (
                odds
                * (up + down + wide)
                * (np.exp(min(shift - level, 600.0)) if shift > level else 1)
            )
        weights[j] = total
    threshold, heir = rng.random() * total, 0
    while weights[heir] <= threshold and heir + 1 < len(weights):
        heir += 1
    if heir != member and marks[heir] == 0:
        _move(tableau, design, slab, member, 0.0)
        _, up, down, wide = bayes_factors(
            slab, chain.leaning[heir], variances[heir], covariances[heir], level
        )
        mark = pick_slab(rng.random() * (up + down + wide), up, down, wide)
        _move(tableau, design, slab, heir, mark)
        member = heir
    count_in(chain.membership, member, 1)


@inline
def _is_below(slab: Slab, variance: float, covariance: float, level: float) -> bool:
    """Whether an outsider's maximised log likelihood ratio is."""
    return covariance * covariance * slab.half_precision < level * max(variance, 0.0)


@inline
def _as_outsider(
    slab: Slab, mark: float, variance: float, coefficient: float
) -> tuple[float, float]:
    """The variance and covariance that a member would have if it left."""
    mean, ridge = mean_and_ridge(slab, mark)
    return -1 / variance - ridge, -coefficient / variance - ridge * mean
