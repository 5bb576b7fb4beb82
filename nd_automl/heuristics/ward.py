"""The default tree of a search: it depends on the rows alone, and not on a seed or a learner."""

from nd_automl.evaluation.centroids import Centroids
from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.tags import stored
from nd_automl.tree import Tree


@stored("ward")
class Ward(Heuristic):
    """Ward's linkage of the classes' centroids, measured by the spread within classes."""

    def build(self, task: Task) -> Tree:
        return Centroids.of(task.training).tree(task.constraint)
