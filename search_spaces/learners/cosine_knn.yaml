# Nearest neighbours by cosine. A higher sharpness gives the nearest ones more of the vote.
name: cosine_knn
hyperparameters:
  - name: n_neighbors
    type: uniform_int
    lower: 5
    upper: 200
    log: true
    default_value: 40
  - name: sharpness
    type: uniform_float
    lower: 2.0
    upper: 50.0
    log: true
    default_value: 12.0
