"""Studies join the mathematics to the sweep. A job file names one and sets it up."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from resim_dask.errors import InputError, look_up
from resim_dask.sweep.protocol import Study
from resim_dask.sweep.yaml_files import read_yaml

# Each is a module here with `load(raw: dict, folder: Path) -> Study`, imported only when named.
STUDIES = {
    name: f"{__name__}.{name}"
    for name in ("resimulation", "case", "learners", "selection", "calibration")
}


def shipped_jobs() -> dict[str, Path]:
    package = Path(__file__).parents[1]
    # A wheel carries the jobs inside the package; a checkout has them beside it.
    folder = package / "jobs" if (package / "jobs").is_dir() else package.parent / "jobs"
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}


def load_study(job: str | Path | Mapping[str, Any]) -> Study:
    """The study of a job: a mapping, a YAML file or the bare name of a shipped job."""
    if isinstance(job, Mapping):
        raw, folder = dict(job), Path.cwd()
    else:
        path = (
            Path(job) if Path(job).is_file() else look_up(shipped_jobs(), str(job), "job or file")
        )
        raw, folder = _read_job(path), path.parent
    module = look_up(STUDIES, str(raw.get("study", "")), "study")
    study: Study = import_module(module).load(raw, folder)
    return study


def _read_job(path: Path) -> dict[str, Any]:
    raw = read_yaml(path, names=("data", "exclude", "group", "knowledge", "sheet", "truth"))
    if not isinstance(raw, dict):
        raise InputError(f"{path} is not a job: it needs keys such as `study:` and `replicates:`")
    return raw
