"""Scaling and narrowing a view. It is fitted once on a training set, and serves all its nodes."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg, sparse

from nd_automl.learners import clock
from nd_automl.learners.training import Part, Problem, Rows, Training, subsample
from nd_automl.learners.views.relevance import column_weights
from nd_automl.learners.views.screening import variances
from nd_automl.tags import stored

PLAIN = "none"  # the key of the dense view before any scaling
FROM_CLASSES = ("whiten", "relevance")  # these start from the standard view
SCALINGS = (PLAIN, "standard", "range", "quantile", *FROM_CLASSES)
DENSE_WIDTH, SPARSE_WIDTH = 600, 256  # columns kept for learners whose cost is cubic in them
_ENOUGH_ROWS = 100_000  # to estimate a scale
_OTHER_UNIT = 10.0  # times the size of a usual sparse column


@stored("affine")
@dataclass
class Affine:
    source: str
    centre: np.ndarray | None
    factor: np.ndarray  # a vector scales, and a matrix rotates too

    @classmethod
    def standard(cls, source: str, problem: Problem) -> Self:
        problem = problem.take(subsample(problem.y, _ENOUGH_ROWS, 0))
        spread = np.where(np.ptp(problem.X, axis=0) > 0, np.sqrt(variances(problem)), 1)
        return cls(source, np.average(problem.X, axis=0, weights=problem.w), 1 / spread)

    @classmethod
    def of_sparse(cls, problem: Problem) -> Self:
        """Centring would fill the matrix, and a scale for each column would inflate rare words.

        So all share one scale, but for those in quite another unit, such as a price beside TF-IDF.
        """
        X, d = problem.X, problem.X.shape[1]
        sizes = np.sqrt(
            np.bincount(X.indices, X.data**2, d) / np.bincount(X.indices, None, d).clip(1)
        )
        if not sizes.any():
            return cls(PLAIN, None, np.ones(d))
        apart = sizes > _OTHER_UNIT * np.median(sizes[sizes > 0])
        usual = np.sqrt(np.mean(X.data[~apart[X.indices]] ** 2))
        return cls(PLAIN, None, 1 / np.where(apart, sizes, usual))

    def apply(self, rows: Rows) -> Any:
        X = rows[self.source]
        if self.centre is None:
            return sparse.csr_matrix(
                (X.data * self.factor.take(X.indices), X.indices, X.indptr), X.shape
            )
        X, factor = X - self.centre.astype(X.dtype), self.factor.astype(X.dtype)
        return X @ factor if factor.ndim == 2 else np.multiply(X, factor, out=X)


@stored("ranks")
@dataclass
class Ranks:
    """Each number column's quantile, spread to unit variance. It tames skew and outliers."""

    knots: list[np.ndarray]  # values in row 0, and their ranks in row 1

    def apply(self, rows: Rows) -> np.ndarray:
        X = rows[PLAIN].copy()
        for j, (values, ranks) in enumerate(self.knots):
            X[:, j] = np.interp(X[:, j], values, ranks)
        return X


@stored("chosen")
@dataclass
class Chosen:
    source: str
    columns: np.ndarray
    stays_sparse: bool = False

    def apply(self, rows: Rows) -> Any:
        if not sparse.issparse(X := rows[self.source]):
            return X.take(self.columns, axis=1)
        X = X[:, self.columns]
        return X.sorted_indices() if self.stays_sparse else X.toarray()


def seen(training: Training, view: str) -> Problem:
    """The training set through a fitted view."""
    return replace(training.problem, X=training.rows[view])


def fit_scaling(training: Training, scaling: str, n_scaled: int) -> Part:
    """Only the first `n_scaled` columns are scaled: a rare category would become an outlier."""
    problem = seen(training, "standard" if scaling in FROM_CLASSES else PLAIN)
    if sparse.issparse(problem.X):
        return Affine.of_sparse(seen(training, PLAIN))
    problem = problem.take(subsample(problem.y, _ENOUGH_ROWS, 0))
    if scaling in FROM_CLASSES:
        fit = _whitening if scaling == "whiten" else column_weights
        return Affine("standard", np.zeros(problem.X.shape[1]), fit(problem))
    if scaling == "quantile":
        return Ranks([_knots(problem.X[:, j]) for j in range(n_scaled)])
    part = Affine.standard(PLAIN, problem)
    if scaling == "range":
        span = np.ptp(problem.X, axis=0).astype(float)
        part.factor = 1 / np.where(span > 0, span / 3, 1)
    part.factor[n_scaled:] = 1
    return part


def _knots(column: np.ndarray) -> np.ndarray:
    clock.check()
    ordered = np.sort(column)
    values = np.unique(ordered[np.linspace(0, len(ordered) - 1, 64).astype(int)])
    middle = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
    return np.array([values, (middle / len(ordered) - 0.5) * 12**0.5])


def _whitening(problem: Problem) -> np.ndarray:
    """Shrink the directions in which rows of one class differ, so that distances tell classes."""
    d = problem.X.shape[1]
    residuals = (problem.X - problem.class_means()[problem.y]) * np.sqrt(problem.w)[:, None]
    values, vectors = linalg.eigh(residuals.T @ residuals / problem.w.sum())
    floor = (0.1 + d / problem.w.sum()) * values.mean() + 1e-6
    return (vectors / np.sqrt(values.clip(0) + floor)) @ vectors.T
