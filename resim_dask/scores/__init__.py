"""Local scores: how well a set of parents explains a variable. local.py is their interface."""
