"""Folds, the node cache, and the scores of trees."""

from nd_automl.evaluation.evaluator import Evaluator
from nd_automl.evaluation.trees import exceedance, score_trees

__all__ = ["Evaluator", "exceedance", "score_trees"]
