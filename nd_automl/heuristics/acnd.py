"""Agglomerative clustering of the classes (Melnikov and Hüllermeier, 2018, section 4.5)."""

import numpy as np
from sklearn.metrics.pairwise import euclidean_distances

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.learners import clock
from nd_automl.learners.training import Problem, subsample
from nd_automl.tags import stored
from nd_automl.tree import Tree
from nd_automl.tree.clustering import upgma


@stored("acnd")
class ACND(Heuristic):
    """UPGMA over the classes' rows. Distances come from a sample beyond `max_rows` rows."""

    def __init__(self, max_rows: int = 6000) -> None:
        self.max_rows = max_rows

    def build(self, task: Task) -> Tree:
        problem = task.numbers("none")
        sample = problem.take(subsample(problem.y, self.max_rows, problem.seed))
        return upgma(_mean_distances(sample), problem.totals, task.constraint)


def _mean_distances(problem: Problem) -> np.ndarray:
    """The mean distance between a row of one class and a row of another."""
    shares = np.zeros((len(problem.y), problem.n_classes))
    shares[np.arange(len(problem.y)), problem.y] = problem.w / problem.totals[problem.y]
    means = np.zeros((problem.n_classes, problem.n_classes))
    for start in range(0, len(problem.y), 500):
        clock.check()
        rows = slice(start, start + 500)
        means += shares[rows].T @ (euclidean_distances(problem.X[rows], problem.X) @ shares)
    return (means + means.T) / 2
