"""The methods by name. Each is a record of settings with `select(problem, rng, progress)`."""

from collections.abc import Mapping
from typing import Any

from resim_dask.errors import look_up
from resim_dask.selection.bayes import Bayes
from resim_dask.selection.forward import FastForward
from resim_dask.selection.lasso_cv import LassoCV
from resim_dask.selection.pseudo_lasso import PseudoLasso

Method = Bayes | FastForward | LassoCV | PseudoLasso
METHODS: dict[str, type[Method]] = {
    "bayes": Bayes,
    "fast-forward": FastForward,
    "pseudo-lasso": PseudoLasso,
    "lasso-cv": LassoCV,
}


def make_method(name: str, options: Mapping[str, Any]) -> Method:
    return look_up(METHODS, name, "method").parse(dict(options))
