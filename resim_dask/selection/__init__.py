"""Variable selection tuned for F1."""

from importlib import import_module
from typing import Any

__all__ = ["BayesSelector", "FastForwardSelector", "PseudoLassoSelector"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and neither the command nor the study needs it.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.selectors"), name)
