# The learners that earned their time. A flat fit serves every node, and a binary fit serves one.
# A nested fit serves every node too, but is itself a few dichotomies, on `trees` of its own.
# `features` is the share of the columns that a learner keeps; 0 keeps the significant ones.
name: default
hyperparameters:
  - name: learner
    type: categorical
    choices:
      [lda, logistic, qda, knn, svm, kernel_ridge, extra_trees, random_forest, boosting, mlp,
       sparse_linear, naive_bayes, cosine_knn]
    default_value: lda
  - name: scope
    type: categorical
    choices: [binary, flat, nested]
    default_value: binary
  - name: trees
    type: uniform_int
    lower: 1
    upper: 8
    log: true
    default_value: 1
  - name: features
    type: categorical
    choices: [1.0, 0.7, 0.4, 0.0]
    default_value: 1.0
conditions:
  - {child: trees, parent: scope, type: EQ, value: nested}
