"""Runs a grid of cells on Dask into a Zarr cube. Knows nothing of what a cell computes."""
