"""A Bayesian posterior over DAGs, under a model richer than the learners'."""

from resim_dask.posterior.design import MAX_VARIABLES
from resim_dask.posterior.sampler import Posterior, check_variables, sample_dags

__all__ = ["MAX_VARIABLES", "Posterior", "check_variables", "sample_dags"]
