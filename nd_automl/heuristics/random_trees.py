"""Trees that look at no data."""

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.tags import stored
from nd_automl.tree import Tree, sampling


@stored("random tree")
class RandomTree(Heuristic):
    """One tree, drawn uniformly or, if `biased`, split by split."""

    reads_data = False

    def __init__(self, biased: bool = False) -> None:
        self.biased = biased

    def build(self, task: Task) -> Tree:
        return (sampling.biased if self.biased else sampling.uniform)(task.constraint, task.rng)


@stored("cbnd")
class CBND(Heuristic):
    """Class-balanced nested dichotomies (Dong et al., 2005): random halves at every node."""

    reads_data = False

    def build(self, task: Task) -> Tree:
        return sampling.balanced(task.constraint, task.rng)
