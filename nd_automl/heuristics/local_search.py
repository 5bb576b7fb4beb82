"""Our own search: move the heuristics' trees while that improves them."""

import contextlib
import functools
import math
from dataclasses import replace
from typing import Any

import numpy as np

from nd_automl.heuristics import exact
from nd_automl.heuristics.acnd import ACND
from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.heuristics.bhc import BHC
from nd_automl.heuristics.climb import Climb, Score, Spent
from nd_automl.heuristics.ndc import NDC
from nd_automl.heuristics.rpnd import RPND
from nd_automl.learners import Learner, clock
from nd_automl.learners.fitting import fit_node
from nd_automl.learners.folds import Fold
from nd_automl.learners.training import subsample
from nd_automl.tree.splits import Split, Tree

_MAX_ENUMERATED = 6  # classes, which have 945 trees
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
        the number of leaves for "cart", and otherwise folds, repeated on small data.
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
        by_size = self.cv == "auto" and task.learner == Learner("cart") and task.shared is None
        if by_size:
            climb = Climb(_fewest_leaves(task), task.rng, self.max_fits // 2)
        else:
            climb = Climb(
                lambda trees: evaluator.score_trees(trees, task.learner).mean(axis=1).tolist(),
                task.rng,
                self.max_fits // len(evaluator.folds),
            )
        first = NDC().build(task)
        seconds = math.inf if self.time_budget is None else self.time_budget
        with contextlib.suppress(clock.OutOfTime, Spent), clock.limit(seconds):
            climb.best_of([first])
            if exact.count_splits(task.n_classes) <= climb.max_nodes:
                if evaluator.scorer.name == "neg_log_loss" and not by_size:
                    return exact.by_dynamic_programming(evaluator, task.learner)
                if task.n_classes <= _MAX_ENUMERATED:
                    trees = exact.all_trees(task.n_classes)
                    return trees[int(np.argmax(climb.score(trees)))]
            for start in [ACND(2000), BHC(2), *[RPND()] * _RPND_STARTS]:
                climb.best_of([start.build(task)])
            if by_size:  # what stumps separate well, full trees separate with few leaves
                climb.best_of([TreeSearch(500).build(replace(task, learner=Learner("stump")))])
            climb.run()
        return max(climb.scores, key=climb.scores.__getitem__, default=first)

    def _folds(self, task: Task) -> list[Fold]:
        if self.cv != "auto":
            return task.folds(int(self.cv))
        y, name = task.training.problem.y, task.learner.name
        if name == "stump" or (name in _LINEAR and len(y) >= 10 * task.numbers("none").X.shape[1]):
            return [(np.arange(len(y)), subsample(y, _SCORED_ROWS, 0))]
        return task.folds(3, repeats=2 if len(y) < 1000 and task.n_classes > 5 else 1)


def _fewest_leaves(task: Task) -> Score:
    """A CART that needs fewer leaves errs less, and its size is far less noisy than its errors."""

    @functools.cache
    def leaves(split: Split) -> int:
        node: Any = fit_node(task.training, task.learner, split)
        return (len(node.model.feature) + 1) // 2

    return lambda trees: [-sum(map(leaves, tree)) for tree in trees]
