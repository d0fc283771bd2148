"""Loads, ships and fingerprints users' code."""
