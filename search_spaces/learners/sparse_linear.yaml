# A linear SVM with the squared hinge, or logistic regression, by dual coordinate ascent.
name: sparse_linear
hyperparameters:
  - name: C
    type: uniform_float
    lower: 0.003
    upper: 10.0
    log: true
    default_value: 1.0
    meta: {starts: [0.3, 0.08], nested: [1.0, 0.3, 0.08]}
  - name: loss
    type: categorical
    choices: [hinge, logistic]
    default_value: hinge
    meta: {starts: [logistic, logistic], nested: [hinge, logistic, logistic]}
  - name: view
    type: categorical
    choices: [sparse, crossed]
    default_value: crossed
    meta: {starts: [sparse, crossed], nested: [crossed, sparse, crossed]}
