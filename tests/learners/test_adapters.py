"""causal-learn's learners and users' functions."""

import pickle
import random
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

from resim_dask import Graph, InputError, Knowledge, learn_graph
from resim_dask.data.build import as_dataset
from resim_dask.data.dataset import continuous_columns
from resim_dask.graphs.constraints import Constraints
from resim_dask.graphs.knowledge import Tier, breaches
from resim_dask.learners import make_learner, resolve
from resim_dask.learners.base import Problem
from resim_dask.learners.checked import first_graph
from resim_dask.plugins.functions import fingerprint, load
from resim_dask.sources.families import simulate

ADAPTED = ["pc", "cl-ges", "grasp", "direct-lingam"]
TRUTH = Graph.from_edges([("a", "c"), ("b", "c"), ("c", "d")], "abcd")


@pytest.fixture(scope="module")
def collider():
    a, b, c, d = np.random.default_rng(0).uniform(-1, 1, (4, 1000))
    return pd.DataFrame({"a": a, "b": b, "c": a + b + c, "d": a + b + c + d})


def dense(seed):
    rows = simulate("linear", 6, 9, 120, np.random.default_rng(seed))[1]
    return pd.DataFrame(rows, columns=list("abcdef"))


@pytest.mark.parametrize("learner", ADAPTED)
def test_arrows_point_the_right_way(collider, learner):
    assert learn_graph(collider, learner) == TRUTH


@pytest.mark.filterwarnings("ignore:The graph from pc")
@pytest.mark.parametrize("learner", [*ADAPTED, "fci"])
def test_order_units_and_shared_random_state_make_no_difference(learner):
    frame = dense(1)
    other = (frame * [1e-9, 1e9, 1, 1, 5, 1] + [0, 0, 1e6, 0, 0, 0]).iloc[:, [3, 0, 5, 1, 4, 2]]
    # The state is taken after the first call, since importing rich draws a number.
    first = learn_graph(frame, learner)
    random.seed(9)
    state = random.getstate()
    assert learn_graph(other, learner) == first
    assert random.getstate() == state


def test_pc_is_causal_learns(collider):
    from causallearn.search.ConstraintBased.PC import pc

    frame = dense(2)
    settings, _ = resolve("pc", alpha=0.2)
    learner = make_learner(
        settings, Problem(continuous_columns(tuple("abcdef")), 120, Constraints.none(6))
    )
    theirs = pc(frame.to_numpy(), 0.2, show_progress=False)
    assert np.array_equal(learner.search(as_dataset(frame)), Graph.coerce(theirs).matrix)


@pytest.mark.parametrize("learner", ["cl-ges", "grasp"])
def test_the_penalty_is_on_our_scale(learner):
    """One edge is kept exactly when it gains more than penalty × ln n."""
    frame = dense(0).iloc[:, :2].assign(b=lambda f: f.a + f.b)
    gain = -120 * np.log(1 - frame.corr().iloc[0, 1] ** 2) / np.log(120)
    assert [len(learn_graph(frame, learner, gain * k).edges) for k in (0.97, 1.03)] == [1, 0]


def test_direct_lingam_says_how_to_give_it_a_rating():
    rows = np.random.default_rng(0).uniform(size=(300, 2))
    frame = pd.DataFrame({"dose": rows[:, 0], "rating": (rows @ [3, 3]).round()})
    with pytest.raises(InputError, match=r"'rating' is ordinal.*--kind '\*=continuous'"):
        learn_graph(frame, "direct-lingam")
    assert len(learn_graph(frame, "direct-lingam", kinds={"*": "continuous"}).edges) == 1


@pytest.mark.parametrize(
    ("learner", "options", "message"),
    [
        ("pc", {"penalty": 2}, "pc has no penalty; it takes only alpha"),
        ("cl-ges", {"max_degree": 2}, "no max_degree"),
        ("grasp", {"alpha": 0.1}, "no alpha"),
        ("direct-lingam", {"penalty": 1}, "takes no options"),
        ("grasp", {"knowledge": Knowledge([["a"], ["b"]])}, "takes no knowledge"),
        ("cl-ges", {"knowledge": Knowledge([["a"], ["b"]])}, "takes no knowledge"),
        ("direct-lingam", {"knowledge": Knowledge([["a"], ["b"]])}, "only as tiers"),
        (lambda data: TRUTH, {"penalty": 1}, "would ignore penalty"),
        (lambda data, **_: TRUTH, {"knowledge": Knowledge([["a"], ["b"]])}, "ignore knowledge"),
    ],
)
def test_what_would_be_ignored_is_refused(collider, learner, options, message):
    with pytest.raises(InputError, match=message):
        learn_graph(collider, learner, **options)


def test_too_few_rows_are_refused(collider):
    with pytest.raises(InputError, match="needs more rows"):
        learn_graph(collider.head(3), "pc")


@pytest.mark.parametrize("name", [*ADAPTED, "fci"])
def test_too_many_columns_are_refused(name):
    columns = continuous_columns(tuple(map(str, range(501))))
    with pytest.raises(InputError, match=f"{name} takes at most 500 variables, not 501"):
        make_learner(resolve(name)[0], Problem(columns, 1000, Constraints.none(501)))


@pytest.mark.parametrize(("name", "repeats"), [("pc", 25), ("direct-lingam", 4)])
def test_random_knowledge_is_obeyed_without_a_cycle(name, repeats):
    for seed in range(repeats):
        rng, sample = np.random.default_rng(seed), as_dataset(dense(seed))
        order = rng.permutation(sample.names).tolist()
        knowledge = Knowledge([Tier(order[:2], bool(rng.integers(2))), order[2:4], order[4:]])
        if name == "pc":
            required = [(order[0], order[3]), (order[4], order[5])]
            knowledge = Knowledge(knowledge.tiers[:2], [(order[1], order[5])], required)
        constraints = knowledge.resolve(sample.names)
        learner = make_learner(resolve(name)[0], Problem(sample.columns, sample.size, constraints))
        graph, _ = first_graph(learner, sample)
        assert not breaches(graph, constraints) and not graph.cycle()


@pytest.mark.parametrize(
    "form", [lambda g: g, Graph.to_numpy, Graph.to_networkx, Graph.to_causal_learn]
)
def test_a_function_may_return_any_form_and_spoil_its_copy(collider, form):
    def learner(data):
        assert data.equals(collider)
        data.iloc[:] = 0
        return form(TRUTH)

    before = collider.copy()
    assert learn_graph(collider, learner) == TRUTH
    assert collider.equals(before)


def test_causal_learns_default_names_are_positions(collider):
    from causallearn.search.ScoreBased.GES import ges

    names = ["X4", "X3", "X1", "X2"]
    graph = learn_graph(collider.set_axis(names, axis=1), lambda data: ges(data.to_numpy()))
    assert graph == Graph(TRUTH.matrix, names)


def test_options_and_knowledge_reach_a_function_that_takes_them(collider):
    def learner(data, penalty, knowledge):
        assert (penalty, knowledge.forbidden) == (3, (("c", "a"),))
        return TRUTH

    assert learn_graph(collider, learner, 3, knowledge=Knowledge([["a"], ["c"]])) == TRUTH


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (lambda data: 1 / 0, r"raised ZeroDivisionError.*test_adapters.py:\d+"),
        (lambda data: None, "None is not a graph"),
        (lambda data: TRUTH.to_numpy("causal-learn"), "only 0 and 1"),
        (lambda data: np.zeros((3, 3)), "3 rows for 4 variables"),
        ("no_such_module:f", "No module named 'no_such_module'"),
        ("json:nothing", "'nothing' is not a function"),
        ("math:pi", "not a function"),
    ],
)
def test_bad_functions(collider, learner, message):
    with pytest.raises(InputError, match=message):
        learn_graph(collider, learner)


def test_a_local_file_and_its_helpers_travel_by_value(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "my_helpers.py").write_text("def twice(x):\n    return 2 * x\n")
    (tmp_path / "mine.py").write_text(
        "import my_helpers\nEXTRA = 1\ndef f(x):\n    return my_helpers.twice(x) + EXTRA\n"
    )
    pickled = pickle.dumps(load(f"{tmp_path / 'mine.py'}:f"))
    for file in tmp_path.glob("*.py"):
        file.unlink()
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer)(20))"
    assert subprocess.check_output([sys.executable, "-c", code], input=pickled).strip() == b"41"


def test_a_fingerprint_follows_what_the_function_uses(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    source = "LEVEL = 1\ndef g(x):\n    return x + LEVEL\ndef f(x):\n    return g(x)\n"

    def of(text, name):
        (tmp_path / f"{name}.py").write_text(text)
        return fingerprint(load(f"{tmp_path / name}.py:f"))

    assert of(source, "a") == of(source + "def unused():\n    pass\n", "b")
    assert of(source, "a") != of(source.replace("= 1", "= 2"), "c")
    assert of(source, "a") != of(source.replace("x + ", "x - "), "d")
    assert fingerprint(partial(dense, seed=1)) != fingerprint(partial(dense, seed=2))
