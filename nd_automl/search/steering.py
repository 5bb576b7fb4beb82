"""What a taxonomy or an order costs: one learner on the default tree, with it and without."""

import math
from typing import Any

from nd_automl.learners import clock
from nd_automl.search.main_study import MainStudy
from nd_automl.search.runner import succeed
from nd_automl.stacking import nodes, scores

COST = "nd_automl constraint cost"  # a study attribute
SHARE = 0.06  # of the budget


def constraint_cost(main: MainStudy) -> dict[str, Any] | None:
    """With the best learner that there is time for at every node, or None if there is none.

    Where the two trees are the same, no learner is needed.
    """
    oof, seconds = main.oof, SHARE * main.budget.scale
    trees = main.trees.default.tree, main.trees.default.free
    if trees[0] == trees[1]:
        return _cost(None, main.best()[0].loss, 0.0, 0.0)
    splits = list(dict.fromkeys([*trees[0], *trees[1]]))
    learners = [result.learner.at_nodes for result in main.best()]
    costs = {learner: main.sizer.seconds(learner, splits) for learner in learners}
    quickest = min(costs, key=costs.__getitem__)
    best = next((learner for learner in learners if costs[learner] < 0.7 * seconds), quickest)
    for learner in dict.fromkeys([best, quickest]):  # the budget's grace covers the second
        with clock.limit(seconds if main.budget.seconds else math.inf):
            batches = main.evaluator.begin(dict.fromkeys(splits, learner), oof.folds)
        if succeed(batches):
            given, free = (nodes.calibrated(oof, tree, learner) for tree in trees)
            return _cost(learner.name, scores.log_loss(oof, given), *scores.gain(oof, free, given))
    return None


def _cost(learner: str | None, loss: float, excess: float, error: float) -> dict[str, Any]:
    figures = {"constrained": loss, "free": loss - excess, "standard_error": error}
    return {"learner": learner} | {name: round(value, 5) for name, value in figures.items()}
