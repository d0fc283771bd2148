# What the discussion of Kummerfeld and Cooper asks for: other sizes of Hsim, larger and denser
# graphs, hidden confounders, other learners; and further families, with the posterior estimator.
study: resimulation
seed: 0
replicates: 30
iterations: 100
learner: {name: fges, penalty: 2}
methods:
  - posterior
  - fsim
  - hsim
  - {name: hsim, size: 2}
  - {name: hsim, size: 5}
  - {name: hsim, size: 10}
  - {name: hsim, size: all}
scenarios:
  - family: [linear, sine, signed, weak, tanh, non-gaussian, interaction, quadratic]
    samples: [100, 300, 900]
    variables: 20
    edges: 20
  - {family: [linear, sine], samples: 300, variables: 20, edges: [40, 60]}
  - {family: [linear, sine], samples: 300, variables: [35, 50], edges: 40}
  # Each hidden variable is a cause of two measured ones. The truth is the DAG among the measured.
  - {family: [linear, sine], samples: 300, variables: 20, edges: 20, hidden: [2, 5]}
  - {family: [linear, sine], samples: 300, variables: 20, edges: 20, learner: [ges, boss]}
