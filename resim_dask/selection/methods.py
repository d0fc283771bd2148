"""The methods by name."""

from collections.abc import Mapping
from typing import Any

from resim_dask.errors import look_up
from resim_dask.selection.bayes import Bayes
from resim_dask.selection.forward import FastForward
from resim_dask.selection.lasso_cv import LassoCV
from resim_dask.selection.pseudo_lasso import PseudoLasso
from resim_dask.selection.result import Method

METHODS: dict[str, type[Method]] = {
    "bayes": Bayes,
    "fast-forward": FastForward,
    "pseudo-lasso": PseudoLasso,
    "lasso-cv": LassoCV,
}


def make_method(name: str, options: Mapping[str, Any]) -> Method:
    return look_up(METHODS, name, "method").parse({**options, "name": name})
