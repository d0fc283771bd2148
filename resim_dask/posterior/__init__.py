"""A Bayesian posterior over DAGs, under a model richer than the learners'.

The slab, which many modules here speak of, is the prior on the strength of an edge. A chain draws
it along with the graph, from those in priors.py.
"""

from resim_dask.posterior.design import MAX_VARIABLES
from resim_dask.posterior.sampler import DRAWS, Posterior, check_variables, sample_dags

__all__ = ["DRAWS", "MAX_VARIABLES", "Posterior", "check_variables", "sample_dags"]
