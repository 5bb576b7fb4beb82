# Multinomial naive Bayes. alpha is added to each class's total of each column.
name: naive_bayes
hyperparameters:
  - name: alpha
    type: uniform_float
    lower: 0.003
    upper: 10.0
    log: true
    default_value: 0.1
  - name: view
    type: categorical
    choices: [sparse, crossed]
    default_value: sparse
    meta: {starts: [crossed]}
