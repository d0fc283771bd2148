"""PC and FCI with knowledge, and every adapted learner on discrete, mixed and gapped tables."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

from resim_dask import Graph, InputError, Knowledge, learn_graph
from resim_dask.data.dataset import Column, Dataset
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.knowledge import Tier, breaches
from resim_dask.learners import make_learner, resolve
from resim_dask.learners.base import Problem
from resim_dask.learners.checked import first_graph
from resim_dask.learners.independence import Independence
from resim_dask.sources.families import draw
from tests.plain_graphs import random_constraints

TRUTH = Graph.from_edges([("a", "c"), ("b", "c"), ("c", "d")])


def edges(graph):
    return ", ".join(map(str, graph.edges))


def learned(name, table, constraints=None, **options):
    problem = Problem(table.columns, table.size, constraints or Constraints.none(len(table.names)))
    settings, function = resolve(name, **options)
    return first_graph(make_learner(settings, problem, function), table)[0]


@pytest.mark.parametrize(
    ("learner", "shape", "expected"),
    [
        ("pc", "chain", "c --- d, d --- e"),
        ("pc", "collider", "c --> d, e --> d"),
        ("pc", "triangle", "c --- d, d --- e"),
        ("fci", "chain", "c o-o d, d o-o e"),
        ("fci", "collider", "c o-> d, e o-> d"),
    ],
)
def test_a_forbidden_pair_is_not_taken_for_independent(learner, shape, expected):
    c, d, e = np.random.default_rng(0).normal(size=(3, 1000))
    d = d + c + e * (shape == "collider")
    e = e + d * (shape != "collider") + 3 * c * (shape == "triangle")
    knowledge = Knowledge([Tier(["c", "e"], forbid_within=True)])
    frame = pd.DataFrame({"c": c, "d": d, "e": e})
    assert edges(learn_graph(frame, learner, knowledge=knowledge)) == expected


def test_fci_finds_a_hidden_cause_and_knowledge_does_not_rule_it_out():
    a, b, c, d, hidden = np.random.default_rng(0).normal(size=(5, 2000))
    frame = pd.DataFrame({"a": a, "b": a + b + hidden, "c": d + c + hidden, "d": d})
    assert edges(learn_graph(frame, "fci")) == "a o-> b, b <-> c, d o-> c"
    knowledge = Knowledge([["b"], ["c"]], required=[("a", "b")])
    assert edges(learn_graph(frame, "fci", knowledge=knowledge)) == "a --> b, b <-> c, d o-> c"


def test_fci_is_causal_learns_and_prints_nothing(capsys):
    from causallearn.search.ConstraintBased.FCI import fci

    tables = [draw("signed", 7, 8, 500, np.random.default_rng(seed), 2)[1] for seed in range(8)]
    ours = [learned("fci", table) for table in tables]
    assert not capsys.readouterr().out
    assert ours == [Graph.coerce(fci(table.rows, show_progress=False)) for table in tables]
    assert learned(lambda data: fci(data.to_numpy(), show_progress=False), tables[0]) == ours[0]


def test_fci_obeys_any_knowledge():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        table, constraints = draw("signed", 6, 8, 200, rng, 2)[1], random_constraints(rng, 6)
        graph = learned("fci", table, constraints)
        assert not breaches(graph, constraints)
        assert set(graph.matrix.T[constraints.forbidden]) <= {"", ">"}


def collider(continuous="", gaps=0.0):
    """The category c is uncorrelated with its causes, so its codes are no measurement."""
    rng = np.random.default_rng(1)
    a, b = rng.integers(2, size=(2, 2000))
    low = rng.random(2000) < 0.5
    c = np.where(rng.random(2000) < 0.05 + 0.45 * a + 0.45 * b, 1, np.where(low, 0, 2))
    d = (c == 1) + rng.normal(size=2000) if continuous else (c == 1) ^ (rng.random(2000) < 0.2)
    rows = np.column_stack([a, b, c, d]).astype(float)
    rows[rng.random(rows.shape) < gaps] = np.nan
    columns = (
        Column("a", "binary", ("no", "yes")),
        Column("b", "binary", (10, 20)),
        Column("c", "categorical", ("x", "y", "z")),
        Column("d") if continuous else Column("d", "binary", (0, 1)),
    )
    return Dataset(columns, 2000, rows)


@pytest.mark.parametrize("learner", ["cl-ges", "grasp"])
def test_scores_follow_the_kinds(learner):
    assert learned(learner, collider()) == TRUTH
    with pytest.raises(InputError, match="BDeu, which has no penalty"):
        learned(learner, collider(), penalty=1)
    with pytest.raises(InputError, match=r"no score for categorical columns \('c'\)"):
        learned(learner, collider("d"))
    with pytest.raises(InputError, match="--drop-missing"):
        learned(learner, collider(gaps=0.1))


def test_direct_lingam_refuses_a_discrete_column():
    with pytest.raises(InputError, match="'a' is binary"):
        learned("direct-lingam", collider("d"))


@pytest.mark.parametrize("continuous", ["", "d"])
@pytest.mark.parametrize("gaps", [0, 0.2])
def test_tests_follow_the_kinds(continuous, gaps):
    table = collider(continuous, gaps)
    assert learned("pc", table, alpha=0.01) == TRUTH
    assert edges(learned("fci", table, alpha=0.01)) == "a o-> c, b o-> c, c --> d"


def test_the_mixed_test_has_its_level_and_ignores_the_order_of_labels():
    rng, nothing = np.random.default_rng(0), np.zeros((3, 3), bool)
    columns = (Column("x", "categorical", tuple("pqrs")), Column("y"), Column("z"))
    values = []
    for _ in range(300):
        z = rng.normal(size=60)
        x, y = np.digitize(z + rng.normal(size=60), [-1, 0, 1]), z + rng.normal(size=60)
        y[z > 1] = np.nan
        pair = [Dataset(columns, 60, np.column_stack([codes, y, z])) for codes in (x, (x + 1) % 4)]
        one, other = (Independence(table, nothing)(0, 1, [2]) for table in pair)
        assert one == pytest.approx(other)
        values.append(one)
    assert kstest(values, "uniform").pvalue > 0.01


def test_columns_never_seen_together_are_not_joined():
    rows = np.random.default_rng(0).normal(size=(200, 1)) + np.random.default_rng(1).random(
        (200, 2)
    )
    rows[:100, 0] = rows[100:, 1] = np.nan
    assert not learned("pc", Dataset((Column("a"), Column("b")), 200, rows)).edges


def test_a_function_gets_numbers_as_numbers_and_labels_as_categories():
    table = collider("d", 0.1)

    def learner(data, kinds):
        assert kinds == data.attrs["kinds"] == {c.name: c.kind for c in table.columns}
        assert list(data["c"].cat.categories) == ["x", "y", "z"]
        assert np.array_equal(data["b"], 10 + 10 * table.rows[:, 1], equal_nan=True)
        assert np.array_equal(data.isna(), np.isnan(table.rows))
        return TRUTH

    assert learned(learner, table) == TRUTH
