"""Our own search: move the heuristics' trees while that improves them."""

import contextlib
import math
from typing import Any

import numpy as np

from nd_automl.heuristics import exact
from nd_automl.heuristics.acnd import ACND
from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.heuristics.bhc import BHC
from nd_automl.heuristics.climb import Climb, Spent
from nd_automl.heuristics.criteria import criterion_for
from nd_automl.heuristics.ndc import NDC
from nd_automl.heuristics.rpnd import RPND
from nd_automl.learners import clock
from nd_automl.tags import stored
from nd_automl.tree.splits import Tree

_MAX_ENUMERATED = 1000  # trees: those of six classes or, in order, of eight
_EXACT_FOLDS = 3
_RPND_STARTS = 6


@stored("tree search")
class TreeSearch(Heuristic):
    """Iterated local search with NNI and SPR moves, or the exact optimum where that costs less.

    Parameters
    ----------
    max_fits : the budget, in node fits over all folds. By default 100 for each class and fold,
        but at least 1,000 for each fold and at most 3,000 in all.
    time_budget : seconds after which the best tree so far is returned.
    scoring : what to climb on. By default, the score that led to the best accuracy.
    cv : a number of folds, or "auto": made-up rows near the training rows for stumps, CART and
        linear learners, and otherwise folds, repeated on small data.
    """

    uses_learner = True

    def __init__(
        self,
        max_fits: int | None = None,
        time_budget: float | None = None,
        scoring: Any = None,
        cv: int | str = "auto",
    ) -> None:
        self.max_fits = max_fits
        self.time_budget = time_budget
        self.scoring = scoring
        self.cv = cv

    def build(self, task: Task) -> Tree:
        first, constraint = NDC().build(task), task.constraint
        scores: dict[Tree, float] = {}
        seconds = math.inf if self.time_budget is None else self.time_budget
        with contextlib.suppress(clock.OutOfTime, Spent), clock.limit(seconds):
            criterion = criterion_for(task, *self._judge(task), first)
            evaluator = criterion.evaluator
            max_nodes = self._max_nodes(task, len(evaluator.folds))
            climb = Climb(criterion, constraint, task.rng, max_nodes)
            scores = climb.scores  # it fills these until a budget stops it
            climb.best_of([first])
            if constraint.n_splits <= max_nodes:
                if evaluator.scorer.name == "neg_log_loss":
                    return exact.by_dynamic_programming(evaluator, task.learner, constraint)
                if constraint.n_trees <= _MAX_ENUMERATED:
                    trees = exact.all_trees(constraint)
                    return trees[int(np.argmax(criterion(trees)))]
            for start in [ACND(2000), BHC(2), *[RPND()] * _RPND_STARTS]:
                climb.best_of([start.build(task)])
            climb.run()
        return max(scores, key=scores.__getitem__, default=first)

    def _judge(self, task: Task) -> tuple[Any, int | str]:
        """The metric and the folds. A long order has too many trees to list but few nodes, so it
        gets the one metric by which the best can still be found."""
        constraint, n_folds = task.constraint, _EXACT_FOLDS if self.cv == "auto" else int(self.cv)
        is_long = constraint.in_order and constraint.n_trees > _MAX_ENUMERATED
        fits = constraint.n_splits <= self._max_nodes(task, n_folds)
        is_exact = is_long and fits and self.scoring is None
        return ("neg_log_loss", n_folds) if is_exact else (self.scoring, self.cv)

    def _max_nodes(self, task: Task, n_folds: int) -> int:
        if self.max_fits is not None:
            return self.max_fits // n_folds
        return min(max(1000, 100 * task.n_classes), 3000 // n_folds)
