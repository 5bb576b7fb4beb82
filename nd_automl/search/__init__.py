"""The one loop that runs trials, the Optuna objective, and the AutoML search."""

from nd_automl.search.auto import AutoNDClassifier
from nd_automl.search.objective import NDObjective

__all__ = ["AutoNDClassifier", "NDObjective"]
