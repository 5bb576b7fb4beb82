"""What a taxonomy or an order costs: one learner on the default tree, with it and without."""

import contextlib
from typing import Any

import numpy as np

from nd_automl.learners import clock
from nd_automl.search.main_study import MainStudy
from nd_automl.search.runner import raise_failures
from nd_automl.stacking import nodes, scores
from nd_automl.tree import Constraint

COST = "nd_automl constraint cost"  # a study attribute
SHARE = 0.06  # of the budget


def constraint_cost(main: MainStudy) -> dict[str, Any] | None:
    """With the best learner that there is time for at every node, or None if there is none."""
    oof, seconds = main.oof, SHARE * main.budget.scale
    trees = main.trees.usual, main.trees.centroids.tree(Constraint(len(main.labels)))
    splits = list(dict.fromkeys([*trees[0], *trees[1]]))
    for learner in dict.fromkeys(result.learner.at_nodes for result in main.best()):
        if main.sizer.seconds(learner, splits) > seconds:
            continue
        with contextlib.suppress(Exception), clock.limit(main.budget.limit(2 * seconds)):
            raise_failures(main.evaluator.begin(dict.fromkeys(splits, learner), oof.folds))
            given, free = (nodes.calibrated(oof, tree, learner) for tree in trees)
            gain, error = scores.gain(oof, free, given)
            loss = scores.log_loss(oof, given)
            figures = {"constrained": loss, "free": loss - gain, "standard_error": error}
            return {"learner": learner.name} | {
                n: float(np.round(v, 5)) for n, v in figures.items()
            }
    return None
