"""A checked numeric table with its correlation matrix."""

from typing import NamedTuple

import numpy as np


class Sample(NamedTuple):
    names: tuple[str, ...]
    size: int
    correlation: np.ndarray
    # Size × variables, float64, in the user's units and never written to. None for a covariance.
    rows: np.ndarray | None
