import numpy as np
import pandas as pd
import pytest

from resim_dask import InputError
from resim_dask.studies import load_study
from resim_dask.sweep.yaml_files import read_yaml


@pytest.fixture
def written(tmp_path):
    def written(text):
        (tmp_path / "job.yaml").write_text(text)
        return tmp_path / "job.yaml"

    return written


def test_numbers_are_decimal(written):
    text = """
        study: resimulation
        seed: 010
        replicates: 1e3
        learner: {name: fges, penalty: 25e-1}
        scenarios:
          - &first {family: linear, samples: 050, variables: 5, edges: 4}
          - {<<: *first, samples: 1.5e2}
    """
    job = load_study(written(text)).job()
    assert (job["seed"], job["replicates"], job["learner"]["penalty"]) == (10, 1000, 2.5)
    assert [each["samples"] for each in job["scenarios"]] == [50, 150]


def test_names_of_columns_are_as_typed(written, tmp_path):
    names = ["NO", "2019", "007", "1.50", "1e3", "true", "2020-01-31"]
    rows = np.random.default_rng(0).normal(size=(60, 10))
    pd.DataFrame(rows, columns=["a", "b", "01", *names]).to_csv(tmp_path / "d.csv", index=False)
    text = f"study: case\ndata: d.csv\nexclude: [{', '.join(names)}]\nkinds: {{01: continuous}}"
    assert load_study(written(text)).sample.names == ("a", "b", "01")


def test_a_clusters_file_modes_stay_octal(written):
    assert read_yaml(written("defaultMode: 0644"), version="1.1") == {"defaultMode": 0o644}


ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("study: " + "[" * 600 + "]" * 600, "limit of 32 levels"),
        ("study: &itself [*itself]", "limit of 32 levels"),
        (ALIASES, "limit of 500,000 values"),
        ("study: case\n---\nstudy: case", "not one readable YAML document"),
        ("", "is not a job"),
    ],
    ids=["deep", "endless", "aliases", "two documents", "empty"],
)
def test_a_bad_file_is_refused(written, text, words):
    with pytest.raises(InputError, match=words):
        load_study(written(text))
