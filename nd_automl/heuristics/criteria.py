"""What the tree search climbs on. docs/methods.md has the reasons."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer, row_correct
from nd_automl.evaluation.vicinity import VicinalScorer, vicinal_rows
from nd_automl.heuristics.base import Task
from nd_automl.learners import Learner
from nd_automl.learners.views.choice import view_name
from nd_automl.learners.views.layouts import Layout
from nd_automl.model import Recipe
from nd_automl.tree.splits import Tree

_TREES = {"cart", "DecisionTreeClassifier"}
_LINEAR = {"logistic", "lda", "fisher", "LogisticRegression", "LinearDiscriminantAnalysis"}
_COPIES, _MAX_ROWS, _MAX_CELLS = 50, 20_000, 4_000_000  # of made-up rows
_ERRORS_PER_LEAF = 0.5
_MOST_ERRORS, _CHANCE_ERRORS = 2, 3  # on made-up rows: times those on real ones, and a few more


@dataclass
class Criterion:
    evaluator: Evaluator
    learner: Learner
    leaf_cost: float = 0.0

    def __call__(self, trees: list[Tree]) -> list[float]:
        scores = self.evaluator.score_trees(trees, self.learner).mean(axis=1)
        if self.leaf_cost:
            leaves = self.evaluator.cache.leaves
            scores -= [self.leaf_cost * sum(leaves[self.learner, s] for s in t) for t in trees]
        return scores.tolist()


def criterion_for(task: Task, scoring: Any, cv: int | str, start: Tree) -> Criterion:
    """`start` is any plausible tree."""
    if cv == "auto" and _suits_vicinity(task):
        near = _on_made_up_rows(task, scoring)
        if not _misleads(near.evaluator, task, start):
            return near
    repeats = 2 if len(task.training.problem.y) < 1000 and task.n_classes > 5 else 1
    folds = task.folds(3, repeats) if cv == "auto" else task.folds(int(cv))
    return Criterion(task.evaluator(folds, scoring or "neg_brier_score"), task.learner)


def _misleads(made_up: Evaluator, task: Task, tree: Tree) -> bool:
    """Where classes meet at sharp borders, made-up rows cross them and keep their old class. Most
    errors on them are then right answers, and a tree would gain by getting those wrong."""
    recipe, held = Recipe.shared(tree, task.learner), made_up.held[0]
    errors = 1 - np.average(row_correct(made_up.proba(recipe, 0), held.y), weights=held.w)
    real = 1 - task.evaluator(task.folds(3), "accuracy").score_trees([tree], task.learner).mean()
    return errors > _MOST_ERRORS * (real + _CHANCE_ERRORS / len(task.training.problem.y))


def _on_made_up_rows(task: Task, scoring: Any) -> Criterion:
    problem, learner = task.training.problem, task.learner
    n = len(problem.y)
    numbers = task.numbers("none")
    size = min(_COPIES * n, _MAX_ROWS, max(_MAX_CELLS // numbers.X.shape[1], 2000))
    rows, n_real = vicinal_rows(numbers, task.numbers("standard").X, size, task.rng)
    classes = np.arange(task.n_classes)
    scorer, leaf_cost = Scorer(scoring or "accuracy", classes), 0.0
    if learner.name in _TREES:
        # A decision tree learns its training rows by heart, so its size stands in for their score.
        rows = rows.take(np.arange(n_real, len(rows.y)))
        leaf_cost = 0.0 if scoring else _ERRORS_PER_LEAF / n
    elif not scoring:
        scorer = VicinalScorer(classes, n_real)
    given = problem if learner.estimator is None else numbers
    one_fit = [(np.arange(n), np.arange(0))]
    evaluator = Evaluator(given, one_fit, scorer, task.n_jobs, made_up=rows)
    return Criterion(evaluator, learner, leaf_cost)


def _suits_vicinity(task: Task) -> bool:
    learner, problem = task.learner, task.training.problem
    if learner.name not in {"stump", *_TREES, *_LINEAR} or learner.flat:
        return False
    # A row's neighbours would be of its own group, and so say nothing of new groups.
    if problem.has_clusters:
        return False
    # The made-up rows exist only in the dense view.
    if learner.estimator is None and view_name(Layout.of(task.training), learner) != "dense":
        return False
    numbers = task.numbers("none").X
    # A user's estimator gets the table as it was given, so that must be plain numbers.
    is_plain = learner.estimator is None or numbers.shape == np.shape(problem.X)
    return is_plain and not sparse.issparse(numbers)
