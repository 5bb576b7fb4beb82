# The node of BHC-SVM, which chooses its own width and features.
name: tuned_svm
hyperparameters:
  - name: C
    type: uniform_float
    lower: 1.0
    upper: 100.0
    log: true
    default_value: 10.0
