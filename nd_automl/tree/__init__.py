"""The tree as a value. Nothing here knows scikit-learn or Optuna."""

from nd_automl.tree.constraint import Constraint
from nd_automl.tree.dichotomy import NestedDichotomy
from nd_automl.tree.splits import Split, Tree

__all__ = ["Constraint", "NestedDichotomy", "Split", "Tree"]
