"""What the posterior finds, on data as people bring them."""

import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError
from resim_dask.data.build import as_dataset, from_covariance, from_rows
from resim_dask.estimators import make_estimator
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.cpdag import topological_order
from resim_dask.posterior import MAX_VARIABLES, chains, sample_dags, sampler
from resim_dask.posterior.noise import KNOTS, log_densities
from resim_dask.sources.families import draw, random_dag, simulate
from resim_dask.threads import using_threads


def table(family, size, variables=8, edges=8, seed=1):
    return simulate(family, variables, edges, size, np.random.default_rng(seed))


def posterior_of(data, constraints=None, seed=0):
    sample = as_dataset(data)
    constraints = constraints or Constraints.none(len(sample.names))
    return sample_dags(sample, constraints, np.random.SeedSequence(seed))


def adjacency_error(posterior, truth):
    """The expected number of pairs that a draw gets wrong."""
    wrong = (posterior.dags | posterior.dags.swapaxes(1, 2)) ^ (truth | truth.T)
    return wrong.sum() / 2 / len(wrong)


@pytest.mark.parametrize(
    ("family", "curved", "shaped"),
    [
        ("sine", True, False),
        ("tanh", True, False),
        ("non-gaussian", False, True),
    ],
)
def test_curves_and_noise_shapes_reveal_every_direction(family, curved, shaped):
    truth, rows = table(family, 900)
    posterior = posterior_of(rows)
    assert (posterior.design.is_curved, posterior.design.traits["shaped"].any()) == (curved, shaped)
    assert np.array_equal(posterior.dags.mean(axis=0) > 0.5, truth)
    assert posterior.notes == ()


def test_parents_that_multiply_are_found_and_directed():
    truth, rows = table("interaction", 900)
    posterior = posterior_of(rows)
    into_colliders = truth & (truth.sum(axis=0) > 1)
    assert into_colliders.any() and posterior.dags[:, into_colliders].all()
    assert adjacency_error(posterior, truth) < 0.5 and posterior.notes == ()


def test_linear_gaussian_data_leave_a_lone_edge_undirected():
    truth, rows = table("linear", 900, 4, 1)
    arrows = posterior_of(rows).dags.mean(axis=0)
    assert arrows[truth | truth.T] == pytest.approx([0.5, 0.5], abs=0.1)


def test_finds_an_effect_that_has_no_correlation():
    x = np.random.default_rng(0).normal(size=(300, 30))
    x[:, 1] += 2 * np.cos(2 * x[:, 0])
    assert posterior_of(x).dags[:, 0, 1].all()


def test_faint_edges_are_expected_only_where_effects_come_in_all_sizes():
    def unseen(family):
        arrows = posterior_of(table(family, 300, 20, 20)[1]).dags.mean(axis=0)
        pairs = np.triu(arrows + arrows.T)
        return pairs[pairs < 0.5].sum()

    assert unseen("signed") > 3 * unseen("linear")


def test_skewed_columns_are_ranked():
    truth, rows = table("linear", 500)
    posterior = posterior_of(np.exp(rows / rows.std(axis=0)))
    assert posterior.design.traits["ranked"].all() and adjacency_error(posterior, truth) < 2


def test_few_valued_columns_and_outliers():
    truth, rows = table("linear", 500)
    rows = rows / rows.std(axis=0)
    rows[:, :2] = np.round(rows[:, :2] * 1.5)
    rows[7, 5], rows[90, 3] = 12, -9
    posterior = posterior_of(rows)
    assert not posterior.design.traits["shaped"][:2].any()
    assert adjacency_error(posterior, truth) < 3


def test_a_variable_that_the_model_does_not_suit_leaves_the_others_alone():
    x = np.random.default_rng(0).normal(size=(5000, 5))
    x[:, 1] = 3 * x[:, 0] + x[:, 1] * np.exp(np.tanh(3 * x[:, 0]))
    x[:, 3] += 0.1 * x[:, 2]
    x[:, 4] += 0.1 * x[:, 3]
    posterior = posterior_of(x)
    joined = (posterior.dags | posterior.dags.swapaxes(1, 2)).mean(axis=0)
    assert posterior.misfit[:2].max() > 0.01 and not posterior.misfit[2:].any()
    assert joined[[2, 3], [3, 4]].min() > 0.95


@pytest.mark.parametrize("family", ["linear", "sine"])
def test_units_offsets_and_the_order_of_columns_change_nothing(family):
    frame = pd.DataFrame(table(family, 200)[1], columns=list("abcdefgh"))
    changed = (frame + 1000) * np.geomspace(1e-9, 1e9, 8)
    expected = posterior_of(frame).dags
    assert np.array_equal(posterior_of(changed.iloc[:, ::-1]).dags[:, ::-1, ::-1], expected)


def test_a_covariance_matrix_is_enough():
    truth, rows = table("linear", 900)
    posterior = posterior_of(from_covariance(np.cov(rows.T), list("abcdefgh"), 900))
    assert adjacency_error(posterior, truth) < 1 and "covariance" in posterior.notes[0]


@pytest.mark.parametrize(("family", "used"), [("linear", 80_000), ("tanh", 50_000)])
def test_many_rows_are_all_used_unless_curves_are_needed(family, used):
    truth, rows = table(family, 80_000, 5, 5)
    posterior = posterior_of(rows)
    assert posterior.design.rows == used and adjacency_error(posterior, truth) < 0.5
    assert ("50,000 random rows" in "".join(posterior.notes)) == (used == 50_000)


@pytest.mark.parametrize("seed", range(2))
def test_weak_effects_show_in_a_long_table_with_skewed_noise(seed):
    x = np.random.default_rng(5).exponential(size=(50_000, 5))
    for child in range(1, 5):
        x[:, child] += 0.03 * x[:, child - 1]
    arrows = posterior_of(x, seed=seed).dags.mean(axis=0)
    assert (arrows + arrows.T).diagonal(1).min() > 0.98


@pytest.mark.parametrize(("size", "variables"), [(3, 2), (4, 6), (10, 10), (20, 30)])
def test_noise_in_few_rows_gives_a_sparse_graph(size, variables):
    dags = posterior_of(np.random.default_rng(0).normal(size=(size, variables))).dags
    assert dags.sum() / len(dags) < variables


def test_a_wide_table_is_not_held_among_graphs_full_of_faint_edges():
    edges = posterior_of(table("linear", 40, 60, 60)[1]).dags.sum(axis=(1, 2))
    assert np.quantile(edges, 0.05) < 65


@pytest.mark.parametrize("seed", range(6))
def test_draws_are_acyclic_and_obey_knowledge_that_the_data_contradict(seed):
    rng = np.random.default_rng(seed)
    required = random_dag(8, 3, rng)
    forbidden = (rng.random((8, 8)) < 0.3) & ~required
    rows = table(["linear", "tanh"][seed % 2], 100, seed=seed)[1]
    dags = posterior_of(rows, Constraints(forbidden, required)).dags
    assert dags[:, required].all() and not dags[:, forbidden].any()
    assert all(topological_order(dag) is not None for dag in dags)


def test_chains_that_disagree_run_longer_and_are_reported(monkeypatch):
    strides, real = [], chains._draw
    monkeypatch.setattr(chains, "_draw", lambda *given: strides.append(given[2]) or real(*given))
    rows = table("linear", 100, 4, 3)[1]
    assert posterior_of(rows).notes == () and strides == [2]
    monkeypatch.setattr(chains, "_DISPUTE", 0.0)
    assert "different graphs" in posterior_of(rows).notes[0] and strides[1:] == [2, 4, 8, 16]


def test_a_spent_budget_gives_fewer_draws(monkeypatch):
    monkeypatch.setattr(sampler, "_BUDGET_PER_VARIABLE", 1e6)
    assert 20 <= len(posterior_of(table("sine", 200)[1]).dags) <= 40


@pytest.mark.parametrize("family", ["sine", "mixed-gaps"])
def test_the_number_of_threads_changes_nothing_even_where_the_budget_decides(family, monkeypatch):
    monkeypatch.setattr(sampler, "_BUDGET_PER_VARIABLE", 1e7)
    data, found = draw(family, 10, 15, 300, np.random.default_rng(0))[1], []
    for threads in (1, 2, 5):
        with using_threads(threads):
            found.append(posterior_of(data).dags)
    assert len(found[0]) < 400 and all(np.array_equal(found[0], own) for own in found[1:])


def test_refusals():
    with pytest.raises(InputError, match="at most 1,000 variables, not 1,001"):
        posterior_of(from_rows(np.random.default_rng(0).normal(size=(5, MAX_VARIABLES + 1))))
    required = np.zeros((8, 8), bool)
    required[1:, 0] = True
    with pytest.raises(InputError, match="7 parents, and the posterior can fit 6 to 9 rows"):
        posterior_of(table("linear", 9)[1], Constraints(np.zeros_like(required), required))


def test_noise_shapes_are_densities():
    steps, residuals = np.linspace(-1, 1, KNOTS), np.linspace(-60, 60, 100_001)
    for shape in log_densities():
        density = np.exp(np.interp(residuals / (1 + abs(residuals)), steps, shape))
        assert np.trapezoid(density, residuals) == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize(
    ("draws", "expected"),
    [
        (np.linspace(0, 1, 1001), (0.05, 0.95)),
        (np.repeat([0.8, 0.9, 1.0], [8, 80, 12]), (0.9, 1.0)),
        (np.repeat([0.5, 1.0], [6, 94]), (0.97, 1.0)),
        (np.repeat([0.5, 1.0], [30, 70]), (0.5, 1.0)),
        (np.array([0.7, np.nan]), (0.7, 0.7)),
        (np.array([np.nan]), (np.nan, np.nan)),
    ],
)
def test_the_interval_holds_nearest_to_90_percent_and_the_mean(draws, expected):
    ends = make_estimator("posterior").interval(draws[:, None])[:, 0]
    assert ends == pytest.approx(expected, abs=0.002, nan_ok=True)
