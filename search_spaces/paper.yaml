# The learners and heuristics of Melnikov and Hüllermeier (2018) and of Rajan and Ghosh (2004).
name: paper
hyperparameters:
  - name: learner
    type: categorical
    choices: [logistic, stump, cart, fisher, tuned_svm]
    default_value: logistic
  - name: 'logistic:scaling'
    type: constant
    value: none
  - name: 'logistic:penalise_intercept'
    type: constant
    value: true
  - name: 'cart:min_impurity_decrease'
    type: constant
    value: 0.0001
  - name: structure
    type: categorical
    choices: [ndc, acnd, rpnd, bhc, cbnd, bok, bbok, encoding]
    default_value: ndc
  - name: 'structure:seed'
    type: uniform_int
    lower: 0
    upper: 999
    log: false
    default_value: 0
  - name: 'structure:k'
    type: categorical
    choices: [10, 50]
    default_value: 10
conditions:
  - {child: 'structure:seed', parent: structure, type: IN, values: [rpnd, cbnd, bhc, bok, bbok]}
  - {child: 'structure:k', parent: structure, type: IN, values: [bok, bbok]}
