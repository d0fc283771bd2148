"""How much of a learned causal graph is right? Accuracy estimates without ground truth."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `resim --help` and each command import only what they need.
_HOMES = {
    "BayesSelector": "selection",
    "FastForwardSelector": "selection",
    "Graph": "graphs.graph",
    "InputError": "errors",
    "Knowledge": "graphs.knowledge",
    "PseudoLassoSelector": "selection",
    "accuracy_curve": "api.curve",
    "compare_graphs": "api.compare",
    "estimate_accuracy": "api.estimate",
    "learn_graph": "api.learn",
    "open_cube": "studies.running",
    "run_study": "studies.running",
    "study_graph": "studies.running",
    "summarize": "report.summary",
    "tune_learner": "api.tune",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
