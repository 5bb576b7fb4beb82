"""What a user knows of the classes, a taxonomy or an order, and what follows from it."""

from nd_automl.hierarchy.hierarchy import Hierarchy
from nd_automl.hierarchy.taxonomy import Taxonomy

__all__ = ["Hierarchy", "Taxonomy"]
