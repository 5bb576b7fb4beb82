"""The Optuna objective, sampler and pruner, and the AutoML search built on them."""

from nd_automl.search.auto import AutoNDClassifier
from nd_automl.search.objective import NDObjective
from nd_automl.search.policy.pruner import FoldPruner
from nd_automl.search.policy.sampler import TreeSampler

__all__ = ["AutoNDClassifier", "FoldPruner", "NDObjective", "TreeSampler"]
