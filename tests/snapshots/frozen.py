"""Each method's values on small jobs, and how they may change."""

import json
import re
from pathlib import Path

import numpy as np

from resim_dask.estimators import ESTIMATORS
from resim_dask.learners import NUMERICS_VERSIONS
from resim_dask.selection.methods import METHODS
from resim_dask.studies import load_study
from resim_dask.sweep.protocol import Request

FOLDER = Path(__file__).parent
NAMES = [*ESTIMATORS, *METHODS]
_SMALL = {"family": "linear", "samples": 120, "variables": 6, "edges": 6}
_FAMILIES = "linear sine signed weak tanh non-gaussian interaction quadratic distorted"
_MEANS = "radius texture perimeter area smoothness compactness concavity concave_points symmetry"
_LEARNER = {"name": "fges", "penalty": 2, "max_degree": "log-n"}
_GRAPH_JOBS = [
    {
        "study": "resimulation",
        "iterations": 6,
        "learner": _LEARNER,
        "scenarios": [
            _SMALL | {"family": _FAMILIES.split()},
            _SMALL | {"hidden": 2},
            _SMALL | {"learner": ["ges", "boss"]},
            _SMALL | {"variables": 20, "edges": 20, "samples": 300},
        ],
    },
    {
        "study": "case",
        "data": "breast-cancer",
        "exclude": [
            column.format(name)
            for name in [*_MEANS.split(), "fractal_dimension"]
            for column in ("{}_error", "worst_{}")
        ],
        "iterations": 6,
        "learner": _LEARNER,
    },
]
_KINDS = "binary ordinal categorical mixed signed-gaps mixed-gaps"
_KINDS_JOB = {
    "study": "resimulation",
    "iterations": 3,
    "scenarios": [
        _SMALL | {"family": _KINDS.split()},
        _SMALL | {"family": "mixed", "learner": "boss"},
    ],
}
_SELECTION_JOBS = [
    {
        "study": "selection",
        "scenarios": [
            {"samples": 80, "predictors": 12, "rho": [0, 0.6]},
            {"samples": 80, "predictors": 12, "rho": 0.8, "correlation": "ar"},
            {"samples": 80, "predictors": 20, "effects": ["weak-unequal", "none"]},
            {"samples": 40, "predictors": 50},
        ],
    }
]
_VARIANTS = {"hsim": [{"name": "hsim", "size": 3}]}
# The variable that shows whether the data or the learned graph changed.
_SHARED = "; actual"


def take(name):
    """What this code stores for a method: its `values` by cell and variable, and its versions."""
    values = {}
    jobs = _GRAPH_JOBS if name in ESTIMATORS else _SELECTION_JOBS
    for job in jobs + [_KINDS_JOB] * (name in ("fsim", "hsim", "hsim-chained")):
        study = load_study(job | {"replicates": 1, "methods": [name, *_VARIANTS.get(name, ())]})
        layout = study.layout()
        requests = [Request(label, iterations) for label, iterations in layout.methods.items()]
        for scenario in layout.scenarios:
            settings = " ".join(f"{key}={value}" for key, value in scenario.items())
            if version := NUMERICS_VERSIONS.get(scenario.get("learner")):
                settings += f" version={version}"
            cells = study.compute(scenario, 0, requests)
            for label, cell in zip(layout.methods, cells, strict=True):
                for variable, value in cell.items():
                    values[f"{study.kind}; {settings}; {label}; {variable}"] = _plain(value)
    return {
        "method": layout.numerics[name],
        "study": study.identity()["numerics version"],
        "values": values,
    }


def _plain(value):
    rounded = [float(f"{each:.10g}") for each in np.ravel(value)]
    return [None if np.isnan(each) else int(each) if each % 1 == 0 else each for each in rounded]


def read(name):
    path = FOLDER / f"{name}.json"
    return json.loads(path.read_text()) if path.exists() else None


def write(name, snapshot):
    """A line for each variable, so that a diff shows what changed."""
    lines = (f"{json.dumps(key)}: {json.dumps(each)}" for key, each in snapshot["values"].items())
    head = '{{"method": {method}, "study": {study}, "values": {{\n'.format(**snapshot)
    (FOLDER / f"{name}.json").write_text(head + ",\n".join(lines) + "\n}}\n")


def altered(old, new):
    """The frozen values that are gone, or differ by more than CPUs and libraries round."""

    def same(key):
        was, now = (np.array(each["values"].get(key, [np.inf]), float) for each in (old, new))
        return was.shape == now.shape and np.allclose(was, now, 1e-6, 1e-9, equal_nan=True)

    return [key for key in old["values"] if not (same(key) or _is_of_an_older_learner(key))]


def _is_of_an_older_learner(key):
    found = re.search(r"learner=([\w-]+)[^;]*?(?: version=(\d+))?;", key)
    return found and int(found[2] or 1) < NUMERICS_VERSIONS.get(found[1], 1)


def objection(name, old, new):
    """Why the snapshot `new` may not replace `old`, if it may not."""
    if new["method"] < old["method"] or new["study"] < old["study"]:
        return f"a numerics version of {name} has fallen"
    changed = altered(old, new)
    if not changed or new["study"] > old["study"]:
        return None
    if shared := [key for key in changed if key.endswith(_SHARED)]:
        changed, version = shared, "NUMERICS_VERSION in resim_dask/studies"
    elif new["method"] > old["method"]:
        return None
    else:
        version = f"`numerics_version` in the class of {name}"
    return (
        f"{len(changed)} stored values have changed, such as [{changed[0]}] from "
        f"{old['values'][changed[0]]} to {new['values'].get(changed[0])}. "
        f"If that is meant, raise {version}, then run `{command(name)}`"
    )


def command(name):
    return f"python -m tests.snapshots {name}"


def refresh(name):
    old, new = read(name), take(name)
    if old and (reason := objection(name, old, new)):
        raise SystemExit(reason)
    write(name, new)
