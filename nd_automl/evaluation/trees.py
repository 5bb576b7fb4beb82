"""Score many trees at once, and place a score among them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from nd_automl.evaluation.cache import CACHE_BYTES
from nd_automl.evaluation.evaluator import Evaluator
from nd_automl.evaluation.folds import resolve_folds, warn_of_rare_classes
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners.catalogue import as_learner
from nd_automl.model import Dataset
from nd_automl.model.workers import releasing
from nd_automl.tree import NestedDichotomy


@releasing()
def score_trees(
    trees: Iterable[NestedDichotomy | str],
    estimator: Any,
    X: Any,
    y: Any,
    *,
    cv: Any = 3,
    scoring: Any = "accuracy",
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    cache_bytes: int = CACHE_BYTES,
    random_state: Any = None,
) -> np.ndarray:
    """The mean cross-validated score of each tree. A node that trees share is fitted once.

    A number for `cv` gives stratified folds, in row order as in scikit-learn unless there is a
    `random_state`. The cache of nodes never holds more than `cache_bytes`.

    >>> from sklearn.datasets import load_iris
    >>> score_trees(["(0,(1,2))", "(1,(0,2))"], "lda", *load_iris(return_X_y=True)).round(2)
    array([0.97, 0.71])
    """
    seed = 0 if random_state is None else random_state
    dataset = Dataset.check(X, y, sample_weight=sample_weight, groups=groups, random_state=seed)
    folds = resolve_folds(cv, dataset, shuffle=random_state is not None)
    warn_of_rare_classes(dataset, len(folds))
    labels = dataset.labels
    parsed = (NestedDichotomy.parse(tree) if isinstance(tree, str) else tree for tree in trees)
    shapes = [tree.to_splits(labels) for tree in parsed]
    scorer = Scorer(scoring, dataset.classes)
    evaluator = Evaluator(dataset.problem, folds, scorer, n_jobs, cache_bytes)
    return evaluator.score_trees(shapes, as_learner(estimator)).mean(axis=1)


def exceedance(score: float, scores: Iterable[float]) -> float:
    """The share of `scores` that are strictly better than `score`.

    >>> exceedance(0.8, [0.7, 0.8, 0.9, 0.6])
    0.25
    """
    others = np.fromiter(scores, dtype=float)
    if not len(others) or np.isnan(others).any() or np.isnan(score):
        raise ValueError("Exceedance needs at least one score, and no NaN.")
    return float(np.mean(others > score))
