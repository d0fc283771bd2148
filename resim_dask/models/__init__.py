"""Data families and fitted models."""
