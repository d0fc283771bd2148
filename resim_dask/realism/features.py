"""What the calibration knows of a table, of each variable and of each pair.

None of it depends on units or on the order of the columns, and a column that is related to nothing
counts for nothing in what is said of the table.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import Posterior
from resim_dask.realism.associations import Associations, inverse
from resim_dask.realism.opinions import Opinions, least_correlation
from resim_dask.realism.rows import Rows

Named = dict[str, np.ndarray]
# Batches make columns seem to lead each other too, so only a p-value below this counts.
_TELLING_LEAD = 1e-3
# In nats a row.
_SLIGHT_MISFIT = 0.001


class Features(NamedTuple):
    # Variable × variable × feature, of i → j.
    pairs: np.ndarray
    # Variable × feature.
    variables: np.ndarray
    table: np.ndarray
    # The probability that no variable affects another, in the same row or the next.
    nothing: float
    # Whether the rows seem independent and the noise of even spread.
    faultless: bool

    @property
    def width(self) -> int:
        return int(self.pairs.shape[-1] + 2 * self.variables.shape[-1] + len(self.table))

    def of(self, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
        """Pair × direction × feature: all that is known of tail → head, and of head → tail."""
        table = np.broadcast_to(self.table, (len(tails), len(self.table)))
        both = [
            np.hstack([self.pairs[i, j], self.variables[i], self.variables[j], table])
            for i, j in ((tails, heads), (heads, tails))
        ]
        return np.stack(both, axis=1)


# Places among a pair's features.
JOINED, CROWD = 0, 1


def describe(
    rows: Rows, seen: Associations, opinions: Opinions, ideal: Posterior, knowledge: Constraints
) -> Features:
    arrows, related = with_edges(ideal.dags).mean(axis=0), ideal.related.astype(np.float64)
    apart = ~np.eye(len(arrows), dtype=np.bool_)
    joined, root = arrows + arrows.T, np.sqrt(seen.size)
    r = seen.correlation * apart
    among = np.outer(related, related) * apart

    precision = inverse(seen.correlation, rows.data.size)
    partial = -precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())) * apart
    loadings = _one_factor(r * among)
    unshared = np.sqrt(1 - loadings**2)
    beyond_factor = (r - np.outer(loadings, loadings)) / np.outer(unshared, unshared) * apart
    given_parents = _given(seen.correlation, arrows > 0.5)
    given_neighbours = _given(seen.correlation, joined > 0.5)
    plain_given = _given(seen.plain, joined > 0.5)
    common, strength = joined @ joined * apart, np.maximum(abs(r), seen.binned * apart)
    three_steps = common @ joined
    searched, ranked, classes = opinions
    found = searched | searched.T
    least_z = least_correlation(seen.correlation, joined) * root * apart
    # Edges that are there only given a common effect: the mark of a hidden cause next to them.
    induced = joined * np.exp(-((np.maximum(least_z, seen.binned_z - abs(r) * root) / 2.5) ** 2))
    induced *= np.tanh((np.maximum(given_parents, given_parents.T) * root / 4) ** 2)
    memory = np.sqrt(np.outer(rows.dependence, rows.dependence)).clip(max=0.98)
    same_part = _reached((joined > 0.5) & (least_z > 2) | found)
    pairs: Named = {
        "joined": joined,
        "crowd": np.log(among * max(related.sum(), 2) + (1 - among) * len(r)),
        "odds of being joined": _logit(joined),
        "arrow": arrows,
        "odds of the direction": np.log((arrows + 0.01) / (arrows.T + 0.01)),
        "banned": knowledge.banned(),
        "correlation": abs(r),
        "its z": np.log1p(abs(r) * root),
        "plain correlation": abs(seen.plain),
        "binned": seen.binned,
        "binned z": np.log1p(seen.binned_z),
        "partial correlation": abs(partial),
        "partial z": np.arcsinh(partial * np.sign(r) * root / 2),
        "beyond one factor": np.arcsinh(beyond_factor * np.sign(r) * root / 2),
        "given parents": given_parents,
        "z given parents": np.log1p(given_parents * root),
        "z given neighbours": np.log1p(given_neighbours * root),
        "plain z given neighbours": np.log1p(plain_given * root),
        "share of the strongest": strength / (strength.max(axis=1, keepdims=True) + 1 / root),
        "weakest of a triangle": _detour(strength) - strength,
        "common neighbours": np.log1p(common),
        "common children": np.minimum(arrows @ arrows.T, 2),
        "common parents": np.minimum(arrows.T @ arrows, 2),
        "path of two": np.minimum(arrows @ arrows, 2),
        "three steps": np.minimum(three_steps, 1),
        "same part": same_part,
        "searched": found,
        "searched arrow": searched & ~searched.T,
        "ranked": ranked | ranked.T,
        "ranked arrow": ranked & ~ranked.T,
        "compelled": np.maximum(classes - classes.T, 0),
        "least z": np.log1p(least_z),
        "induced": induced,
        "beside an induced edge": np.minimum(joined @ induced, 2) * apart,
        "plain z for dependent rows": np.log1p(
            abs(seen.plain) * root * np.sqrt((1 - memory) / (1 + memory))
        ),
        "colliders": np.minimum(((1 - joined) * apart) @ arrows, 2) * joined,
        "leading": np.log1p(seen.leading_z),
        "skew direction": np.arcsinh(seen.skew_z),
        "spread": np.arcsinh(seen.spread_z / 2),
    }
    degree, levels = joined.sum(axis=1), rows.data.level_counts
    variables: Named = {
        "related": related,
        "degree": np.log1p(degree),
        "searched degree": np.log1p(found.sum(axis=1)),
        "induced edges": np.minimum(induced.sum(axis=1), 2),
        "share of its part": np.log((same_part @ related + 1) / (related.sum() + 1)),
        "parents": np.log1p(arrows.sum(axis=0)),
        "children": np.log1p(arrows.sum(axis=1)),
        "triangles": (common * joined).sum(axis=1) / (degree**2 - (joined**2).sum(axis=1) + 1),
        "explained": np.log(precision.diagonal().clip(1, 100)),
        "strongest": strength.max(axis=1),
        "loading": abs(loadings),
        "skewness": np.log1p(seen.skewness),
        "tails": seen.tails,
        "ties": np.sqrt(seen.ties),
        "discrete": levels > 0,
        "levels": np.log(np.maximum(levels, 2) / 2),
        "gaps": seen.gaps,
        "misfit": np.log1p(100 * ideal.misfit),
        "dependence": rows.dependence,
    }

    def mean(values: np.ndarray, weights: np.ndarray) -> float:
        return float((values * weights).sum() / (weights.sum() + 0.1))

    edges, others = joined * among, (1 - joined) * among
    sizes = np.log(np.arctanh(np.maximum(given_parents, given_parents.T).clip(0.02, 0.99)))
    sure = edges * (joined > 0.5)
    table = [
        np.log(rows.data.size),
        np.log(related.sum() + 1),
        rows.scores is None,
        rows.serial,
        np.log(mean((sure > 0).sum(axis=1), related) + 0.3),
        mean(1 / same_part.sum(axis=1), related),
        mean(same_part, among),
        np.log(mean(found.sum(axis=1), related) + 0.3),
        mean(found, sure),
        mean(joined, found * among),
        mean(arrows, (searched & ~searched.T) * edges),
        np.sqrt(mean(induced, edges)),
        mean(1 - joined, edges),
        mean(np.minimum(arrows, arrows.T) / (joined + 1e-9), sure),
        mean(np.minimum(common, 1), sure),
        mean(loadings**2, related),
        np.log(
            (mean(beyond_factor**2, among) + 1 / rows.data.size)
            / (mean(r**2, among) + 1 / rows.data.size)
        ),
        mean(sizes, sure),
        np.sqrt(mean((sizes - mean(sizes, sure)) ** 2, sure)),
        mean(np.exp(-np.exp(sizes) * root / 5), sure),
        mean(np.tanh(seen.spread_z / 4), sure),
        mean(np.tanh((seen.binned - abs(r)).clip(0) * root / 4), sure),
        mean(np.minimum(given_neighbours * root, 4) ** 2, others),
        # Errors of measurement leave a trace of a chain between its ends, with the chain's sign.
        mean(np.tanh(partial * np.sign(r) * root / 3), others * np.minimum(common, 1)),
        *(
            mean(variables[name], related)
            for name in ("skewness", "tails", "discrete", "gaps", "misfit", "dependence")
        ),
        mean(seen.gaps > 0, related) > 0,
        mean(variables["ties"], related * (levels == 0)),
    ]
    return Features(
        np.stack(list(pairs.values()), axis=-1, dtype=np.float32),
        np.stack(list(variables.values()), axis=-1, dtype=np.float32),
        np.array(table, np.float32),
        min(ideal.nothing, _nothing_leads(seen.leading_z * apart)),
        not rows.dependence.any() and mean(ideal.misfit, related) < _SLIGHT_MISFIT,
    )


def _nothing_leads(leading_z: np.ndarray) -> float:
    """Filtering a series hides the effects that take a row or more to show."""
    tests = leading_z.size - len(leading_z)
    p_value = 2 * tests * ndtr(-leading_z.max())
    return float(min(p_value / _TELLING_LEAD, 1))


def with_edges(dags: np.ndarray) -> np.ndarray:
    """The calibration supposes that there is something to find, and so starts from these."""
    some = dags.any(axis=(1, 2))
    return dags[some] if 0 < some.sum() < len(dags) else dags


def _logit(chance: np.ndarray) -> np.ndarray:
    return np.asarray(np.log((chance + 0.01) / (1.01 - chance)))


def _one_factor(correlation: np.ndarray) -> np.ndarray:
    """The loadings of one common cause that best explain the correlations, by principal axes."""
    loadings = np.linalg.eigh(correlation)[1][:, -1] * np.sqrt(abs(correlation).max(axis=1))
    for _ in range(25):
        fitted = correlation @ loadings / np.maximum(loadings @ loadings - loadings**2, 1e-9)
        loadings = (loadings + fitted.clip(-0.95, 0.95)) / 2
    return np.asarray(loadings)


def _given(correlation: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """[i, j]: the size of the partial correlation of i and j, given the others in chosen[:, j]."""
    partial = np.zeros_like(correlation)
    for j, column in enumerate(chosen.T):
        given = np.flatnonzero(column)
        precision = np.linalg.inv(correlation[np.ix_(given, given)] + 1e-6 * np.eye(len(given)))
        slopes = precision @ correlation[given]
        left = np.maximum(1 - (slopes * correlation[given]).sum(axis=0), 1e-6)
        partial[:, j] = (correlation[j] - slopes[:, j] @ correlation[given]) / np.sqrt(
            left * left[j]
        )
        own = slopes[:, j] ** 2 / precision.diagonal()
        partial[given, j], partial[j, j] = np.sqrt(own / (own + left[j])), 0
    return np.asarray(abs(partial).clip(max=1))


def _detour(strength: np.ndarray) -> np.ndarray:
    """[i, j]: the strongest path of two steps, a path being as strong as its weaker step."""
    narrow = strength.astype(np.float32)
    return np.array([np.minimum(own[:, None], narrow).max(axis=0) for own in narrow])


def _reached(joined: np.ndarray) -> np.ndarray:
    reached = (joined | np.eye(len(joined), dtype=np.bool_)).astype(np.float32)
    for _ in range(len(joined).bit_length()):
        reached = np.minimum(reached @ reached, 1)
    return reached
