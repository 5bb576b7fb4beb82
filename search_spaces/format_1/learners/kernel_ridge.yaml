# Kernel ridge regression on the class indicators, with a Matérn kernel.
name: kernel_ridge
hyperparameters:
  - name: alpha
    type: uniform_float
    lower: 0.0001
    upper: 3.0
    log: true
    default_value: 0.01
    meta: {starts: [0.1]}
  - name: gamma
    type: uniform_float
    lower: 0.02
    upper: 50.0
    log: true
    default_value: 2.0
    meta: {starts: [1.0]}
  - name: scaling
    type: categorical
    choices: [standard, range, quantile, whiten]
    default_value: standard
    meta: {starts: [whiten]}
