"""Runs tasks on a Dask cluster, under a time limit, and outlasts those that kill a worker."""
