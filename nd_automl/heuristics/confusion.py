"""A tree that keeps together the classes which a flat model confuses."""

from dataclasses import replace

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.learners.specs import Source
from nd_automl.tags import stored
from nd_automl.tree import Constraint, Tree, clustering


@stored("confusion")
class Confusion(Heuristic):
    """Cluster the classes by the out-of-fold probability that the flat learner gives each other."""

    uses_learner = True

    def build(self, task: Task) -> Tree:
        evaluator = task.evaluator(task.folds(3), "neg_log_loss")
        return confusion_tree(
            evaluator, replace(task.learner, flat=True, raw=True), task.constraint
        )


def confusion_tree(evaluator: Evaluator, flat: Source, constraint: Constraint) -> Tree:
    k = evaluator.problem.n_classes
    mass = np.zeros((k, k))
    for fold, held in enumerate(evaluator.held):
        # The root lets near misses speak too, where the model is nearly always right.
        np.add.at(mass, held.y, (np.exp(evaluator.log_proba(flat, fold) / 2) * held.w).T)
    return clustering.from_confusions(mass, np.arange(k), np.random.default_rng(0), constraint)
