"""Labels to indices and back, fitted nodes, and inference."""

from nd_automl.model.dataset import Dataset
from nd_automl.model.fitted import FittedNodes, fit_nodes, node_workers
from nd_automl.model.recipe import Recipe

__all__ = ["Dataset", "FittedNodes", "Recipe", "fit_nodes", "node_workers"]
