# Table 1 of Kummerfeld and Cooper, on the Breast Cancer Wisconsin (Diagnostic) data
# (Street, Wolberg and Mangasarian), which ships with scikit-learn.
study: case
seed: 0
data: breast-cancer
replicates: 10
iterations: 100
learner: {name: fges, penalty: 2, max_degree: log-n}
methods: [fsim, hsim, hsim-chained]
scenarios:
  # Fsim depends on which local optimum it starts from: ours, or that of Tetrad 7.6.3's FGES.
  graph: [learned, breast-cancer-tetrad.graph.txt]
published:
  Fsim: {AR: 0.69, AP: 0.77, OR: 0.56, OP: 0.64}
  Hsim: {AR: 0.78, AP: 0.92, OR: 0.54, OP: 0.62}
