# Learners that fit in milliseconds.
name: fast
hyperparameters:
  - name: learner
    type: categorical
    choices: [lda, logistic, qda, knn]
    default_value: lda
  - name: scope
    type: categorical
    choices: [binary, flat]
    default_value: binary
