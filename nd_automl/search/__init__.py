"""The Optuna objective and sampler, and the AutoML search built on them."""

from nd_automl.search.auto import AutoNDClassifier
from nd_automl.search.objective import NDObjective
from nd_automl.search.sampler import TreeSampler

__all__ = ["AutoNDClassifier", "NDObjective", "TreeSampler"]
