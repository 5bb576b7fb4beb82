"""Best-of-K (Melnikov and Hüllermeier, 2018, section 4.4)."""

from typing import Any

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.heuristics.random_trees import RandomTree
from nd_automl.tags import stored
from nd_automl.tree.splits import Tree


@stored("best of k")
class BestOfK(Heuristic):
    """The best of `k` random trees, by `cv`-fold cross-validation on the training rows."""

    uses_learner = True

    def __init__(
        self, k: int = 10, biased: bool = False, cv: int = 3, scoring: Any = "accuracy"
    ) -> None:
        self.k = k
        self.biased = biased
        self.cv = cv
        self.scoring = scoring

    def build(self, task: Task) -> Tree:
        if self.k < 1:
            raise ValueError(f"k must be at least 1, got {self.k}.")
        trees = [RandomTree(self.biased).build(task) for _ in range(self.k)]
        scores = task.evaluator(task.folds(self.cv), self.scoring).score_trees(trees, task.learner)
        return trees[scores.mean(axis=1).argmax()]
