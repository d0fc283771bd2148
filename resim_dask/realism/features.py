"""What the calibration knows of a table, of each variable and of each pair.

None of it depends on units or on the order of the columns, and a column that is related to nothing
counts for nothing in what is said of the table.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from resim_dask.graphs.constraints import Constraints
from resim_dask.posterior import Posterior
from resim_dask.realism import partials
from resim_dask.realism.associations import Associations, inverse
from resim_dask.realism.opinions import Opinions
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


class _Links(NamedTuple):
    """What several features are made from. All but `related` and `loadings` are of pairs."""

    related: np.ndarray
    # Two different variables; and two that are each related to something.
    apart: np.ndarray
    among: np.ndarray
    # The ideal posterior's chances of an arrow and of an edge, and FGES's edges.
    arrows: np.ndarray
    joined: np.ndarray
    found: np.ndarray
    # The number of common neighbours, and whether a path of firm edges joins the two.
    common: np.ndarray
    same_part: np.ndarray
    # The root of the number of rows, which turns a correlation into a z.
    root: np.ndarray
    correlation: np.ndarray
    strength: np.ndarray
    # Correlations given all else, one common factor, the parents, the neighbours.
    precision: np.ndarray
    partial: np.ndarray
    loadings: np.ndarray
    beyond_factor: np.ndarray
    given_parents: np.ndarray
    given_neighbours: np.ndarray
    least_z: np.ndarray
    # Edges that are there only given a common effect: the mark of a hidden cause next to them.
    induced: np.ndarray


def describe(
    rows: Rows, seen: Associations, opinions: Opinions, ideal: Posterior, knowledge: Constraints
) -> Features:
    links = _links(rows, seen, opinions, ideal)
    pairs = _of_pairs(links, rows, seen, opinions, knowledge)
    variables = _of_variables(links, rows, seen, ideal)
    table = _of_table(links, rows, seen, opinions, variables)
    return Features(
        np.stack(list(pairs.values()), axis=-1, dtype=np.float32),
        np.stack(list(variables.values()), axis=-1, dtype=np.float32),
        np.array(list(table.values()), np.float32),
        min(ideal.nothing, _nothing_leads(seen.leading_z * links.apart)),
        not rows.dependence.any() and _mean(ideal.misfit, links.related) < _SLIGHT_MISFIT,
    )


def _links(rows: Rows, seen: Associations, opinions: Opinions, ideal: Posterior) -> _Links:
    arrows, related = with_edges(ideal.dags).mean(axis=0), ideal.related.astype(np.float64)
    apart = ~np.eye(len(arrows), dtype=np.bool_)
    joined, found = arrows + arrows.T, opinions.searched | opinions.searched.T
    r, root = seen.correlation * apart, np.sqrt(seen.size)
    among = np.outer(related, related) * apart
    precision = inverse(seen.correlation, rows.data.size)
    loadings = partials.one_factor(r * among)
    unshared = np.sqrt(1 - loadings**2)
    given_parents = partials.given(seen.correlation, arrows > 0.5)
    least_z = partials.least_correlation(seen.correlation, joined) * root * apart
    induced = joined * np.exp(-((np.maximum(least_z, seen.binned_z - abs(r) * root) / 2.5) ** 2))
    return _Links(
        related=related,
        apart=apart,
        among=among,
        arrows=arrows,
        joined=joined,
        found=found,
        common=joined @ joined * apart,
        same_part=partials.reached((joined > 0.5) & (least_z > 2) | found),
        root=root,
        correlation=r,
        strength=np.maximum(abs(r), seen.binned * apart),
        precision=precision,
        partial=-precision / np.sqrt(np.outer(precision.diagonal(), precision.diagonal())) * apart,
        loadings=loadings,
        beyond_factor=(r - np.outer(loadings, loadings)) / np.outer(unshared, unshared) * apart,
        given_parents=given_parents,
        given_neighbours=partials.given(seen.correlation, joined > 0.5),
        least_z=least_z,
        induced=induced * np.tanh((np.maximum(given_parents, given_parents.T) * root / 4) ** 2),
    )


def _of_pairs(
    links: _Links, rows: Rows, seen: Associations, opinions: Opinions, knowledge: Constraints
) -> Named:
    arrows, joined, r, root = links.arrows, links.joined, links.correlation, links.root
    searched, ranked, classes = opinions
    memory = np.sqrt(np.outer(rows.dependence, rows.dependence)).clip(max=0.98)
    return {
        "joined": joined,
        "crowd": np.log(links.among * max(links.related.sum(), 2) + (1 - links.among) * len(r)),
        "odds of being joined": _logit(joined),
        "arrow": arrows,
        "odds of the direction": np.log((arrows + 0.01) / (arrows.T + 0.01)),
        "banned": knowledge.banned(),
        "correlation": abs(r),
        "its z": np.log1p(abs(r) * root),
        "plain correlation": abs(seen.plain),
        "binned": seen.binned,
        "binned z": np.log1p(seen.binned_z),
        "partial correlation": abs(links.partial),
        "partial z": np.arcsinh(links.partial * np.sign(r) * root / 2),
        "beyond one factor": np.arcsinh(links.beyond_factor * np.sign(r) * root / 2),
        "given parents": links.given_parents,
        "z given parents": np.log1p(links.given_parents * root),
        "z given neighbours": np.log1p(links.given_neighbours * root),
        "plain z given neighbours": np.log1p(partials.given(seen.plain, joined > 0.5) * root),
        "share of the strongest": links.strength
        / (links.strength.max(axis=1, keepdims=True) + 1 / root),
        "weakest of a triangle": partials.detour(links.strength) - links.strength,
        "common neighbours": np.log1p(links.common),
        "common children": np.minimum(arrows @ arrows.T, 2),
        "common parents": np.minimum(arrows.T @ arrows, 2),
        "path of two": np.minimum(arrows @ arrows, 2),
        "three steps": np.minimum(links.common @ joined, 1),
        "same part": links.same_part,
        "searched": links.found,
        "searched arrow": searched & ~searched.T,
        "ranked": ranked | ranked.T,
        "ranked arrow": ranked & ~ranked.T,
        "compelled": np.maximum(classes - classes.T, 0),
        "least z": np.log1p(links.least_z),
        "induced": links.induced,
        "beside an induced edge": np.minimum(joined @ links.induced, 2) * links.apart,
        "plain z for dependent rows": np.log1p(
            abs(seen.plain) * root * np.sqrt((1 - memory) / (1 + memory))
        ),
        "colliders": np.minimum(((1 - joined) * links.apart) @ arrows, 2) * joined,
        "leading": np.log1p(seen.leading_z),
        "skew direction": np.arcsinh(seen.skew_z),
        "spread": np.arcsinh(seen.spread_z / 2),
    }


def _of_variables(links: _Links, rows: Rows, seen: Associations, ideal: Posterior) -> Named:
    arrows, joined, related = links.arrows, links.joined, links.related
    degree, levels = joined.sum(axis=1), rows.data.level_counts
    return {
        "related": related,
        "degree": np.log1p(degree),
        "searched degree": np.log1p(links.found.sum(axis=1)),
        "induced edges": np.minimum(links.induced.sum(axis=1), 2),
        "share of its part": np.log((links.same_part @ related + 1) / (related.sum() + 1)),
        "parents": np.log1p(arrows.sum(axis=0)),
        "children": np.log1p(arrows.sum(axis=1)),
        "triangles": (links.common * joined).sum(axis=1)
        / (degree**2 - (joined**2).sum(axis=1) + 1),
        "explained": np.log(links.precision.diagonal().clip(1, 100)),
        "strongest": links.strength.max(axis=1),
        "loading": abs(links.loadings),
        "skewness": np.log1p(seen.skewness),
        "tails": seen.tails,
        "ties": np.sqrt(seen.ties),
        "discrete": levels > 0,
        "levels": np.log(np.maximum(levels, 2) / 2),
        "gaps": seen.gaps,
        "misfit": np.log1p(100 * ideal.misfit),
        "dependence": rows.dependence,
    }


def _of_table(
    links: _Links, rows: Rows, seen: Associations, opinions: Opinions, variables: Named
) -> dict[str, float]:
    arrows, joined, r, root = links.arrows, links.joined, links.correlation, links.root
    related, among, closed = links.related, links.among, np.minimum(links.common, 1)
    edges, others = joined * among, (1 - joined) * among
    sure, directed = edges * (joined > 0.5), opinions.searched & ~opinions.searched.T
    given_parents = np.maximum(links.given_parents, links.given_parents.T)
    sizes, chance = np.log(np.arctanh(given_parents.clip(0.02, 0.99))), 1 / rows.data.size
    return {
        "rows": np.log(rows.data.size),
        "related variables": np.log(related.sum() + 1),
        "covariance only": rows.scores is None,
        "serial": rows.serial,
        "degree": np.log(_mean((sure > 0).sum(axis=1), related) + 0.3),
        "parts": _mean(1 / links.same_part.sum(axis=1), related),
        "in one part": _mean(links.same_part, among),
        "searched degree": np.log(_mean(links.found.sum(axis=1), related) + 0.3),
        "sure edges searched": _mean(links.found, sure),
        "searched edges joined": _mean(joined, links.found * among),
        "searched arrows shared": _mean(arrows, directed * edges),
        "induced": np.sqrt(_mean(links.induced, edges)),
        "doubt in edges": _mean(1 - joined, edges),
        "doubt in directions": _mean(np.minimum(arrows, arrows.T) / (joined + 1e-9), sure),
        "in triangles": _mean(closed, sure),
        "one factor": _mean(links.loadings**2, related),
        "beyond one factor": np.log(
            (_mean(links.beyond_factor**2, among) + chance) / (_mean(r**2, among) + chance)
        ),
        "effect": _mean(sizes, sure),
        "variety of effects": np.sqrt(_mean((sizes - _mean(sizes, sure)) ** 2, sure)),
        "faint effects": _mean(np.exp(-np.exp(sizes) * root / 5), sure),
        "spread": _mean(np.tanh(seen.spread_z / 4), sure),
        "curves": _mean(np.tanh((seen.binned - abs(r)).clip(0) * root / 4), sure),
        "left unexplained": _mean(np.minimum(links.given_neighbours * root, 4) ** 2, others),
        # Errors of measurement leave a trace of a chain between its ends, with the chain's sign.
        "blur": _mean(np.tanh(links.partial * np.sign(r) * root / 3), others * closed),
        **{
            name: _mean(variables[name], related)
            for name in ("skewness", "tails", "discrete", "gaps", "misfit", "dependence")
        },
        "any gap": _mean(seen.gaps > 0, related) > 0,
        "ties": _mean(variables["ties"], related * ~variables["discrete"]),
    }


def _mean(values: np.ndarray, weights: np.ndarray) -> float:
    return float((values * weights).sum() / (weights.sum() + 0.1))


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
