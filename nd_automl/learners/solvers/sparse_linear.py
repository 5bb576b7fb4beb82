"""Linear learners for sparse rows: an SVM or logistic regression, and naive Bayes."""

import importlib
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.learners import clock
from nd_automl.learners.margins import Linear, as_scores
from nd_automl.learners.training import Problem
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, members

PASSES = 12
# About what Platt scaling finds for each loss. The hinge's C is scaled to mean about the same.
_SLOPES, _C_SCALES = {"hinge": 3.0, "logistic": 1.0}, {"hinge": 0.1, "logistic": 1.0}
_BAYES_TERMS = 5.0  # a row counts as this many independent terms, as its real ones overlap


@stored("sparse linear")
@dataclass
class SparseLinear:
    """A node that stores only the columns which its rows had."""

    columns: np.ndarray
    coef: np.ndarray
    intercept: float

    def scores(self, X: Any) -> np.ndarray:
        weights = np.zeros(X.shape[1], np.float32)
        weights[self.columns] = self.coef
        return (as_sparse(X) @ weights).astype(float) + self.intercept


def as_sparse(X: Any) -> sparse.csr_matrix:
    """In single precision, as the solver has it."""
    is_ready = sparse.isspmatrix_csr(X) and X.dtype == np.float32
    return X if is_ready else sparse.csr_matrix(X, dtype=np.float32)


@stored("naive bayes")
@dataclass
class Bayes:
    """A term's log-probability in a class is that of an unseen term, plus a sparse gain."""

    gains: Any  # (columns, classes)
    unseen: np.ndarray
    priors: np.ndarray

    def scores(self, X: Any) -> np.ndarray:
        X = sparse.csr_matrix(X).maximum(0)
        totals = np.asarray(X.sum(axis=1), float)
        return as_scores((X @ self.gains).toarray() + totals * self.unseen + self.priors)


def loops() -> ModuleType:
    """Numba is slow to import, and compiles the loops once after installing."""
    return importlib.import_module("nd_automl.learners.solvers.sparse_loops")


class Dual:
    """The rows by class, so that a node is fitted in place, at the cost of its own rows."""

    def __init__(self, problem: Problem) -> None:
        X = as_sparse(problem.X)
        squares = np.asarray(X.power(2).sum(axis=1), float).ravel()
        self.rows = (
            X.indptr.astype(np.int64),
            X.indices.astype(np.int32, copy=False),
            X.data,
            squares,
        )
        self.problem = problem
        order = np.argsort(problem.y, kind="stable")
        self.by_class = np.split(
            order, np.cumsum(np.bincount(problem.y, minlength=problem.n_classes))
        )
        self.zeros = np.zeros(X.shape[1], np.float32)  # the loop works in it, and holds the GIL

    def fit(
        self, split: Split, C: float = 1.0, loss: str = "hinge", passes: int = PASSES
    ) -> SparseLinear:
        left, right = ([self.by_class[c] for c in members(side)] for side in split)
        rows = np.concatenate(left + right)
        used, coef = np.empty(len(self.zeros), np.int32), np.empty_like(self.zeros)
        count, intercept = loops().fit_node(
            *self.rows, self._costs(C, loss, rows), rows, sum(map(len, left)), loss == "logistic",
            passes, 1 + self.problem.seed % 2**30, self.zeros, used, coef,
        )  # fmt: skip
        slope = _SLOPES[loss]
        return SparseLinear(used[:count].copy(), slope * coef[:count], slope * intercept)

    def fit_flat(self, C: float, loss: str, passes: int) -> Linear:
        problem, rng = self.problem, np.random.default_rng(self.problem.seed)
        (n, d), k = problem.X.shape, problem.n_classes
        duals, W = np.zeros((n, k), np.float32), np.zeros((d + 1, k), np.float32)
        fixed = *self.rows, self._costs(C, loss, slice(None)), problem.y.astype(np.int64)
        for _ in range(passes):
            clock.check()
            loops().flat_pass(*fixed, loss == "logistic", rng.permutation(n), duals, W)
        W *= _SLOPES[loss]
        return Linear(W[:-1], W[-1])

    def _costs(self, C: float, loss: str, rows: Any) -> np.ndarray:
        if loss not in _SLOPES:
            raise ValueError(f"loss must be one of {list(_SLOPES)}, got {loss!r}.")
        return C * _C_SCALES[loss] * self.problem.w[rows]


def fit_sparse_linear(
    problem: Problem, C: float = 1.0, loss: str = "hinge", passes: int = PASSES
) -> SparseLinear | Linear:
    if problem.n_classes == 2:
        return Dual(problem).fit((0b10, 0b01), C, loss, passes)
    return Dual(problem).fit_flat(C, loss, passes)


def fit_naive_bayes(problem: Problem, alpha: float = 0.1) -> Bayes:
    """Multinomial naive Bayes, tempered. Negative entries count as zero."""
    X = sparse.csr_matrix(problem.X).maximum(0)
    counts = problem.class_sums(X)
    totals = np.asarray(counts.sum(axis=1)).ravel()
    scale = _BAYES_TERMS / max(totals.sum() / problem.w.sum(), _BAYES_TERMS)
    gains = (scale * (counts / alpha).log1p()).T.tocsr().astype(np.float32)
    unseen = np.log(alpha / (totals + alpha * X.shape[1]))
    return Bayes(gains, scale * unseen, scale * np.log(problem.totals))
