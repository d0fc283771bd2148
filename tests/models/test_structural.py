"""Each kind's fit against a library's or the truth, and redraws against fresh draws."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from resim_dask.data.dataset import Column, Dataset
from resim_dask.graphs.cpdag import topological_order
from resim_dask.models.coded import encode
from resim_dask.models.nodes import fit_node
from resim_dask.models.structural import assemble, draw, redraw
from resim_dask.sources.families import draw_from

SIZE = 20_000


def table_of(*columns, ordinal=()):
    def describe(index, values):
        levels = () if values.dtype.kind == "f" else tuple(range(int(values.max()) + 1))
        kind = "ordinal" if index in ordinal else "categorical" if levels else "continuous"
        return Column(f"v{index}", kind, levels)

    rows = np.array(columns, np.float64).T
    return Dataset(tuple(describe(*each) for each in enumerate(columns)), len(rows), rows)


def last_redrawn(table):
    """A fresh draw of the last column, from its fit to all the others."""
    coded, last = encode(table), len(table.columns) - 1
    nodes = [fit_node(coded, node, np.arange(last * (node == last))) for node in range(last + 1)]
    draw(assemble(nodes, coded.levels), np.array([last]), coded.values, 0)
    return coded.decode(last, coded.values[last])


def test_a_logit_is_the_maximum_likelihood_fit():
    rng = np.random.default_rng(0)
    x = rng.exponential(size=(2, 2000))
    y = np.argmax(np.array([0 * x[0], 2 * x[0] - 3, x[0] - x[1]]) + rng.gumbel(size=(3, 2000)), 0)
    coded = encode(table_of(*x, y))
    node, inputs = fit_node(coded, 2, np.arange(2)), coded.values[:2].T
    theirs = LogisticRegression(C=1e6, tol=1e-8).fit(inputs, coded.values[2])
    ours = softmax(node.table + inputs @ node.weights[1:], axis=1)
    assert ours == pytest.approx(theirs.predict_proba(inputs), abs=0.01)


def test_an_ordinal_child_has_one_slope_per_parent():
    rng = np.random.default_rng(1)
    x = rng.normal(size=SIZE)
    y = np.argmax(np.outer(range(4), 0.7 * x) + rng.gumbel(size=(4, SIZE)), axis=0)
    slopes = fit_node(encode(table_of(x, y, ordinal=[1])), 1, np.arange(1)).weights[1]
    assert np.diff(slopes) == pytest.approx([0.7] * 3, abs=0.03) and np.ptp(np.diff(slopes)) < 1e-9


def test_cells_keep_interactions_determinism_and_unequal_spread():
    rng = np.random.default_rng(2)
    a, b = rng.integers(2, size=(2, SIZE))
    noise = rng.normal(size=SIZE)
    assert (last_redrawn(table_of(a, b, a ^ b)) == a ^ b).mean() > 0.999
    assert (last_redrawn(table_of(a, noise, b, a ^ b)) == a ^ b).mean() > 0.999
    drawn = last_redrawn(table_of(a, b, 50 + 4.0 * (a ^ b) + (1 + a) * noise))
    for one, other in np.ndindex(2, 2):
        cell = drawn[(a == one) & (b == other)]
        assert [cell.mean(), cell.std()] == pytest.approx(
            [50 + 4 * (one ^ other), 1 + one], abs=0.1
        )


def test_parents_with_too_many_cells_still_add_up():
    rng = np.random.default_rng(3)
    parents = rng.integers(8, size=(6, 3000))
    total = (parents % 2).sum(axis=0)
    assert np.abs(last_redrawn(table_of(*parents, total * 1.0)) - total).max() < 1e-3
    assert (last_redrawn(table_of(*parents, total > 3)) == (total > 3)).mean() > 0.98


@pytest.mark.parametrize("seed", range(3))
def test_redraws_forget_their_start_and_reach_the_models_distribution(seed):
    rng, dag = (
        np.random.default_rng(seed),
        np.triu(np.ones((5, 5), bool), 1) ^ np.eye(5, k=3, dtype=bool),
    )
    coded, order = encode(draw_from("mixed", dag, 8000, rng)), topological_order(dag)
    nodes = [fit_node(coded, node, np.flatnonzero(dag[:, node])) for node in range(5)]
    model, fresh = assemble(nodes, coded.levels), coded.values
    draw(model, order, fresh, seed)
    free = rng.random(fresh.shape) < 0.5
    again = np.where(free, 0, fresh)
    redraw(model, order, again, free, 12, 3, seed)
    assert np.array_equal(again[~free], fresh[~free])
    assert np.corrcoef(again) == pytest.approx(np.corrcoef(fresh), abs=0.04)
    assert (again.mean(axis=1) - fresh.mean(axis=1)) / fresh.std(axis=1) == pytest.approx(
        0, abs=0.04
    )
    assert again.std(axis=1) == pytest.approx(fresh.std(axis=1), rel=0.05)
