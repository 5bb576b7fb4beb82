# The learners that earned their time. A flat fit serves every node, and a binary fit serves one.
# `features` is the share of the columns that a learner keeps.
name: default
hyperparameters:
  - name: learner
    type: categorical
    choices: [lda, logistic, qda, knn, svm, kernel_ridge, extra_trees, random_forest, boosting, mlp]
    default_value: lda
  - name: scope
    type: categorical
    choices: [binary, flat]
    default_value: binary
  - name: features
    type: categorical
    choices: [1.0, 0.7, 0.4]
    default_value: 1.0
