"""What to try and what to drop, as an ordinary Optuna sampler and pruner."""
