import numpy as np
import pytest

from resim_dask import study_graph
from resim_dask.calibrate import fit_cube
from resim_dask.errors import InputError
from resim_dask.realism.calibration import load
from resim_dask.studies import load_study

JOB = {"study": "calibration", "seed": 3, "replicates": 4}


def test_a_cube_is_fitted_to_a_file_of_the_shipped_shape(tmp_path):
    job = JOB | {"scenarios": {"family": ["tidy", "messy-series"]}}
    cube = study_graph(job).compute(scheduler="synchronous")
    (file := tmp_path / "calibration.json").write_text(fit_cube(cube).as_text())
    made, shipped = load(file), load()
    assert made.scales.shape == shipped.scales.shape and made.spreads.shape == shipped.spreads.shape
    assert all(np.isfinite(part).all() for part in (made.spreads, *made.networks[0]))
    assert file.read_text() == fit_cube(cube).as_text()


def test_an_unknown_family_is_refused():
    with pytest.raises(InputError, match="unknown family 'mesy'"):
        load_study(JOB | {"scenarios": {"family": "mesy"}})
