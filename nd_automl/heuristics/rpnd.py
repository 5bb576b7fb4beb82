"""Random-pair selection (Leathart et al., 2016)."""

from dataclasses import replace

import numpy as np

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.learners.fitting import fit_node
from nd_automl.tags import stored
from nd_automl.tree import Tree


@stored("rpnd")
class RPND(Heuristic):
    """Fit the learner on a random pair of classes; the rest go where most of their rows go."""

    uses_learner = True

    def build(self, task: Task) -> Tree:
        training, problem = task.training, task.training.problem
        learner = replace(task.learner.at_nodes, raw=True)

        def divide(classes: list[int]) -> list[int]:
            left, right = task.rng.choice(classes, 2, replace=False).tolist()
            node = fit_node(training, learner, (1 << left, 1 << right))
            votes = np.bincount(problem.y, problem.w * (node.apply(training.rows) > 0))
            joins = votes > problem.totals / 2
            return [c for c in classes if c == left or (c != right and joins[c])]

        return task.constraint.grow_toward(divide)
