# An RBF SVM. gamma is relative to the total variance of the rows.
name: svm
hyperparameters:
  - name: C
    type: uniform_float
    lower: 0.1
    upper: 1000.0
    log: true
    default_value: 10.0
    meta: {starts: [10.0, 10.0, 2.0]}
  - name: gamma
    type: uniform_float
    lower: 0.01
    upper: 30.0
    log: true
    default_value: 1.0
    meta: {starts: [3.0, 1.0, 0.3]}
  - name: scaling
    type: categorical
    choices: [standard, range, quantile, whiten, relevance]
    default_value: standard
    meta: {starts: [whiten, relevance, range]}
