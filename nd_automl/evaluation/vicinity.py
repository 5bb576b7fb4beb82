"""Made-up rows near the training rows: their vicinity.

Folds score a tree whose nodes were fitted on other rows than the final ones, and score it on few
rows. Made-up rows score the very nodes that will be used, and there can be many of them.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.neighbors import NearestNeighbors

from nd_automl.evaluation.scoring import Scorer, row_brier, row_correct
from nd_automl.learners import clock
from nd_automl.learners.training import Problem, subsample

_NEIGHBOURS = 10
_SPREAD = 0.4


class VicinalScorer(Scorer):
    """Accuracy on the made-up rows, less the Brier score on the real ones before them.

    The first alone misjudges skewed features, and the second alone cannot see overfitting.
    """

    def __init__(self, classes: np.ndarray, n_real: int) -> None:
        super().__init__("accuracy", classes)
        self.n_real = n_real

    def __call__(self, proba: np.ndarray, held: Problem, tilt: Any, fit: Any) -> float:
        real, made = slice(self.n_real), slice(self.n_real, None)
        brier = row_brier(proba[:, real], held.y[real]) @ held.w[real] / held.w[real].sum()
        correct = row_correct(proba, held.y)[made] @ held.w[made] / held.w[made].sum()
        return float(correct - brier)


def vicinal_rows(
    problem: Problem, scaled: np.ndarray, size: int, rng: np.random.Generator
) -> tuple[Problem, int]:
    """At most `size` training rows followed by about `size` made-up ones, and where those begin.

    A made-up row has the class and weight of a training row. It moves only along differences
    between neighbours, so the features keep their scales and their linear relations. Neighbours
    are of one class, and nearest in `scaled`.
    """
    kept = subsample(problem.y, size, problem.seed)
    problem = problem.take(kept)
    X, n = problem.X, len(kept)
    neighbours = _neighbours(scaled[kept], problem.y)
    origins = np.repeat(np.arange(n), max(1, round(size / n)))

    made = X[origins]
    count = len(origins)
    # Part of the way to one neighbour, and then a little toward or away from two more.
    for length in rng.random(count), *rng.normal(0, _SPREAD, (2, count)):
        near = neighbours[origins, rng.integers(_NEIGHBOURS, size=count)]
        made += (X[near] - X[origins]) * length[:, None].astype(X.dtype)
    rows = replace(problem, X=None).take(np.concatenate([np.arange(n), origins]))
    return replace(rows, X=np.vstack([X, made])), n


def _neighbours(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Shape (rows, neighbours). Those of a small class repeat, and a lone row is its own."""
    found = np.repeat(np.arange(len(y))[:, None], _NEIGHBOURS, axis=1)
    for label in np.flatnonzero(np.bincount(y) > 1):
        clock.check()
        rows = np.flatnonzero(y == label)
        count = min(_NEIGHBOURS, len(rows) - 1)
        near = NearestNeighbors(n_neighbors=count).fit(X[rows]).kneighbors(return_distance=False)
        found[rows] = rows[near[:, np.arange(_NEIGHBOURS) % count]]
    return found
