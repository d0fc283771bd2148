"""What one table says of the truth: sampled once, for the headline, the curve and tuning."""

from functools import cached_property

from resim_dask.data.dataset import Dataset
from resim_dask.errors import InputError
from resim_dask.estimators import make_estimator
from resim_dask.estimators.posterior import Belief, IdealPosterior, PosteriorEstimator
from resim_dask.graphs.constraints import Constraints
from resim_dask.seeds import seed_sequence


class Beliefs:
    def __init__(self, data: Dataset, constraints: Constraints, seed: int) -> None:
        self.data, self.constraints = data, constraints
        self.seed = seed_sequence(seed, "estimate", "posterior")

    def of(self, method: IdealPosterior) -> Belief:
        return self._realistic if isinstance(method, PosteriorEstimator) else self._ideal

    @cached_property
    def _realistic(self) -> Belief:
        return PosteriorEstimator().believe(self.data, self.constraints, self.seed)

    @cached_property
    def _ideal(self) -> Belief:
        if "_realistic" in vars(self) and not self._realistic.adjusted:
            return Belief.ideal(self.data, self._realistic.model)
        return IdealPosterior().believe(self.data, self.constraints, self.seed)


def posterior_method(name: str) -> IdealPosterior:
    method = make_estimator(name)
    if not isinstance(method, IdealPosterior):
        raise InputError(f"the method must be posterior or posterior-ideal, not {method.label}")
    return method
