"""Nested dichotomies based on clustering (Duarte-Villaseñor et al., 2012)."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.tags import stored
from nd_automl.tree import Tree


@stored("ndc")
class NDC(Heuristic):
    """The two classes with the most distant centroids seed the sides; the rest join the nearer."""

    def build(self, task: Task) -> Tree:
        centroids = task.numbers("none").class_means().astype(float)
        distances = euclidean_distances(centroids - centroids.mean(axis=0))

        def divide(classes: list[int]) -> list[int]:
            among = distances[np.ix_(classes, classes)]
            left, right = np.unravel_index(among.argmax(), among.shape)
            nearer_left = among[left] < among[right]
            nearer_left[left] = True
            return np.array(classes)[nearer_left].tolist()

        return task.constraint.grow_toward(divide)
