# The simulation study of Kummerfeld and Cooper: 900,000 graph searches.
study: resimulation
seed: 0
replicates: 500
iterations: 100
learner: {name: fges, penalty: 2, max_degree: log-n}
methods: [fsim, hsim, hsim-chained]
scenarios:
  family: [linear, sine]
  samples: [100, 300, 900]
  variables: 20
  edges: 20
