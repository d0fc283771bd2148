"""Models fitted to a table."""
