# Nodes that a person can read: thresholds, small trees and linear rules.
name: interpretable
hyperparameters:
  - name: learner
    type: categorical
    choices: [logistic, lda, fisher, stump, cart]
    default_value: logistic
  - name: features
    type: categorical
    choices: [1.0, 0.5, 0.25]
    default_value: 1.0
  - name: 'cart:max_depth'
    type: uniform_int
    lower: 2
    upper: 4
    log: false
    default_value: 3
  - name: 'cart:min_samples_leaf'
    type: uniform_int
    lower: 1
    upper: 32
    log: true
    default_value: 4
