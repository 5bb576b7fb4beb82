"""Our own search: move the heuristics' trees while that improves them."""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.heuristics import exact
from nd_automl.heuristics.acnd import ACND
from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.heuristics.bhc import BHC
from nd_automl.heuristics.ndc import NDC
from nd_automl.heuristics.rpnd import RPND
from nd_automl.learners import Learner, clock
from nd_automl.learners.folds import Fold
from nd_automl.learners.training import subsample
from nd_automl.tree import moves
from nd_automl.tree.splits import Tree

_LINEAR = {"logistic", "lda", "fisher"}
_SCORED_ROWS = 6000
_RPND_STARTS = 6


class TreeSearch(Heuristic):
    """Iterated local search with NNI and SPR moves, or the exact optimum where that costs less.

    Parameters
    ----------
    max_fits : the budget, in node fits over all folds.
    time_budget : seconds after which the best tree so far is returned.
    scoring : what to climb on. The Brier score leads to better accuracy than accuracy does.
    cv : a number of folds, or "auto": the training rows for learners too simple to overfit them,
        and otherwise folds, repeated on small data.
    """

    def __init__(
        self,
        max_fits: int = 3000,
        time_budget: float | None = None,
        scoring: Any = "neg_brier_score",
        cv: int | str = "auto",
    ) -> None:
        self.max_fits = max_fits
        self.time_budget = time_budget
        self.scoring = scoring
        self.cv = cv

    def build(self, task: Task) -> Tree:
        evaluator = task.evaluator(self._folds(task), self.scoring)
        climb = Climb(evaluator, task.learner, task.rng, self.max_fits // len(evaluator.folds))
        first = NDC().build(task)
        seconds = math.inf if self.time_budget is None else self.time_budget
        with contextlib.suppress(clock.OutOfTime, Spent), clock.limit(seconds):
            climb.score([first])
            if exact.count_splits(task.n_classes) <= climb.max_nodes:
                if evaluator.scorer.name == "neg_log_loss":
                    return exact.by_dynamic_programming(evaluator, task.learner)
                if task.n_classes <= 6:
                    return exact.by_enumeration(evaluator, task.learner)
            for start in [ACND(2000), BHC(2), *[RPND()] * _RPND_STARTS]:
                climb.score([start.build(task)])
            climb.run()
        return max(climb.scores, key=climb.scores.__getitem__, default=first)

    def _folds(self, task: Task) -> list[Fold]:
        if self.cv != "auto":
            return task.folds(int(self.cv))
        y, name = task.training.problem.y, task.learner.name
        if name == "stump" or (name in _LINEAR and len(y) >= 10 * task.numbers("none").X.shape[1]):
            return [(np.arange(len(y)), subsample(y, _SCORED_ROWS, 0))]
        return task.folds(3, repeats=2 if len(y) < 1000 and task.n_classes > 5 else 1)


class Spent(Exception):
    """The budget of fits is used up."""


class Climb:
    """The trees scored so far, and the loop that adds to them."""

    def __init__(
        self, evaluator: Evaluator, learner: Learner, rng: np.random.Generator, max_nodes: int
    ) -> None:
        self.evaluator = evaluator
        self.learner = learner
        self.rng = rng
        self.max_nodes = max_nodes
        self.scores: dict[Tree, float] = {}
        self._nodes: set[tuple[int, int]] = set()

    def score(self, trees: list[Tree]) -> Tree:
        """Score the new ones, and return the best of all given."""
        clock.check()
        if new := [tree for tree in trees if tree not in self.scores]:
            if self.scores and max(len(self._nodes), len(self.scores)) >= self.max_nodes:
                raise Spent
            self._nodes.update(*new)
            means = self.evaluator.score_trees(new, self.learner).mean(axis=1)
            self.scores.update(zip(new, means.tolist(), strict=True))
        return max(trees, key=self.scores.__getitem__)

    def run(self) -> None:
        """Climb from the best start, then from shaken copies of the best tree so far."""
        tree = self.score(list(self.scores))
        for _ in range(30):
            self._climb(tree)
            tree = self.score(list(self.scores))
            for _ in range(3):
                tree = moves.random_neighbour(tree, self.rng)

    def _climb(self, tree: Tree) -> None:
        while True:
            for batch in self._neighbourhoods(tree):
                if (best := self.score([tree, *(moves.apply(tree, m) for m in batch)])) != tree:
                    tree = best
                    break
            else:
                return

    def _neighbourhoods(self, tree: Tree) -> Iterator[list[moves.Move]]:
        """The cheap moves first, a few at a time, and then each subtree's other places."""
        near = moves.nni(tree)
        order = self.rng.permutation(len(near))
        for start in range(0, len(near), 4):
            yield [near[i] for i in order[start : start + 4]]
        subtrees = [side for split in tree for side in split]
        for i in self.rng.permutation(len(subtrees)):
            yield moves.spr(tree, subtrees[i])
