# Linear discriminant analysis. Shrinkage moves the covariance toward a sphere.
name: lda
hyperparameters:
  - name: shrinkage
    type: uniform_float
    lower: 0.0001
    upper: 0.9
    log: true
    default_value: 0.01
    meta: {starts: [0.3]}
