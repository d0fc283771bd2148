"""Our searches on a table with discrete columns or gaps."""

from collections.abc import Callable

import numpy as np

from resim_dask.data.dataset import Dataset
from resim_dask.graphs.bitsets import MANY_WORDS
from resim_dask.graphs.cpdag import extension
from resim_dask.learners.greedy_search import GES_PHASES, Rules, search_greedily
from resim_dask.models.coded import Coded, encode
from resim_dask.models.gaps import draw_gaps, rounds_for, start_gaps
from resim_dask.scores.sets import Fit
from resim_dask.scores.statistics import features_of, mixed_fit

_SCOUTS, _SCOUT_PENALTY = 1, 1.0


def search_table(
    search: Callable[[Fit, Rules], np.ndarray], rules: Rules, penalty: float, data: Dataset
) -> np.ndarray:
    # Columns that determine one another tie exactly. Their names decide, not their places.
    order = np.argsort(data.names)
    coded, places = encode(data, order), np.ix_(order, order)
    rules = rules._replace(
        banned=rules.banned[places], required=rules.required[places], word=MANY_WORDS
    )
    gaps = None if data.observed is None else np.isnan(coded.values)
    if gaps is not None:
        _fill(coded, gaps, rules)
    graph = np.empty_like(rules.required)
    graph[places] = search(mixed_fit(coded, features_of(coded, gaps), penalty, gaps), rules)
    return graph


def _fill(coded: Coded, gaps: np.ndarray, rules: Rules) -> None:
    """Draw the gaps in discrete columns from a generous graph: an edge too many does no harm,
    while one too few would weaken its own evidence. The score sees to the gaps in numbers."""
    rng = np.random.default_rng(0)
    start_gaps(coded, gaps, rng)
    for _ in range(_SCOUTS * gaps[coded.levels > 0].any()):
        fit = mixed_fit(coded, features_of(coded), _SCOUT_PENALTY)
        scout = search_greedily(fit, rules._replace(phases=GES_PHASES, threshold=fit.threshold))
        dag = extension(scout)
        assert dag is not None
        draw_gaps(dag, coded, gaps, rounds_for(gaps, 0.02), rng)
