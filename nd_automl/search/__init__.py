"""The one loop that runs trials, the Optuna objective, and the AutoML search.

Nothing is imported here, as a loaded `AutoNDClassifier` must predict without Optuna.
"""
