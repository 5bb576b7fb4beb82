"""What to try and what to drop, as an ordinary Optuna sampler and pruner."""

from nd_automl.policy.pruner import FoldPruner
from nd_automl.policy.sampler import TreeSampler

__all__ = ["FoldPruner", "TreeSampler"]
