# The Bayesian node of the BHC: two Gaussians on the Fisher direction.
name: fisher
hyperparameters:
  - name: shrinkage
    type: uniform_float
    lower: 0.0001
    upper: 0.9
    log: true
    default_value: 0.001
