"""Studies join the mathematics to the sweep. A job file names one and sets it up."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

import yaml

from resim_dask.errors import InputError, look_up
from resim_dask.sweep.protocol import Study

# Each is a module here with `load(raw: dict, folder: Path) -> Study`, imported only when named.
STUDIES = {name: f"{__name__}.{name}" for name in ("resimulation", "case", "selection")}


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


class _JobLoader(yaml.SafeLoader):
    """Refuses a repeated key, of which PyYAML would silently keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(f"{key.value} is given twice", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _read_job(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = yaml.load(file, _JobLoader)
    except (yaml.YAMLError, OSError) as error:
        raise InputError(f"{path} is not a readable YAML job: {error}") from None
    if not isinstance(raw, dict):
        raise InputError(f"{path} is not a job: it needs keys such as `study:` and `replicates:`")
    return raw
