"""What the sweep, which writes cubes, and the report, which reads them, must agree on."""

# The dimensions along which cells lie.
CELL = ("scenario", "estimator", "replicate")
# The values of a cell's `status`.
MISSING, DONE, FAILED = 0, 1, 2
STATES = {"done": DONE, "missing": MISSING, "failed": FAILED}
