"""Computes the cells of a study as Dask tasks, and knows nothing of what they mean.

`store` keeps cells and `cluster` runs tasks. The files here turn a study into tasks between them.
"""
