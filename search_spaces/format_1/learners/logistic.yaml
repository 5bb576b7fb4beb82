# L2-penalised logistic regression.
name: logistic
hyperparameters:
  - name: C
    type: uniform_float
    lower: 0.001
    upper: 1000.0
    log: true
    default_value: 1.0
    meta: {starts: [0.05, 20.0]}
  - name: scaling
    type: categorical
    choices: [standard, range, quantile]
    default_value: standard
