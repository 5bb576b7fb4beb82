"""Learners that compare rows: the RBF SVM, kernel ridge regression and nearest neighbours."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from nd_automl.learners import clock
from nd_automl.learners.margins import as_scores, from_proba
from nd_automl.learners.training import Problem
from nd_automl.learners.views.screening import variances

_BLOCK = 1_000_000  # kernel entries computed at a time
MAX_RIDGE_ROWS = 8000
_PAIR_SLOPE = 3.0  # about what Platt scaling finds; a temperature corrects the rest


def _kernel_blocks(
    X: Any, centres: Any, gamma: float, root: bool, width: int = 0
) -> Iterator[np.ndarray]:
    """`width` is how many numbers the caller will make of each row, if that is more."""
    step = max(1, _BLOCK // max(centres.shape[0], width))
    for start in range(0, X.shape[0], step):
        clock.check()
        if sparse.issparse(X):
            block = euclidean_distances(X[start : start + step], centres, squared=True)
        else:
            part = X[start : start + step].astype(float, copy=False)
            block = (-2 * part) @ centres.T
            block += np.einsum("ij,ij->i", part, part)[:, None]
            block += np.einsum("ij,ij->i", centres, centres)
        block *= -gamma
        if root:  # Matérn's 3/2 kernel, whose heavier tail suits a least-squares fit
            block = np.sqrt(np.abs(block, out=block), out=block)
            yield (1 + block) * np.exp(-block)
        else:
            yield np.exp(block, out=block)


@dataclass
class Expansion:
    """A weighted sum of kernels. Matrix products predict much faster than libsvm does."""

    centres: Any
    gamma: float
    root: bool
    coef: np.ndarray
    intercept: np.ndarray

    def scores(self, X: Any) -> np.ndarray:
        blocks = _kernel_blocks(X, self.centres, self.gamma, self.root)
        return np.concatenate([block @ self.coef for block in blocks]) + self.intercept


@dataclass
class Pairwise:
    """The flat SVM: all pairs, coupled by the rule of Price et al. (1994)."""

    centres: Any
    gamma: float
    coef: np.ndarray  # libsvm's layout: a row for each opponent
    intercept: np.ndarray
    counts: np.ndarray

    def scores(self, X: Any) -> np.ndarray:
        k = len(self.counts)
        edges = list(itertools.pairwise([0, *np.cumsum(self.counts)]))
        first, second = np.triu_indices(k, 1)
        out = []
        for block in _kernel_blocks(X, self.centres, self.gamma, root=False, width=k * k):
            votes = np.stack([self.coef[:, a:b] @ block[:, a:b].T for a, b in edges])
            margins = votes[first, second - 1] + votes[second, first] + self.intercept[:, None]
            odds = np.ones((k, k, len(block)))
            odds[first, second] = np.exp(-(_PAIR_SLOPE * margins).clip(-50, 50))
            odds[second, first] = 1 / odds[first, second]
            out.append(-np.log(odds.sum(axis=1)).T)
        return np.concatenate(out)


@dataclass
class Neighbours:
    X: Any
    y: np.ndarray
    weights: np.ndarray
    n_neighbors: int

    def scores(self, X: Any) -> np.ndarray:
        count = min(self.n_neighbors, len(self.y))
        index = NearestNeighbors(n_neighbors=count, algorithm="brute").fit(self.X)
        distances, nearest = index.kneighbors(X)
        say = self.weights[nearest] / (distances + 0.1 * distances[:, -1:] + 1e-6) ** 2
        votes = np.zeros((len(say), self.y.max() + 1))
        np.add.at(votes, (np.arange(len(say))[:, None], self.y[nearest]), say)
        votes /= votes.sum(axis=1, keepdims=True)
        return from_proba(votes, floor=0.2 / count / votes.shape[1])


@dataclass
class CosineNeighbours:
    by_column: Any  # the training rows at length 1, transposed
    y: np.ndarray
    weights: np.ndarray
    n_neighbors: int
    sharpness: float

    def scores(self, X: Any) -> np.ndarray:
        X, n, k = _unit_rows(X), len(self.y), self.y.max() + 1
        count, step = min(self.n_neighbors, n), max(1, _BLOCK // n)
        votes = np.zeros((X.shape[0], k))
        for start in range(0, X.shape[0], step):
            clock.check()
            cosines = (X[start : start + step] @ self.by_column).toarray()
            nearest = np.argpartition(cosines, n - count, axis=1)[:, n - count :]
            say = np.exp(
                self.sharpness * (np.take_along_axis(cosines, nearest, 1) - 1.0), dtype=float
            )
            rows = np.arange(start, start + len(say))[:, None]
            np.add.at(votes, (rows, self.y[nearest]), say * self.weights[nearest])
        return from_proba(votes / votes.sum(axis=1, keepdims=True), floor=0.5 / count / k)


def _unit_rows(X: Any) -> sparse.csr_matrix:
    return normalize(sparse.csr_matrix(X, dtype=np.float32))


def absolute_gamma(problem: Problem, gamma: float) -> float:
    """`gamma` is relative to the rows' total variance, so one range suits all data."""
    return gamma / (float(variances(problem).sum()) or 1.0)


def _gram(X: Any, gamma: float, root: bool) -> np.ndarray:
    gram, start = np.empty((X.shape[0], X.shape[0])), 0
    for block in _kernel_blocks(X, X, gamma, root):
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
    if problem.n_classes == 2:
        return Expansion(X[model.support_], gamma, False, coef[0], model.intercept_)
    return Pairwise(X[model.support_], gamma, coef, model.intercept_, model.n_support_)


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
    return Expansion(X, gamma, True, as_scores(coef), as_scores(mean[None]))


def fit_knn(problem: Problem, n_neighbors: int = 10) -> Neighbours:
    return Neighbours(problem.X, problem.y, problem.w, n_neighbors)


def fit_cosine_knn(
    problem: Problem, n_neighbors: int = 30, sharpness: float = 10.0
) -> CosineNeighbours:
    """A neighbour's vote is e to the power of `sharpness` times its cosine."""
    by_column = _unit_rows(problem.X).T.tocsr()
    return CosineNeighbours(by_column, problem.y, problem.w, n_neighbors, sharpness)
