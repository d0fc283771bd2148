"""Checked numeric data, as learners and estimators take it."""
