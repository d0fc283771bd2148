"""Summaries, plots, pages and the explorer. Everything here takes Datasets, never a store."""
