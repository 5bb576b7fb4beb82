"""Decision trees and forests, grown by scikit-learn."""

import time
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from nd_automl.learners import clock
from nd_automl.learners.solvers.decision_trees import (
    DecisionTrees,
    Forest,
    TreeSum,
    in_single_precision,
)
from nd_automl.learners.training import Problem

_MAX_LEAVES = 5_000_000  # in a forest
_MAX_SHARES = 20_000_000  # leaves times classes, which scikit-learn holds while it grows a tree


def _as_arrays(fitted: Any) -> Forest:
    tree = fitted.tree_
    children = np.column_stack([tree.children_left, tree.children_right])
    thresholds = in_single_precision(tree.threshold)
    trees, old = DecisionTrees.of(np.zeros(1, int), tree.feature, thresholds, children)
    values = tree.value[:, 0]
    filled = values > 0
    filled[children[:, 0] >= 0] = False
    nodes, classes = np.divmod(np.flatnonzero(filled[old]), values.shape[1])
    shares = sparse.csr_matrix((values[old[nodes], classes], (nodes, classes)), values.shape)
    return Forest(trees, shares, 0.0)


def _by_column(X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csc_matrix(X, dtype=np.float32).sorted_indices()
    return np.asfortranarray(X, dtype=np.float32)


def fit_cart(
    problem: Problem, min_impurity_decrease: float = 1e-4, **settings: Any
) -> Forest | TreeSum:
    tree = DecisionTreeClassifier(
        min_impurity_decrease=min_impurity_decrease, random_state=problem.seed, **settings
    )
    with config_context(skip_parameter_validation=not settings):
        tree.fit(_by_column(problem.X), problem.y, problem.weights, check_input=False)
    return _as_arrays(tree).simplest()


def fit_stump(problem: Problem) -> Forest | TreeSum:
    return fit_cart(problem, min_impurity_decrease=0.0, max_depth=1)


def fit_forest(
    problem: Problem,
    *,
    extra: bool,
    n_estimators: int = 100,
    max_features: float = 0.5,
    min_samples_leaf: int = 1,
    criterion: str = "gini",
) -> Forest | TreeSum:
    """Tree by tree, so that a deadline can stop it. `max_features` is a power of the columns."""
    X, rng = _by_column(problem.X), np.random.RandomState(problem.seed)
    n, d = X.shape
    kind = ExtraTreeClassifier if extra else DecisionTreeClassifier
    smallest = max(n * n_estimators // _MAX_LEAVES, n * problem.n_classes // _MAX_SHARES)
    trees, start = [], time.monotonic()
    for done in range(1, n_estimators + 1):
        weights = (
            problem.w if extra else problem.w * np.bincount(rng.randint(n, size=n), minlength=n)
        )
        tree = kind(
            max_features=max(1, round(d**max_features)),
            min_samples_leaf=max(min_samples_leaf, smallest),
            criterion=criterion,
            random_state=rng,
        )
        with config_context(skip_parameter_validation=done > 1):
            trees.append(_as_arrays(tree.fit(X, problem.y, weights, check_input=False)))
        clock.check((time.monotonic() - start) / done * (n_estimators - done) * (done >= 5) / 2)
    shares = sparse.vstack([tree.shares for tree in trees], format="csr")
    joined = DecisionTrees.joining([tree.trees for tree in trees])
    return Forest(joined, shares, floor=1 / n_estimators / problem.n_classes).simplest()
