# One threshold on one feature. There is nothing to tune.
name: stump
hyperparameters: []
