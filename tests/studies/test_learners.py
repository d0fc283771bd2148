import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from resim_dask import InputError, open_cube, study_graph
from resim_dask.learners import NUMERICS_VERSIONS
from resim_dask.report.text import summary_text
from resim_dask.studies import load_study
from resim_dask.sweep.store import writer
from resim_dask.sweep.store.location import Location
from resim_dask.sweep.store.plan import Plan
from tests.sources.test_networks import BIF, gaussian
from tests.sweep.support import fill, status_of

LINEAR = {"family": "linear", "samples": 200, "variables": 6, "edges": 6}


def chain(samples, rng, noise=1.0, variables=3):
    rows = rng.normal(0, noise, (samples, variables)).cumsum(axis=1)
    return pd.DataFrame(rows).add_prefix("v"), np.eye(variables, k=1)


def labelled(samples, rng):
    return pd.DataFrame({"id": map(str, range(samples)), "x": rng.random(samples)}), []


def says(data, edges):
    matrix = pd.DataFrame(0, data.columns, data.columns)
    for tail, head in edges.split():
        matrix.loc[f"v{tail}", f"v{head}"] = 1
    return matrix


def job(methods="fges", scenarios=LINEAR, **more):
    return {
        "study": "learners",
        "replicates": 2,
        "methods": methods,
        "scenarios": scenarios,
        **more,
    }


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lawn.bif").write_text(BIF)
    (tmp_path / "abc.json").write_text(gaussian())

    def run(job, store="s", **options):
        fill(load_study(job), store, **options)
        assert not status_of(store)["failures"]
        return open_cube(store, chunked=False).load()

    return run


def confounded(samples, rng):
    a, b, c, d, hidden = rng.normal(size=(5, samples))
    frame = pd.DataFrame({"a": a, "b": a + b + hidden, "c": c + d + hidden, "d": d})
    return frame, [("a", "b"), ("b", "<->", "c"), ("d", "c")]


def test_a_pag_is_held_to_a_generators_hidden_causes_in_both_studies(run):
    scenario = {"generator": confounded, "samples": 2000}
    fci = {"name": "fci", "alpha": 0.001}
    cube = run(job([fci, lambda data: [("a", "b"), ("d", "c")]], scenario))
    assert (cube["score"].sel(measure=["F1", "OF1"]) == 1).all()
    asked = job("posterior-ideal", scenario, study="resimulation", learner=fci)
    assert (run(asked, "other")["actual"] == 1).all()


@pytest.mark.parametrize("study", ["learners", "resimulation"])
def test_cells_of_a_learners_earlier_version_are_refused_until_redone(run, monkeypatch, study):
    def asked(*samples):
        if study == "learners":
            return job([{"name": "boss", "penalty": list(samples)}, "fges"])
        scenarios = [LINEAR | {"learner": "boss", "samples": list(samples)}, LINEAR]
        return job("fsim", scenarios, study=study, iterations=2)

    monkeypatch.delitem(NUMERICS_VERSIONS, "boss")
    run(asked(30))
    monkeypatch.setitem(NUMERICS_VERSIONS, "boss", 2)
    run(asked(40))
    with pytest.raises(InputError, match=r"boss at numerics version 1, .* --redo boss"):
        run(asked(30, 40))
    assert len(Plan.make(load_study(asked(30, 40)), Location("s"), ["boss"]).discarded) == 4
    run(asked(30, 40), redo=["boss"])
    run(asked(30, 40, 50))


def test_the_baseline_may_be_written_as_its_method_is():
    for baseline in ("fges(penalty=2)", {"name": "fges", "penalty": 2}):
        asked = job({"name": "fges", "penalty": [1, 2]}, baseline=baseline)
        assert load_study(asked).job()["baseline"] == "fges(penalty=2.0)"


def test_scores_against_the_dag_or_its_class(run):
    methods = {"name": says, "edges": ["01 12", "10 21", "01 10 12 21", "01 12 20"]}
    asked = job(methods, {"generator": chain, "samples": 20}, keep_graphs=4)
    cube = run(asked)
    assert cube["score"].sel(measure="SHD").values[0, :, 0].tolist() == [0, 2, 2, 1]
    assert cube["score"].values[0, 3, 1] == pytest.approx([1, 2 / 3, 1, 2 / 3, 0.8, 0.8, 1])
    assert cube["cyclic"].values[0, :, 0].tolist() == [0, 0, 0, 1] and (cube["seconds"] > 0).all()
    truth = np.pad(np.eye(3, k=1), (0, 1))
    assert (cube["truth"] == truth).all() and (cube["learned"][0, 0] == truth - truth.T).all()
    cube = run(asked | {"against": "cpdag"}, "class")
    assert cube["score"].sel(measure="SHD").values[0, :, 0].tolist() == [0, 0, 0, 3]


@pytest.mark.parametrize("study", ["learners", "resimulation"])
def test_a_store_grows_by_other_sources_as_if_made_at_once(run, study):
    more = [
        {"generator": chain, "samples": 50, "noise": [0.5, 2]},
        {"network": "abc.json", "samples": [100, 200]},
        LINEAR | {"graph": ["uniform", "scale-free"]},
    ]
    own = {"study": study} | ({"methods": "fsim", "iterations": 2} if study != "learners" else {})
    first = run(job() | own)
    grown, whole = run(job(scenarios=more) | own), run(job(scenarios=more) | own, "whole")
    name = "score" if study == "learners" else "error"
    assert grown["scenario"][0].item() == first["scenario"].item() and len(grown["scenario"]) == 6
    np.testing.assert_array_equal(grown[name][[1, 2, 3, 4, 0, 5]], whole[name])
    np.testing.assert_array_equal(grown["noise"][:3], [np.nan, 0.5, 2])
    assert grown["graph"].values.tolist() == ["uniform", "", "", "", "", "scale-free"]


def test_a_discrete_network_is_learned(run):
    cube = run(job("boss", {"network": "lawn.bif", "samples": 2000}))
    assert (cube["score"].sel(measure="F1") == 1).all() and cube["edges"].item() == 3


def test_the_lazy_cube_has_the_same_values(run):
    asked = job(["fges", "boss"], keep_graphs=True)
    lazy = study_graph(asked)[["score", "truth", "learned"]].compute(scheduler="sync")
    xr.testing.assert_equal(lazy, run(asked)[list(lazy)])


def by_variance(data):
    rank = np.argsort(np.argsort(data.var().to_numpy(), kind="stable"))
    return rank[:, None] < rank


@pytest.mark.parametrize("scenario", [LINEAR, {"generator": chain, "samples": 200, "variables": 6}])
def test_sorting_by_variance_is_no_better_than_chance(run, scenario):
    asked = job(by_variance, scenario, replicates=100)
    assert run(asked)["score"].sel(measure="OR").mean() == pytest.approx(0.5, abs=0.06)
    assert run(asked | {"standardise": False}, "raw")["score"].sel(measure="OR").mean() > 0.85


def test_a_resimulation_study_standardises_too_and_never_mixes_the_two(run):
    def spreads(data):
        seen.append(np.allclose(data.std(ddof=0), 1))
        return np.zeros((6, 6))

    seen = []
    asked = job("fsim", study="resimulation", iterations=1, learner=spreads)
    study = load_study(asked)
    scenario = study.layout().scenarios[0]
    study.learn_graph(scenario, 0, study.draw_data(scenario, 0))
    assert seen == [True]
    run(asked | {"learner": by_variance, "standardise": False, "methods": "bootstrap"})
    with pytest.raises(InputError, match="standardise"):
        run(asked | {"learner": by_variance})


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"generator": lambda samples, rng: chain(samples, rng)[0]}, "not .DataFrame"),
        ({"generator": lambda samples, rng: chain(7, rng)}, "has 7 rows"),
        ({"generator": lambda samples, rng: 1 / 0}, "raised ZeroDivision"),
        ({"generator": lambda n, rng: (chain(n, rng)[0], [("v0", "w")])}, "'w'"),
        ({"generator": lambda n, rng: (chain(n, rng)[0], 1 - np.eye(3))}, "one way"),
        ({"generator": lambda samples: None}, "called with samples and rng"),
        ({"generator": chain, "noise": 0}, "is constant"),
        ({"generator": chain, "nosie": 1}, "would ignore nosie"),
    ],
)
def test_a_faulty_generator_is_named_before_any_run(changes, cause):
    with pytest.raises(InputError, match=f"the generator .*{cause}"):
        load_study(job(scenarios={"samples": 20, **changes}))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"scenarios": {"samples": 20}}, "one of `family`, `network` and `generator`"),
        ({"scenarios": {"samples": 20, "network": "none.bif"}}, "cannot read the network"),
        ({"scenarios": {"samples": 20, "generator": chain, "score": 1}}, "rename"),
        ({"scenarios": {"samples": 10**10, "generator": chain}}, "more than the limit"),
        ({"scenarios": {"samples": 300, "generator": labelled}}, "'id' has 300 levels"),
        ({"scenarios": LINEAR | {"learner": "boss"}}, "under `methods`"),
        ({"methods": {"name": "fges", "threshold": 1}}, "threshold: unknown key"),
        ({"methods": {"name": by_variance, "threshold": 1}}, "would ignore threshold"),
        ({"methods": says}, "called with a DataFrame.*missing.*'edges'"),
        ({"methods": "json:lods"}, "'lods' is not a function there; it has .*'loads'"),
        ({"methods": "direct-lingam", "scenarios": LINEAR | {"family": "mixed"}}, "is binary"),
        ({"methods": []}, "methods"),
        ({"baseline": "boss"}, "baseline: unknown method"),
        ({"keep_graphs": 3}, "room for 3"),
    ],
)
def test_a_bad_job_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        load_study(job() | changes)


def test_redo_discards_only_an_edited_networks_cells_even_if_it_is_cut_short(run, monkeypatch):
    asked = job(scenarios=[LINEAR, {"network": "abc.json", "samples": 200}])
    before = run(asked)
    edited = json.loads(gaussian())
    edited["cpds"]["c"]["variance"] = [1e6]
    with open("abc.json", "w") as file:
        json.dump(edited, file)
    with pytest.raises(InputError, match=r"--redo abc\.json"):
        run(asked)
    with pytest.raises(InputError, match="unknown label to redo 'abc'"):
        run(asked, redo=["abc"])
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(writer, "_scatter", None)
        run(asked, redo=["abc.json"])
    with pytest.raises(InputError, match="would alter"):
        run(asked)
    assert run(asked, redo=["abc.json"], batches=0)["status"].sum() == 2
    after = run(asked)
    xr.testing.assert_equal(after.isel(scenario=0), before.isel(scenario=0))
    assert (after["score"][1, 0, :, 0] < before["score"][1, 0, :, 0]).all()


def test_redo_forgets_the_iterations_of_an_edited_learner(run):
    def own(arrow):
        return lambda data: np.eye(6, k=1) * arrow

    asked = job("fsim", study="resimulation", iterations=3)
    (name,) = run(asked | {"learner": own(0)})["learner"].values
    again = run(asked | {"learner": own(1)}, redo=[name])
    xr.testing.assert_equal(again, run(asked | {"learner": own(1)}, "fresh"))


def test_a_case_with_a_truth_has_errors(run):
    chain(500, np.random.default_rng(0))[0].to_csv("d.csv", index=False)
    pd.DataFrame({"from": ["v0", "v1", "v0"], "to": ["v1", "v2", "v2"]}).to_csv(
        "t.csv", index=False
    )
    cube = run({"study": "case", "data": "d.csv", "truth": "t.csv", "iterations": 3})
    assert cube["actual"].values[0, 0, :3] == pytest.approx([2 / 3, 1, 0])
    np.testing.assert_array_equal(cube["error"], cube["estimate"] - cube["actual"])
    assert "Actual accuracy" in summary_text(cube)
