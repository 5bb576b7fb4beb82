# Quadratic discriminant analysis. Pooling moves each class's covariance toward the common one,
# and a small tail makes the Gaussians heavy-tailed.
name: qda
hyperparameters:
  - name: shrinkage
    type: uniform_float
    lower: 0.0001
    upper: 0.9
    log: true
    default_value: 0.01
    meta: {starts: [0.3, 0.1]}
  - name: pooling
    type: uniform_float
    lower: 0.001
    upper: 10.0
    log: true
    default_value: 0.05
    meta: {starts: [0.3, 0.1]}
  - name: tail
    type: uniform_float
    lower: 2.0
    upper: 200.0
    log: true
    default_value: 10.0
  - name: scaling
    type: categorical
    choices: [standard, range, quantile, relevance]
    default_value: standard
    meta: {starts: [standard, relevance]}
