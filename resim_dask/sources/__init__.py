"""Sources of simulated tables with a known truth."""
