"""Learners that need only each class's weight, mean and scatter: LDA, QDA and Fisher's node."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from nd_automl.learners.margins import Linear, as_scores
from nd_automl.learners.training import Problem
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, members

_MAX_CELLS = 30_000_000  # classes times columns squared
_RIDGE = 1e-6


@stored("two gaussians")
@dataclass
class TwoGaussians:
    """Bayes' rule on the Fisher projection, each side with its own variance."""

    direction: np.ndarray
    means: np.ndarray
    variances: np.ndarray
    priors: np.ndarray

    def scores(self, X: np.ndarray) -> np.ndarray:
        gaps = (X @ self.direction)[:, None] - self.means
        density = -(gaps**2 / self.variances + np.log(self.variances)) / 2
        return as_scores(density + np.log(self.priors))


@stored("quadratic")
@dataclass
class Quadratic:
    means: np.ndarray
    whiteners: np.ndarray
    offsets: np.ndarray
    tail: float  # Student's degrees of freedom, so that one odd value is not fatal

    def scores(self, X: np.ndarray) -> np.ndarray:
        distances = np.empty((len(X), len(self.means)))
        for c, (mean, whitener) in enumerate(zip(self.means, self.whiteners, strict=True)):
            white = (X - mean.astype(X.dtype)) @ whitener.astype(X.dtype)
            distances[:, c] = np.einsum("ij,ij->i", white, white)
        power = (self.tail + X.shape[1]) / 2
        return as_scores(self.offsets - power * np.log1p(distances / self.tail))


class Moments:
    """Each class's weight, mean and scatter. Any meta-class's follow from them."""

    def __init__(self, problem: Problem) -> None:
        self.totals = problem.totals
        self.means = problem.class_means().astype(float)
        d = self.means.shape[1]
        self.scatters = np.empty((problem.n_classes, d, d))
        for c, mean in enumerate(self.means):
            rows = problem.y == c
            centred = (problem.X[rows] - mean) * np.sqrt(problem.w[rows])[:, None]
            self.scatters[c] = centred.T @ centred

    @classmethod
    def of(cls, problem: Problem) -> "Moments | None":
        return cls(problem) if problem.n_classes * problem.X.shape[1] ** 2 <= _MAX_CELLS else None

    def mix(
        self, classes: list[int], shares: np.ndarray | float = 1.0
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """Weight, mean and scatter of a meta-class that holds a share of each of its classes."""
        weights = self.totals[classes] * shares
        mean = weights @ self.means[classes] / weights.sum()
        gaps = self.means[classes] - mean
        within = np.tensordot(np.ones(len(classes)) * shares, self.scatters[classes], 1)
        return weights.sum(), mean, within + (gaps.T * weights) @ gaps

    def lda(self, split: Split, shrinkage: float = 1e-3) -> Linear:
        (n1, m1, s1), (n0, m0, s0) = (self.mix(members(side)) for side in split)
        coef = solve(shrunk((s1 + s0) / (n1 + n0), shrinkage), m1 - m0)
        return Linear(coef, float(np.log(n1 / n0) - coef @ (m1 + m0) / 2))

    def fisher(self, split: Split, shrinkage: float = 1e-3) -> TwoGaussians:
        (n1, m1, s1), (n0, m0, s0) = (self.mix(members(side)) for side in split)
        within = shrunk((s1 + s0) / (n1 + n0), shrinkage)
        w = solve(within, m1 - m0)
        # One row's worth of the pooled variance keeps a side of one or two rows finite.
        pooled = w @ within @ w + 1e-12
        spreads = np.array([(w @ s0 @ w + pooled) / (n0 + 1), (w @ s1 @ w + pooled) / (n1 + 1)])
        return TwoGaussians(w, np.array([w @ m0, w @ m1]), spreads, np.array([n0, n1]))


def shrunk(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    scale = np.trace(covariance) / len(covariance)
    return (1 - shrinkage) * covariance + (shrinkage * scale + _RIDGE) * np.eye(len(covariance))


def solve(covariance: np.ndarray, target: np.ndarray) -> np.ndarray:
    return linalg.cho_solve(linalg.cho_factor(covariance, check_finite=False), target)


def _pooled(problem: Problem, means: np.ndarray) -> np.ndarray:
    residuals = problem.X - means[problem.y]
    residuals *= np.sqrt(problem.w)[:, None]
    return (residuals.T @ residuals).astype(float) / problem.w.sum()


def fit_lda(problem: Problem, shrinkage: float = 1e-3) -> Linear:
    if problem.n_classes == 2:
        return Moments(problem).lda((0b10, 0b01), shrinkage)
    means = problem.class_means()
    coef = solve(shrunk(_pooled(problem, means), shrinkage), means.T)
    return Linear(coef, np.log(problem.totals) - np.sum(means.T * coef, axis=0) / 2)


def fit_fisher(problem: Problem, shrinkage: float = 1e-3) -> TwoGaussians | Linear:
    if problem.n_classes == 2:
        return Moments(problem).fisher((0b10, 0b01), shrinkage)
    return fit_lda(problem, shrinkage)


def fit_qda(
    problem: Problem, shrinkage: float = 0.05, pooling: float = 0.1, tail: float = 10.0
) -> Quadratic:
    """Regularised discriminant analysis (Friedman, 1989), with Student's tails."""
    moments = Moments.of(problem)
    if moments is None:
        raise ValueError("QDA needs too much memory for this many classes and columns.")
    d = moments.means.shape[1]
    common = moments.scatters.sum(axis=0) / moments.totals.sum()
    whiteners, offsets = np.empty_like(moments.scatters), np.log(moments.totals)
    for c, total in enumerate(moments.totals):
        borrowed = pooling * total + 2 + pooling * d  # small classes lean on the others
        own = (moments.scatters[c] + borrowed * common) / (total + borrowed)
        root = linalg.cholesky(shrunk(own, shrinkage), check_finite=False)
        whiteners[c] = linalg.solve_triangular(root, np.eye(d), check_finite=False)
        offsets[c] -= np.log(np.diag(root)).sum()
    return Quadratic(moments.means, whiteners, offsets, tail)
