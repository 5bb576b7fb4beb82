"""Nearest neighbours. Rounding must not choose among equally near rows, or the answer would depend
on the batch, the machine and the runtime."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.neighbors import NearestNeighbors

from nd_automl.learners import clock
from nd_automl.learners.margins import from_proba
from nd_automl.learners.solvers.sparse_linear import as_sparse
from nd_automl.learners.training import Problem, batches
from nd_automl.tags import stored

_BLOCK = 1_000_000  # cosines computed at a time
_NUDGE = 1e-12  # of a row's squared length: well above rounding, and below any real difference
_DENSE = 0.05  # where more of the entries are filled, a dense product is quicker
TIE = 1e-5  # cosines that differ by less are equal


@stored("neighbours")
@dataclass
class Neighbours:
    X: Any
    y: np.ndarray
    weights: np.ndarray
    n_neighbors: int
    is_nudged: bool = False  # X has a last column that new rows lack, to set equal distances apart

    @property
    def count(self) -> int:
        return min(self.n_neighbors, len(self.y))

    @property
    def floor(self) -> float:
        return 0.2 / self.count / (self.y.max() + 1)

    @cached_property
    def _index(self) -> NearestNeighbors:
        return NearestNeighbors(n_neighbors=self.count, algorithm="brute").fit(self.X)

    def scores(self, X: Any) -> np.ndarray:
        n = X.shape[0]
        if self.is_nudged:
            X = _with_column(X, np.zeros(n))
        distances, nearest = self._index.kneighbors(X)
        say = self.weights[nearest] / (distances + 0.1 * distances[:, -1:] + 1e-6) ** 2
        return from_proba(_shares(np.arange(n)[:, None], nearest, say, self.y), self.floor)


@stored("cosine neighbours")
@dataclass
class CosineNeighbours:
    by_column: Any  # the training rows at length 1, transposed
    y: np.ndarray
    weights: np.ndarray
    n_neighbors: int
    sharpness: float

    @property
    def count(self) -> int:
        return min(self.n_neighbors, len(self.y))

    @property
    def floor(self) -> float:
        return 0.5 / self.count / (self.y.max() + 1)

    def scores(self, X: Any) -> np.ndarray:
        blocks = batches(_unit_rows(X), max(1, _BLOCK // len(self.y)))
        return from_proba(np.concatenate([self._shares(own) for own in blocks]), self.floor)

    @cached_property
    def _operand(self) -> Any:
        is_dense = self.by_column.nnz > _DENSE * np.prod(self.by_column.shape)
        return self.by_column.toarray() if is_dense else self.by_column

    def _shares(self, X: Any) -> np.ndarray:
        """Those that tie with the last neighbour share the places that are left."""
        clock.check()
        cosines = X @ self._operand
        cosines = cosines.toarray() if sparse.issparse(cosines) else cosines
        last = np.partition(cosines, -self.count, axis=1)[:, -self.count]
        rows, nearest = np.divmod(np.flatnonzero(cosines >= last[:, None] - TIE), len(self.y))
        cosines = cosines[rows, nearest].astype(float)
        ties = cosines <= last[rows] + TIE
        room = (self.count - np.bincount(rows, ~ties)) / np.bincount(rows, ties)
        say = np.exp(self.sharpness * (cosines - 1)) * np.where(ties, room[rows], 1)
        return _shares(rows, nearest, say * self.weights[nearest], self.y)


def _shares(rows: np.ndarray, nearest: np.ndarray, say: np.ndarray, y: np.ndarray) -> np.ndarray:
    n, k = rows.max() + 1, y.max() + 1
    votes = np.bincount((rows * k + y[nearest]).ravel(), say.ravel(), n * k).reshape(n, k)
    return votes / votes.sum(axis=1, keepdims=True)


def _unit_rows(X: Any) -> sparse.csr_matrix:
    X = as_sparse(X)
    rows = np.arange(X.shape[0]).repeat(np.diff(X.indptr))
    lengths = np.sqrt(np.bincount(rows, np.square(X.data, dtype=float))).clip(1e-30)
    return sparse.csr_matrix(
        (X.data / lengths.astype(np.float32)[rows], X.indices, X.indptr), X.shape
    )


def _with_column(X: Any, column: np.ndarray) -> Any:
    if sparse.issparse(X):
        return sparse.hstack([X, column[:, None]], format="csr", dtype=float)
    return np.column_stack([X, column.astype(X.dtype)])


def fit_knn(problem: Problem, n_neighbors: int = 10) -> Neighbours:
    X, n = problem.X, len(problem.y)
    square = np.square(X.data if sparse.issparse(X) else X).sum(dtype=float) / n or 1.0
    # In random order, as a file may be sorted by class; and so alike that they hardly weigh.
    nudges = _NUDGE * square * (4 * n + np.random.default_rng(0).permutation(n))
    return Neighbours(_with_column(X, np.sqrt(nudges)), problem.y, problem.w, n_neighbors, True)


def fit_cosine_knn(
    problem: Problem, n_neighbors: int = 30, sharpness: float = 10.0
) -> CosineNeighbours:
    """A neighbour's vote is e to the power of `sharpness` times its cosine."""
    by_column = _unit_rows(problem.X).T.tocsr()
    return CosineNeighbours(by_column, problem.y, problem.w, n_neighbors, sharpness)
