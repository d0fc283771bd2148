"""What the drawn truths say of the table, and what would narrow the interval."""

from collections.abc import Iterator

import numpy as np

from resim_dask.graphs.stacks import edge_counts
from resim_dask.posterior import Posterior
from resim_dask.wording import counted

# Shares of the pairs, or of the edges, from which a thing is worth saying.
_WIDELY, _MANY = 0.5, 0.3
_SURE = 0.8
# In nats a row.
_MISFIT = 0.02


def findings_of(
    names: tuple[str, ...], arrows: np.ndarray, confounded: np.ndarray, ideal: Posterior
) -> Iterator[str]:
    pairs = np.triu(np.outer(ideal.related, ideal.related), 1)
    if arrows.any(axis=(1, 2)).mean() < 0.5 or not pairs.any():
        return
    forward, joined = np.divide(edge_counts(arrows), len(arrows))
    hidden = confounded.sum(axis=0, dtype=np.int16)
    if pairs.sum() >= 3 and hidden[pairs].mean() > _WIDELY * len(arrows):
        yield (
            "A hidden cause, such as a batch or a condition, may act on many columns at once. "
            "If it was recorded, add it as a column or name it with --group."
        )
    likely = np.triu(joined > 0.5)
    # Not an edge that the data show and that is doubted for another reason, such as a hidden cause.
    shown = edge_counts(ideal.dags)[1] > len(ideal.dags) / 2
    if (faint := joined[~shown].sum() / max(joined.sum(), 1)) > _MANY and likely.any():
        yield (
            f"In tables like this one, about {round(faint, 1):.0%} of the true edges leave no "
            "clear trace. More rows, or more varied conditions, would show more of them."
        )
    undecided = likely & (np.maximum(forward, forward.T) < _SURE * joined)
    if undecided.sum() > _MANY * likely.sum():
        yield (
            f"The direction is open for {undecided.sum()} of {counted(likely.sum(), 'likely edge')}"
            ". Tiers that say which columns come first (--knowledge) would settle some."
        )
    if ideal.misfit.max() > _MISFIT:
        yield (
            f"The noise in {names[ideal.misfit.argmax()]!r} changes in size with its causes, which "
            "makes its edges less sure. If its values are amounts, try their logarithms."
        )
