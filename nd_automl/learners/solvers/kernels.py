"""Kernel learners: the RBF SVM and kernel ridge regression."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC

from nd_automl.learners import clock
from nd_automl.learners.margins import as_scores
from nd_automl.learners.training import Problem
from nd_automl.learners.views.screening import variances
from nd_automl.tags import stored

_BLOCK, _FEWEST_ROWS = 100_000, 32  # kernel entries computed at a time, and their rows
MAX_RIDGE_ROWS = 8000
PAIR_SLOPE = 3.0  # about what Platt scaling finds; a temperature corrects the rest


class _Kernel:
    """The RBF kernel or, with `root`, Matérn's 3/2, whose heavier tail suits least squares."""

    def __init__(self, centres: Any, gamma: float, root: bool, single: bool = False) -> None:
        """`single` precision, from the distances on, takes a third of the time."""
        self.dtype = np.float32 if single else np.float64
        self.centres, self.root, self.scale = centres, root, gamma if root else -gamma
        if not sparse.issparse(centres):  # one product then gives the scaled, squared distances
            terms = -2 * centres.T, np.einsum("ij,ij->i", centres, centres), np.ones(len(centres))
            self.factors = self.scale * np.vstack(terms)

    def blocks(self, X: Any, width: int = 0) -> Iterator[np.ndarray]:
        """`width` is how many numbers the caller will make of each row, if that is more."""
        step = max(
            _FEWEST_ROWS if width < _BLOCK else 1, _BLOCK // max(self.centres.shape[0], width)
        )
        if not sparse.issparse(X):
            X = X.astype(float, copy=False)
            X = np.column_stack([X, np.ones(len(X)), np.einsum("ij,ij->i", X, X)])
        for start in range(0, X.shape[0], step):
            clock.check()
            if sparse.issparse(part := X[start : start + step]):
                block = self.scale * euclidean_distances(part, self.centres, squared=True)
            else:
                block = part @ self.factors
            block = block.astype(self.dtype, copy=False)
            if self.root:
                np.sqrt(np.abs(block, out=block), out=block)
                decay = np.negative(block)
                block += 1
                block *= np.exp(decay, out=decay)
            else:
                np.exp(block, out=block)
            yield block.astype(float, copy=False)


@stored("kernel expansion")
@dataclass
class Expansion:
    """A weighted sum of kernels. Matrix products predict much faster than libsvm does."""

    centres: Any
    gamma: float
    root: bool
    coef: np.ndarray
    intercept: np.ndarray
    single: bool = False

    @cached_property
    def _kernel(self) -> _Kernel:
        return _Kernel(self.centres, self.gamma, self.root, self.single)

    def scores(self, X: Any) -> np.ndarray:
        blocks = self._kernel.blocks(X)
        return np.concatenate([block @ self.coef for block in blocks]) + self.intercept


@stored("pairwise svm")
@dataclass
class Pairwise:
    """The flat SVM: all pairs, coupled by the rule of Price et al. (1994)."""

    centres: Any
    gamma: float
    coef: np.ndarray  # libsvm's layout: a row for each opponent
    intercept: np.ndarray
    counts: np.ndarray
    single: bool = False

    @cached_property
    def _kernel(self) -> _Kernel:
        return _Kernel(self.centres, self.gamma, False, self.single)

    @cached_property
    def layout(self) -> tuple[Any, ...]:
        """Each class's run of the centres, and each pair's two classes."""
        edges = list(itertools.pairwise([0, *np.cumsum(self.counts).tolist()]))
        return edges, *np.triu_indices(len(edges), 1)

    def scores(self, X: Any) -> np.ndarray:
        k, (edges, first, second), out = len(self.counts), self.layout, []
        for block in self._kernel.blocks(X, width=k * k):
            votes = np.stack([self.coef[:, a:b] @ block[:, a:b].T for a, b in edges])
            margins = votes[first, second - 1] + votes[second, first] + self.intercept[:, None]
            odds = np.ones((k, k, len(block)))
            odds[first, second] = np.exp(-(PAIR_SLOPE * margins).clip(-50, 50))
            odds[second, first] = 1 / odds[first, second]
            out.append(-np.log(odds.sum(axis=1)).T)
        return np.concatenate(out)


def _bears_rounding(coef: np.ndarray) -> bool:
    """Whether kernels in single precision move no score by more than about 0.0001."""
    return bool(np.linalg.norm(coef, axis=0).max() * np.finfo(np.float32).epsneg < 1e-4)


def absolute_gamma(problem: Problem, gamma: float) -> float:
    """`gamma` is relative to the rows' total variance, so one range suits all data."""
    return gamma / (float(variances(problem).sum()) or 1.0)


def _gram(X: Any, gamma: float, root: bool) -> np.ndarray:
    gram, start = np.empty((X.shape[0], X.shape[0])), 0
    for block in _Kernel(X, gamma, root).blocks(X):
        gram[start : start + len(block)] = block
        start += len(block)
    return gram


def uses_gram(n_rows: float, width: int, is_sparse: bool) -> bool:
    """Whether a kernel matrix from matrix products beats libsvm's own, entry by entry."""
    return n_rows <= (MAX_RIDGE_ROWS if is_sparse else 5000) and width > 24


def fit_svm(problem: Problem, C: float = 10.0, gamma: float = 1.0) -> Expansion | Pairwise:
    X, gamma = problem.X.astype(float, copy=False), absolute_gamma(problem, gamma)
    n, d = X.shape
    # The bound on iterations is the only way to stop libsvm on a hopeless setting.
    model = SVC(C=C, gamma=gamma, cache_size=400, max_iter=20_000 + 20 * n)
    if uses_gram(n, d, sparse.issparse(X)):
        model.set_params(kernel="precomputed").fit(
            _gram(X, gamma, False), problem.y, problem.weights
        )
    else:
        model.fit(X, problem.y, problem.weights)
    coef = model.dual_coef_.toarray() if sparse.issparse(model.dual_coef_) else model.dual_coef_
    single = _bears_rounding(coef.T)
    if problem.n_classes == 2:
        return Expansion(X[model.support_], gamma, False, coef[0], model.intercept_, single)
    return Pairwise(X[model.support_], gamma, coef, model.intercept_, model.n_support_, single)


def fit_kernel_ridge(problem: Problem, alpha: float = 0.01, gamma: float = 1.0) -> Expansion:
    """Least squares on the class indicators. One factorisation serves all classes."""
    if len(problem.y) > MAX_RIDGE_ROWS:
        raise ValueError(f"kernel_ridge takes {MAX_RIDGE_ROWS} rows at most; set its max_rows.")
    X, gamma = problem.X.astype(float, copy=False), absolute_gamma(problem, gamma)
    gram = _gram(X, gamma, root=True)
    gram[np.diag_indices_from(gram)] += alpha / problem.w
    targets = 8.0 * np.eye(problem.n_classes)[problem.y]  # near the scale of logits
    mean = np.average(targets, axis=0, weights=problem.w)
    factor = linalg.cho_factor(gram.T, overwrite_a=True, check_finite=False)
    coef = linalg.cho_solve(factor, targets - mean, check_finite=False)
    return Expansion(X, gamma, True, as_scores(coef), as_scores(mean[None]), _bears_rounding(coef))
