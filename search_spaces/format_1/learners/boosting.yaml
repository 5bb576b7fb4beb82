# Gradient-boosted trees, by LightGBM.
name: boosting
hyperparameters:
  - name: n_estimators
    type: uniform_int
    lower: 30
    upper: 600
    log: true
    default_value: 80
    meta: {starts: [150]}
  - name: learning_rate
    type: uniform_float
    lower: 0.02
    upper: 0.3
    log: true
    default_value: 0.12
    meta: {starts: [0.08]}
  - name: num_leaves
    type: uniform_int
    lower: 3
    upper: 128
    log: true
    default_value: 20
    meta: {starts: [5]}
  - name: min_data_in_leaf
    type: uniform_int
    lower: 2
    upper: 60
    log: true
    default_value: 10
    meta: {starts: [4]}
  - name: feature_fraction_bynode
    type: uniform_float
    lower: 0.1
    upper: 1.0
    log: false
    default_value: 0.4
  - name: lambda_l2
    type: uniform_float
    lower: 0.001
    upper: 10.0
    log: true
    default_value: 0.1
    meta: {starts: [1.0]}
  - name: extra_trees
    type: categorical
    choices: [false, true]
    default_value: false
    meta: {starts: [true]}
