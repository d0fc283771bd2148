"""What a search asks of a local score. To add one, write a module and add its line to SCORES.

A score works on a fit: one target, and a list of predictors that grows and shrinks at its end.
It rates a predictor by a strength that rises with its gain, and equals the search's threshold
where the gain is nil. numba picks the score by the type of the fit, and compiles only that one.
"""

from typing import Any

from resim_dask.graphs.bitsets import Bits, after, first
from resim_dask.jit import inline
from resim_dask.scores import gaussian, sets
from resim_dask.scores.calls import by_first_argument

# Each module has a NamedTuple `Fit` with the array `predictors`, and the functions below.
SCORES = (gaussian, sets)
Fit = Any
# Multiplications, roughly, after which a search returns so that Python can see a Ctrl-C.
WORK_PER_CALL = 500_000_000


def _by_score(name: str) -> Any:
    # A bare matrix is the correlations, from which the kernel makes the Gaussian fit.
    return by_first_argument({score.Fit: getattr(score, name) for score in SCORES}, gaussian.Fit)


# (statistics) → a fit.
open_fit = _by_score("open_fit")
# (fit, target): begin with no predictors.
start = _by_score("start")
# (fit, depth, predictor): keep the first `depth` predictors, and add one.
condition = _by_score("condition")
# (fit, target, depth, strength, among, found): write the variables that would be stronger than
# this if added. Those not `among` may be written untested, unless `among` is `found` itself.
list_stronger = _by_score("list_stronger")
# (fit, target, depth, candidate) → its strength, given the predictors.
strength_to_add = _by_score("strength_to_add")
# (fit, target, depth, position) → the strength of the predictor there, given the others.
strength_to_keep = _by_score("strength_to_keep")
# (fit, target, depth, price) → the negated score per row, at this price for a Gaussian parent.
cost = _by_score("cost")
# (fit) → how many multiplications of the Gaussian score's a step of this one is worth.
relative_cost = _by_score("relative_cost")


@inline
def regress_on(fit: Fit, members: Bits, depth: int, held: int) -> int:
    """Put the members after the first `depth` predictors, reusing the `held` ones that match."""
    member = first(members)
    while member >= 0:
        if depth >= held or fit.predictors[depth] != member:
            condition(fit, depth, member)
            held = 0
        depth, member = depth + 1, after(members, member)
    return depth


@inline
def strongest(fit: Fit, target: int, depth: int, candidates: Bits) -> tuple[int, float]:
    """The best to add, or -1, and its strength."""
    chosen, most, candidate = -1, 0.0, first(candidates)
    while candidate >= 0:
        strength = strength_to_add(fit, target, depth, candidate)
        # No branch, which the processor would often guess wrong.
        chosen += (strength > most) * (candidate - chosen)
        most, candidate = max(most, strength), after(candidates, candidate)
    return chosen, most
