# One decision tree.
name: cart
hyperparameters:
  - name: max_depth
    type: uniform_int
    lower: 2
    upper: 32
    log: true
    default_value: 32
    meta: {starts: [5]}
  - name: min_samples_leaf
    type: uniform_int
    lower: 1
    upper: 32
    log: true
    default_value: 1
    meta: {starts: [4]}
