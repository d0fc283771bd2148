# How far each estimate is from the truth, by family. `python -m benchmarks.trust_families trust.zarr`
# turns the cube into the tables of docs/trust.md.
study: resimulation
seed: 8
replicates: 10
iterations: 100
learner: {name: fges, penalty: 2}
methods: [posterior, posterior-ideal, fsim, hsim]
scenarios:
  - family: [linear, sine, signed, weak, tanh, non-gaussian, interaction, quadratic, distorted]
    samples: [100, 300, 900]
    variables: 20
    edges: 20
  - family: [binary, ordinal, categorical, mixed, signed-gaps, mixed-gaps]
    samples: [100, 300, 900]
    variables: 20
    edges: 20
  - family: [messy, messy-mixed, messy-discrete, messy-series, assay, cohort]
    samples: [300, 900]
    variables: 10
    edges: 14
