"""The public functions for one table."""
