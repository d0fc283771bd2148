# The simulated tables from which `posterior` learns how the truth differs from the ideal posterior.
# `python -m resim_dask.calibrate` runs this job and fits resim_dask/realism/calibration.json to it.
study: calibration
seed: 1
replicates: 120
scenarios:
  - {family: textbook, part: [1, 2, 3, 4]}
  - {family: [tidy, tidy-discrete, messy-mixed, confounded], part: [1, 2]}
  - {family: messy, part: [1, 2, 3, 4, 5]}
  - {family: messy-series, part: [1, 2, 3]}
  - {family: [tidy-mixed, messy-discrete, tidy-series, assay, cohort, noise]}
