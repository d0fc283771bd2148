# Cases that Reyes and Wang's study leaves out. Unless stated: 50 predictors, their effects, R² 0.6.
study: selection
seed: 0
replicates: 500
# With four chains, `bayes` is what `resim select` runs.
methods: [lasso-cv, pseudo-lasso, fast-forward, bayes, {name: bayes, chains: 4}]
scenarios:
  - {samples: 250, rho: 0.6, effects: same-sign}
  - {samples: 250, rho: 0.8, correlation: ar}
  - {samples: 250, effects: [weak-equal, weak-unequal], r_squared: 0.4}
  - {samples: 150, predictors: 200}
  - {samples: 250, effects: none}
  # Classes.
  - {classes: 2, samples: [250, 500], rho: [0, 0.6]}
  - {classes: 2, samples: 250, rho: 0.6, effects: same-sign}
  - {classes: 2, samples: 250, rho: 0.8, correlation: ar}
  - {classes: 2, samples: 250, effects: [weak-equal, weak-unequal], r_squared: 0.4}
  - {classes: 2, samples: 150, predictors: 200}
  - {classes: 2, samples: 500, events: 0.1}
  - {classes: 2, samples: 250, columns: log-normal}
  - {classes: 3, samples: 250}
  # Noise that looks like an effect.
  - {effects: none, samples: 250, columns: log-normal, classes: 2, events: [0.02, 0.05, 0.5]}
  - {effects: none, samples: 250, rows: [wild, series, groups], classes: [0, 2]}
  # Effects in awkward tables. The last is like a spectrum.
  - {samples: 250, rows: [wild, series, groups]}
  - {samples: 250, columns: categorical}
  - {samples: 250, rho: 0.6, gaps: 0.1}
  - {samples: 250, predictors: 100, rho: 0.99, correlation: ar, effects: spaced}
