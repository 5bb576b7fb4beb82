"""Iterated local search over trees, for any score."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from nd_automl.learners import clock
from nd_automl.tree import Constraint, moves
from nd_automl.tree.splits import Split, Tree

Score = Callable[[list[Tree]], Sequence[float]]

_RESTARTS = 30
_SHAKE = 3  # random moves before a restart


class Spent(Exception):
    """The budget is used up."""


class Climb:
    """The trees scored so far, and the loop that adds to them."""

    def __init__(
        self, score: Score, constraint: Constraint, rng: np.random.Generator, max_nodes: int
    ) -> None:
        self.score = score
        self.constraint = constraint
        self.rng = rng
        self.max_nodes = max_nodes
        self.scores: dict[Tree, float] = {}
        self._nodes: set[Split] = set()

    def best_of(self, trees: list[Tree]) -> Tree:
        """Score the new ones, and return the best; of equals, the first."""
        clock.check()
        if new := [tree for tree in trees if tree not in self.scores]:
            if self.scores and max(len(self._nodes), len(self.scores)) >= self.max_nodes:
                raise Spent
            self._nodes.update(*new)
            self.scores.update(zip(new, self.score(new), strict=True))
        return max(trees, key=self.scores.__getitem__)

    def run(self) -> None:
        """Climb from the best start, then from shaken copies of the best tree so far."""
        tree = self.best_of(list(self.scores))
        for _ in range(_RESTARTS):
            while (better := self._step(tree)) is not None:
                tree = better
            tree = self.best_of(list(self.scores))
            for _ in range(_SHAKE):
                tree = moves.random_neighbour(tree, self.constraint, self.rng)

    def _step(self, tree: Tree) -> Tree | None:
        for batch in self._neighbourhoods(tree):
            if (best := self.best_of([tree, *(moves.apply(tree, move) for move in batch)])) != tree:
                return best
        return None

    def _neighbourhoods(self, tree: Tree) -> Iterator[list[moves.Move]]:
        """The cheap moves first, a few at a time, and then each subtree's other places."""
        near = moves.nni(tree, self.constraint)
        order = self.rng.permutation(len(near))
        for start in range(0, len(near), 4):
            yield [near[i] for i in order[start : start + 4]]
        subtrees = [side for split in tree for side in split]
        for i in self.rng.permutation(len(subtrees)):
            yield moves.spr(tree, subtrees[i], self.constraint)
