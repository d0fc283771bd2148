"""The prior on which coefficients are not 0, and the count of them that a sampler keeps.

A predictor has a coefficient for each of its levels, if it is categorical, and for each class, if
there are more than two. It has an effect if any of them is not 0. Given that, m of them are with
probability ∝ 1 / m.
"""

from typing import NamedTuple

import numpy as np

from resim_dask.jit import inline

# The extra prior weight of the model in which nothing has an effect.
_EMPTY_WEIGHT = 4


class Membership(NamedTuple):
    # Per coefficient, its predictor.
    owners: np.ndarray
    # Per predictor: how many coefficients it has, how many of them are in the model, the prior
    # share of having one given coefficient alone, and its summed probabilities of being in.
    widths: np.ndarray
    held: np.ndarray
    alone: np.ndarray
    inclusion: np.ndarray
    # The prior odds of one more given predictor, for each number of them.
    odds: np.ndarray
    # How many predictors and how many coefficients are in, and how many coefficients may be.
    counts: np.ndarray


def new_membership(owners: np.ndarray, capacity: int) -> Membership:
    widths = np.bincount(owners)
    count, harmonic = len(widths), (1 / np.arange(1, widths.max() + 1)).cumsum()
    # A model of k predictors has prior mass ∝ 1 / (k + 1), shared by all of that size.
    k = np.arange(count)
    odds = (k + 1) / (count - k) * (k + 1) / (k + 2)
    odds[0] /= _EMPTY_WEIGHT
    alone, counts = 1 / (widths * harmonic[widths - 1]), np.array([0, 0, capacity])
    return Membership(owners, widths, np.zeros_like(widths), alone, np.zeros(count), odds, counts)


@inline
def entry_odds(membership: Membership, variable: int) -> float:
    """The prior odds of a coefficient that is not counted as in."""
    owner, counts = membership.owners[variable], membership.counts
    if counts[1] == counts[2]:
        return 0.0
    held = membership.held[owner]
    if held > 0:
        return held / (membership.widths[owner] - held)
    return membership.odds[counts[0]] * membership.alone[owner]


@inline
def count_in(membership: Membership, variable: int, change: int) -> None:
    """`change` is 1 as a coefficient enters, and −1 as it leaves."""
    owner = membership.owners[variable]
    before = membership.held[owner]
    membership.held[owner] = before + change
    membership.counts[0] += change * (before == 0 or before + change == 0)
    membership.counts[1] += change
