"""Made-up rows near the training rows: their vicinity.

Folds score a tree whose nodes were fitted on other rows than the final ones, and score it on few
rows. Made-up rows score the very nodes that will be used, and there can be many of them.
"""

from dataclasses import replace

import numpy as np
from sklearn.neighbors import NearestNeighbors

from nd_automl.learners import clock
from nd_automl.learners.training import Problem, subsample

_NEIGHBOURS = 10
_OWN_SPREAD, _BORROWED_SPREAD = 0.4, 0.15


def vicinal_rows(
    problem: Problem, scaled: np.ndarray, size: int, rng: np.random.Generator
) -> Problem:
    """About `size` rows. Each keeps the class and weight of the training row that it is near.

    A row moves only along differences between neighbours, so the features keep their scales and
    their linear relations. Neighbours are of one class, and nearest in `scaled`.
    """
    kept = subsample(problem.y, size, problem.seed)
    problem = problem.take(kept)
    X, n = problem.X, len(kept)
    neighbours = _neighbours(scaled[kept], problem.y)
    origins = np.repeat(np.arange(n), max(1, round(size / n)))

    def step(rows: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        near = neighbours[rows, rng.integers(_NEIGHBOURS, size=len(rows))]
        return (X[near] - X[rows]) * lengths[:, None].astype(X.dtype)

    made = X[origins] + step(origins, rng.random(len(origins)))
    for _ in range(2):
        made += step(origins, rng.normal(0, _OWN_SPREAD, len(origins)))
        # A small class has too few neighbours to show how its rows vary, so borrow from anywhere.
        anywhere = rng.integers(n, size=len(origins))
        made += step(anywhere, rng.normal(0, _BORROWED_SPREAD, len(origins)))
    return replace(replace(problem, X=None).take(origins), X=made)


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
