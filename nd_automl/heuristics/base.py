"""What every heuristic is given, and what it returns."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.base import BaseEstimator

from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import Learner, Training, clock
from nd_automl.learners.folds import Fold, make_folds
from nd_automl.learners.training import Problem
from nd_automl.learners.views.choice import view_key
from nd_automl.learners.views.scaling import seen
from nd_automl.tree import Constraint, Tree
from nd_automl.tree.splits import members


@dataclass(frozen=True)
class Task:
    training: Training
    learner: Learner
    rng: np.random.Generator
    constraint: Constraint
    n_jobs: int | None = None

    @property
    def n_classes(self) -> int:
        return self.training.problem.n_classes

    def numbers(self, scaling: str, narrow: bool = False) -> Problem:
        return seen(self.training, view_key(self.training, "dense", scaling, narrow))

    def folds(self, n_folds: int, repeats: int = 1) -> list[Fold]:
        problem = self.training.problem
        folds = [
            fold
            for repeat in range(repeats)
            for fold in make_folds(problem, n_folds, problem.seed + repeat)
        ]
        return folds or [(np.arange(len(problem.y)),) * 2]

    def evaluator(self, folds: list[Fold], scoring: Any) -> Evaluator:
        scorer = Scorer(scoring, np.arange(self.n_classes))
        return Evaluator(self.training.problem, folds, scorer, self.n_jobs)


class Heuristic(BaseEstimator, ABC):
    """A way to build a tree. Its options are scikit-learn parameters, such as `structure__k`."""

    uses_learner: ClassVar[bool] = False
    reads_data: ClassVar[bool] = True

    def tree_for(self, task: Task) -> Tree:
        """An allowed tree, with classes that have no rows hung above the rest."""
        problem, constraint = task.training.problem, task.constraint
        if constraint.n_trees == 1:
            return constraint.resolve(lambda _: [])
        present = members(task.training.present)
        if len(present) < task.n_classes:
            fewer = replace(problem, y=np.searchsorted(present, problem.y), n_classes=len(present))
            inner = replace(task, training=Training(fewer), constraint=constraint.among(present))
            return constraint.completed(self.tree_for(inner), present)
        with clock.one_thread():
            return self.build(task)

    @abstractmethod
    def build(self, task: Task) -> Tree:
        """The tree, where all classes have rows and more than one tree is allowed."""
