# Cases that Reyes and Wang's study leaves out. Unless stated: 50 predictors, their effects, R² 0.6.
study: selection
seed: 0
replicates: 500
methods: [lasso-cv, pseudo-lasso, fast-forward, bayes]
scenarios:
  - {samples: 250, rho: 0.6, effects: same-sign}
  - {samples: 250, rho: 0.8, correlation: ar}
  - {samples: 250, effects: [weak-equal, weak-unequal], r_squared: 0.4}
  - {samples: 150, predictors: 200}
  - {samples: 250, effects: none}
