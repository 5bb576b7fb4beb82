# Extremely randomised trees. Each cut tries (columns ** max_features) columns.
name: extra_trees
hyperparameters:
  - name: n_estimators
    type: constant
    value: 100
  - name: max_features
    type: uniform_float
    lower: 0.3
    upper: 1.0
    log: false
    default_value: 0.7
    meta: {mixed: 1.0, starts: [1.0]}
  - name: min_samples_leaf
    type: uniform_int
    lower: 1
    upper: 16
    log: true
    default_value: 1
    meta: {starts: [1, 4]}
  - name: criterion
    type: categorical
    choices: [gini, entropy]
    default_value: gini
    meta: {mixed: entropy, starts: [entropy]}
