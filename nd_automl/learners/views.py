"""Preprocessing. A view is fitted once on a training set, and serves all of its nodes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from nd_automl.learners.columns import Columns
from nd_automl.learners.training import Part, Problem, Rows, Training, subsample

SCALINGS = ("none", "standard", "range", "quantile", "whiten")
_NARROW = "narrow "
_DENSE_WIDTH, _SPARSE_WIDTH = 600, 256  # columns kept for learners whose cost is cubic in them
_ENOUGH_ROWS = 100_000  # to estimate a scale


@dataclass
class Affine:
    source: str
    centre: np.ndarray | None
    factor: np.ndarray  # a vector scales, and a matrix rotates too

    def apply(self, rows: Rows) -> Any:
        X = rows[self.source]
        if self.centre is None:
            return sparse.csr_matrix(
                (X.data * self.factor[X.indices], X.indices, X.indptr), X.shape
            )
        X, factor = X - self.centre.astype(X.dtype), self.factor.astype(X.dtype)
        return X @ factor if factor.ndim == 2 else np.multiply(X, factor, out=X)


@dataclass
class Ranks:
    """Each number column's quantile, spread to unit variance. It tames skew and outliers."""

    knots: list[np.ndarray]  # values in row 0, and their ranks in row 1

    def apply(self, rows: Rows) -> np.ndarray:
        X = rows["none"].copy()
        for j, (values, ranks) in enumerate(self.knots):
            X[:, j] = np.interp(X[:, j], values, ranks)
        return X


@dataclass
class Chosen:
    source: str
    columns: np.ndarray

    def apply(self, rows: Rows) -> np.ndarray:
        X = rows[self.source][:, self.columns]
        return X.toarray() if sparse.issparse(X) else np.ascontiguousarray(X)


def view_name(training: Training, scaling: str, narrow: bool = False) -> str:
    """Fit a view and return its key. A `narrow` view is dense, with few columns."""
    if scaling not in SCALINGS:
        raise ValueError(f"scaling must be one of {SCALINGS}, got {scaling!r}.")
    if "none" not in training.parts:
        training.parts["none"] = Columns.fit(training.problem)
    if scaling not in training.parts:
        training.parts[scaling] = _fit_scaling(training, scaling)
    X = training.rows[scaling]
    if not narrow or (not sparse.issparse(X) and X.shape[1] <= _DENSE_WIDTH):
        return scaling
    if _NARROW + scaling not in training.parts:
        width = _SPARSE_WIDTH if sparse.issparse(X) else _DENSE_WIDTH
        training.parts[_NARROW + scaling] = Chosen(
            scaling, best_columns(seen(training, scaling), width)
        )
    return _NARROW + scaling


def seen(training: Training, view: str) -> Problem:
    """The training set through a fitted view."""
    return replace(training.problem, X=training.rows[view])


def variances(problem: Problem) -> np.ndarray:
    share = problem.w / problem.w.sum()
    if sparse.issparse(problem.X):
        return (problem.X.power(2).T @ share - (problem.X.T @ share) ** 2).clip(0)
    return share @ (problem.X - share @ problem.X) ** 2


def best_columns(problem: Problem, count: int) -> np.ndarray:
    """The columns whose variance the classes explain best, which is the order of ANOVA's F."""
    share = problem.totals / problem.totals.sum()
    means = problem.class_means()
    between = share @ (means - share @ means) ** 2
    return np.sort(np.argsort(-between / (variances(problem) + 1e-12), kind="stable")[:count])


def _fit_scaling(training: Training, scaling: str) -> Part:
    problem = seen(training, view_name(training, "standard") if scaling == "whiten" else "none")
    if sparse.issparse(problem.X):
        # Centring would fill the matrix, and a scale for each column would inflate rare words.
        size = np.sqrt(np.mean(problem.X.data**2)) if problem.X.nnz else 1.0
        factor = 1.0 if scaling == "whiten" else 1 / (size or 1.0)
        source = "standard" if scaling == "whiten" else "none"
        return Affine(source, None, np.full(problem.X.shape[1], factor))
    problem = problem.take(subsample(problem.y, _ENOUGH_ROWS, 0))
    X = problem.X
    if scaling == "whiten":
        return _fit_whitening(problem)
    columns = training.parts["none"]
    assert isinstance(columns, Columns)
    n_numeric = len(columns.numeric)
    if scaling == "quantile":
        return Ranks([_knots(X[:, j]) for j in range(n_numeric)])
    span = np.ptp(X, axis=0).astype(float)
    spread = np.sqrt(variances(problem)) if scaling == "standard" else span / 3
    spread[span == 0] = 1
    spread[n_numeric:] = 1  # scaling a rare category would make it an outlier
    return Affine("none", np.average(X, axis=0, weights=problem.w), 1 / spread)


def _knots(column: np.ndarray) -> np.ndarray:
    ordered = np.sort(column)
    values = np.unique(ordered[np.linspace(0, len(ordered) - 1, 64).astype(int)])
    middle = (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / 2
    return np.array([values, (middle / len(ordered) - 0.5) * 12**0.5])


def _fit_whitening(problem: Problem) -> Affine:
    """Shrink the directions in which rows of one class differ, so that distances tell classes."""
    d = problem.X.shape[1]
    if d > _DENSE_WIDTH:
        return Affine("standard", np.zeros(d), np.ones(d))
    residuals = (problem.X - problem.class_means()[problem.y]) * np.sqrt(problem.w)[:, None]
    values, vectors = linalg.eigh(residuals.T @ residuals / problem.w.sum())
    floor = (0.1 + d / problem.w.sum()) * values.mean() + 1e-6
    return Affine("standard", np.zeros(d), (vectors / np.sqrt(values.clip(0) + floor)) @ vectors.T)
