"""Trees that look at no data."""

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.tree import sampling
from nd_automl.tree.splits import Tree, grow


class RandomTree(Heuristic):
    """One tree, drawn uniformly or, if `biased`, split by split."""

    def __init__(self, biased: bool = False) -> None:
        self.biased = biased

    def build(self, task: Task) -> Tree:
        return (sampling.biased if self.biased else sampling.uniform)(task.n_classes, task.rng)


class CBND(Heuristic):
    """Class-balanced nested dichotomies (Dong et al., 2005): random halves at every node."""

    def build(self, task: Task) -> Tree:
        return grow(task.n_classes, lambda c: task.rng.choice(c, len(c) // 2, replace=False))
