"""Priors on the number of edges and on their strength. Both have parameters that the data set."""

import numpy as np

# An edge's effect is arcsinh(its own signal's SD / the noise's SD), which for a straight edge is
# Fisher's z of the partial correlation. It is stored in a byte, in these steps.
EFFECT_STEP = 0.015
EFFECT_BINS = 256
_TYPICAL_EFFECTS = np.geomspace(0.12, 2.4, 12)
# Mean over SD of |effect|: 0 allows effects near zero, 3 all but rules them out.
_SEPARATIONS = (0.0, 1.5, 3.0)
_STRAYS = 0.02
_EDGES_PER_VARIABLE = 1.5
_EDGE_PRIOR_SHAPE = 2.0


def edge_count_prior(variables: int, pairs: int) -> np.ndarray:
    """[e]: the log prior of one choice of e edges among `pairs`, the Beta rate integrated out."""
    absent = max(_EDGE_PRIOR_SHAPE * (pairs / (_EDGES_PER_VARIABLE * variables) - 1), 1.0)
    edges = np.arange(pairs)
    odds = (_EDGE_PRIOR_SHAPE + edges) / (absent + pairs - edges - 1)
    return np.concatenate([[0.0], np.cumsum(np.log(odds))])


def effect_weights(size: int) -> np.ndarray:
    """Slab × effect bin: what an edge adds to the maximised log-likelihood (Laplace's method).

    A slab is a pair of normal densities at ±mean, with a few strays of any size.
    """
    typical, separation = (g.reshape(-1, 1) for g in np.meshgrid(_TYPICAL_EFFECTS, _SEPARATIONS))
    effect = (np.arange(EFFECT_BINS) + 0.5) * EFFECT_STEP

    def blurred(mean: np.ndarray | float, spread: np.ndarray | float) -> np.ndarray:
        variance = spread**2 + 1 / size
        sides = sum(np.exp(-((effect - side * mean) ** 2) / (2 * variance)) for side in (-1, 1))
        return np.asarray(sides / (2 * np.sqrt(variance * size)))

    spread = typical / np.sqrt(1 + separation**2)
    slab = blurred(separation * spread, spread)
    return np.log((1 - _STRAYS) * slab + _STRAYS * blurred(0.0, 1.5))
