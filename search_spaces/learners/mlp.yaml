# A multi-layer perceptron, trained by Adam.
name: mlp
hyperparameters:
  - name: width
    type: uniform_int
    lower: 32
    upper: 384
    log: true
    default_value: 128
  - name: depth
    type: uniform_int
    lower: 1
    upper: 3
    log: false
    default_value: 2
  - name: alpha
    type: uniform_float
    lower: 0.0001
    upper: 3.0
    log: true
    default_value: 0.01
    meta: {starts: [0.5], mixed: 0.5}
  - name: learning_rate
    type: uniform_float
    lower: 0.001
    upper: 0.02
    log: true
    default_value: 0.005
  - name: epochs
    type: uniform_int
    lower: 15
    upper: 150
    log: true
    default_value: 40
  - name: scaling
    type: categorical
    choices: [standard, range, quantile, whiten, relevance]
    default_value: standard
    meta: {starts: [quantile], mixed: quantile}
