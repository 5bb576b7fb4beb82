# Nearest neighbours, weighted by distance.
name: knn
hyperparameters:
  - name: n_neighbors
    type: uniform_int
    lower: 2
    upper: 100
    log: true
    default_value: 8
    meta: {starts: [30, 8]}
  - name: scaling
    type: categorical
    choices: [standard, range, quantile, whiten, relevance]
    default_value: standard
    meta: {starts: [whiten, relevance]}
