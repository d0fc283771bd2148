# Our learners beside causal-learn's, on the same data, in about a minute.
study: learners
seed: 0
replicates: 10
against: cpdag
baseline: pc(alpha=0.01)
methods:
  - {name: fges, penalty: [1, 2, 4]}
  - {name: boss, penalty: [1, 2, 4]}
  - {name: pc, alpha: [0.001, 0.01, 0.05]}
  - cl-ges
  - grasp
scenarios:
  - {family: linear, variables: 10, edges: 15, samples: [100, 300, 1000]}
  - {family: linear, variables: [15, 20], edges: 15, samples: 1000}
  - {family: linear, variables: 15, edges: 25, samples: 1000, graph: [uniform, scale-free]}
