"""Decision trees, forests and gradient boosting."""

import time
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import config_context
from sklearn.tree import DecisionTreeClassifier, ExtraTreeClassifier

from nd_automl.learners import clock
from nd_automl.learners.folds import make_folds
from nd_automl.learners.margins import from_proba
from nd_automl.learners.training import Problem

_PATHS = 50_000  # rows times trees followed at a time
_MAX_LEAVES = 5_000_000  # in a forest
_MAX_SHARES = 20_000_000  # leaves times classes, which scikit-learn holds while it grows a tree
_STOPPING_FOLDS, _PATIENCE = 8, 10


@dataclass
class Forest:
    """The mean of some trees' class shares, with all their nodes in plain arrays.

    scikit-learn's own trees keep a share for every class at every node, which is many times the
    size, and their saved form changes between its releases.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    children: np.ndarray  # (nodes, 2); a leaf has -1
    shares: Any  # sparse (nodes, classes), filled at the leaves
    floor: float

    @classmethod
    def of(cls, fitted: Any) -> "Forest":
        tree = fitted.tree_
        children = np.column_stack([tree.children_left, tree.children_right]).astype(np.int32)
        values = tree.value[:, 0]
        filled = values > 0
        filled[children[:, 0] >= 0] = False
        at = np.divmod(np.flatnonzero(filled), values.shape[1])
        shares = sparse.csr_matrix((values[at], at), values.shape)
        feature = tree.feature.astype(np.int32)
        return cls(np.zeros(1, int), feature, tree.threshold.copy(), children, shares, 0.0)

    @classmethod
    def joining(cls, trees: list["Forest"], floor: float) -> "Forest":
        roots = np.cumsum([0] + [len(tree.feature) for tree in trees[:-1]], dtype=np.int32)
        children = [
            np.where(t.children < 0, -1, t.children + r) for t, r in zip(trees, roots, strict=True)
        ]
        return cls(
            roots,
            np.concatenate([tree.feature for tree in trees]),
            np.concatenate([tree.threshold for tree in trees]),
            np.concatenate(children),
            sparse.vstack([tree.shares for tree in trees], format="csr"),
            floor,
        )

    def scores(self, X: Any) -> np.ndarray:
        X, n, count = X.astype(np.float32), X.shape[0], len(self.roots)
        step = max(1, _PATHS // n)
        leaves = np.vstack(
            [self._descend(X, self.roots[i : i + step]) for i in range(0, count, step)]
        )
        starts = np.arange(0, n * count + 1, count)
        visits = sparse.csr_matrix(
            (np.ones(n * count), leaves.T.ravel(), starts), (n, len(self.feature))
        )
        return from_proba((visits @ self.shares).toarray() / count, self.floor)

    def _descend(self, X: Any, roots: np.ndarray) -> np.ndarray:
        """The leaf of each row in each of these trees. All paths go down a level together."""
        n, below = X.shape[0], self.children.ravel()
        at = np.repeat(roots, n).astype(np.intp)
        paths, nodes = np.arange(len(at)), at
        while (inner := below.take(2 * nodes) >= 0).any():
            paths, nodes = paths[inner], nodes[inner]
            values = np.asarray(X[paths % n, self.feature.take(nodes)]).ravel()
            at[paths] = nodes = below.take(2 * nodes + (values > self.threshold.take(nodes)))
        return at.reshape(len(roots), n)


@dataclass
class Boosted:
    text: str  # LightGBM's own format, which its later releases read

    def __getstate__(self) -> dict[str, str]:
        return {"text": self.text}

    @cached_property
    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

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
    with config_context(skip_parameter_validation=not settings):
        tree.fit(_by_column(problem.X), problem.y, problem.weights, check_input=False)
    return Forest.of(tree)


def fit_stump(problem: Problem) -> Forest:
    return fit_cart(problem, min_impurity_decrease=0.0, max_depth=1)


def fit_forest(
    problem: Problem,
    *,
    extra: bool,
    n_estimators: int = 100,
    max_features: float = 0.5,
    min_samples_leaf: int = 1,
    criterion: str = "gini",
) -> Forest:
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
            trees.append(Forest.of(tree.fit(X, problem.y, weights, check_input=False)))
        clock.check((time.monotonic() - start) / done * (n_estimators - done) * (done >= 5) / 2)
    return Forest.joining(trees, floor=1 / n_estimators / problem.n_classes)


def fit_boosting(
    problem: Problem,
    n_estimators: int = 100,
    learning_rate: float = 0.1,
    early_stopping: bool = False,
    **settings: Any,
) -> Boosted:
    """With `early_stopping`, an eighth of the rows is held out to choose the number of rounds."""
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

    def dataset(part: Problem, like: Any = None) -> Any:
        return lightgbm.Dataset(part.X, part.y, like, part.weights, params=options)

    data, held = dataset(problem), []
    watch: list[Any] = [lambda _: clock.check()]
    folds = (
        make_folds(problem.y, problem.groups, _STOPPING_FOLDS, problem.seed)
        if early_stopping
        else []
    )
    if folds and (kept := problem.take(folds[0][0])).totals.all():
        data = dataset(kept)
        held = [dataset(problem.take(folds[0][1]), data)]
        watch.append(lightgbm.early_stopping(_PATIENCE, verbose=False))
    booster = lightgbm.train(
        options, data, n_estimators, held, callbacks=watch, keep_training_booster=True
    )
    return Boosted(booster.model_to_string())
