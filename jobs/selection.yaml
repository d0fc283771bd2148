# Reyes and Wang's simulation study, with our `bayes` beside their three methods.
study: selection
seed: 0
replicates: 1000
methods: [lasso-cv, pseudo-lasso, fast-forward, bayes]   # pseudo-lasso draws 500 permutations
scenarios:
  samples: [250, 500, 1000]
  rho: [0, 0.6]
  predictors: 50
  effects: poster        # −3, −2, −1, 1, 2, 3, then zeros
  r_squared: 0.6
