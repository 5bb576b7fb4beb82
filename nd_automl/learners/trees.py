"""Decision trees, forests and gradient boosting."""

import time
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from nd_automl.learners import clock
from nd_automl.learners.margins import from_proba
from nd_automl.learners.training import Problem


@dataclass
class Forest:
    """The mean of some trees' class shares."""

    trees: list[Any]
    floor: float

    def scores(self, X: Any) -> np.ndarray:
        X = X.astype(np.float32)
        shares = sum(tree.predict_proba(X, check_input=False) for tree in self.trees)
        return from_proba(shares / len(self.trees), self.floor)


@dataclass
class Boosted:
    booster: Any

    def scores(self, X: Any) -> np.ndarray:
        return self.booster.predict(X, raw_score=True, num_threads=1)


def _by_column(X: Any) -> Any:
    if sparse.issparse(X):
        return sparse.csc_matrix(X, dtype=np.float32).sorted_indices()
    return np.asfortranarray(X, dtype=np.float32)


def fit_cart(problem: Problem, min_impurity_decrease: float = 1e-4, **settings: Any) -> Forest:
    tree = DecisionTreeClassifier(
        min_impurity_decrease=min_impurity_decrease, random_state=problem.seed, **settings
    )
    return Forest([tree.fit(_by_column(problem.X), problem.y, problem.weights, check_input=False)], 0.0)


def fit_stump(problem: Problem) -> Forest:
    return fit_cart(problem, min_impurity_decrease=0.0, max_depth=1)


def fit_forest(
    problem: Problem,
    *,
    extra: bool,
    n_estimators: int = 100,
    max_features: float = 0.5,
    min_samples_leaf: int = 1,
) -> Forest:
    """Tree by tree, so that a deadline can stop it. `max_features` is a power of the columns."""
    X, rng = _by_column(problem.X), np.random.RandomState(problem.seed)
    n, d = X.shape
    kind = ExtraTreeClassifier if extra else DecisionTreeClassifier
    # Each tree node stores a share for every class, so the leaves are capped to bound memory.
    leaves = max(16, 20_000_000 // (n_estimators * (problem.n_classes + 8)))
    trees, start = [], time.monotonic()
    for done in range(1, n_estimators + 1):
        weights = problem.w if extra else problem.w * np.bincount(rng.randint(n, size=n), minlength=n)
        tree = kind(
            max_features=max(1, round(d**max_features)),
            min_samples_leaf=max(min_samples_leaf, n // (2 * leaves)),
            criterion="entropy" if problem.n_classes <= 30 else "gini",
            random_state=rng,
        )
        trees.append(tree.fit(X, problem.y, weights, check_input=False).set_params(random_state=0))
        clock.check((time.monotonic() - start) / done * (n_estimators - done) * (done >= 5) / 2)
    return Forest(trees, floor=1 / n_estimators / problem.n_classes)


def fit_boosting(
    problem: Problem, n_estimators: int = 100, learning_rate: float = 0.1, **settings: Any
) -> Boosted:
    import lightgbm  # slow to import, and many searches never need it

    k = problem.n_classes
    options = {
        **({"objective": "binary"} if k == 2 else {"objective": "multiclass", "num_class": k}),
        "learning_rate": learning_rate,
        "min_data_in_leaf": 5,
        "min_data_in_bin": 1,
        "max_bin": 127,
        "lambda_l2": 0.1,
        "max_delta_step": 4.0,  # rare classes have no curvature to hold their first steps back
        "seed": problem.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    } | settings
    data = lightgbm.Dataset(problem.X, problem.y, weight=problem.weights, params=options)
    return Boosted(lightgbm.train(options, data, n_estimators, callbacks=[lambda _: clock.check()]))
