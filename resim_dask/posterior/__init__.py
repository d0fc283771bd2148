"""A Bayesian posterior over DAGs, under a model richer than the learners'."""

from resim_dask.posterior.sampler import Posterior, check_variables, sample_dags
from resim_dask.posterior.state import MAX_VARIABLES

__all__ = ["MAX_VARIABLES", "Posterior", "check_variables", "sample_dags"]
