"""`python -m resim_dask.calibrate`: make the numbers behind `posterior` again."""

from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import typer

from resim_dask.cube_terms import DONE
from resim_dask.realism.calibration import SHIPPED, Calibration
from resim_dask.realism.fitting import Examples, fit
from resim_dask.studies.running import run_study

if TYPE_CHECKING:
    import xarray


def fit_cube(cube: "xarray.Dataset") -> Calibration:
    """From the finished cells of a `calibration` job, in the order of their replicates."""

    def by_replicate(name: str) -> np.ndarray:
        return cube[name].isel(estimator=0).transpose("replicate", ...).values

    done = by_replicate("status") == DONE
    examples = Examples(*(by_replicate(name)[done] for name in Examples._fields))
    return fit(examples, np.random.default_rng(0))


def calibrate(
    job: str = "calibration",
    store: str = "calibration.zarr",
    to: Path = SHIPPED,
    workers: int | None = None,
) -> None:
    """Compute the cells of the job that the store lacks, and fit the calibration to them."""
    to.write_text(fit_cube(run_study(job, store, workers=workers)).as_text())
    print(f"Wrote {to}")


if __name__ == "__main__":
    typer.run(calibrate)
