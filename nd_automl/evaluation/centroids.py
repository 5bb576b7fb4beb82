"""Where each class lies, how far another sample would move it, and the tree that follows."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg, sparse

from nd_automl.learners.training import Problem, Training, subsample
from nd_automl.learners.views.choice import view_key
from nd_automl.learners.views.layouts import Layout
from nd_automl.learners.views.scaling import seen
from nd_automl.tree import Constraint, Tree, clustering

_BATCHES = 8  # of each class's rows; resampling moves whole ones
_SAMPLE_CELLS, _SAMPLE_ROWS, _ROWS_PER_CLASS = 2_000_000, (300, 20_000), 6
_MOST_CELLS, _WIDEST, _NARROWEST = 600_000, 4096, 64  # of the centroids
_MOST_WHITENED = 400  # columns
_STRAY_ROWS = 3  # assumed a step off their class, or one odd row would decide a code's weight
_STEP_ROWS = 2000  # that show a column's smallest step
_TRUST = 0.9  # in the columns' correlations, given ample rows
_APART = 4.0  # a squared distance at which classes are mostly told apart; more counts for less
_REMOTENESS = 0.65  # the share of a class's distance from all others that is taken off
_SIGNS = np.array([-1, 1], np.float32)


def sample_of(problem: Problem, spared: Any = ()) -> np.ndarray:
    """The rows that count, whatever the seed."""
    rows = np.setdiff1d(np.flatnonzero(problem.w), spared)
    size = int(np.clip(_SAMPLE_CELLS / max(problem.width, 1), *_SAMPLE_ROWS))
    return rows[subsample(problem.y[rows], max(size, _ROWS_PER_CLASS * problem.n_classes), 0)]


def in_view(training: Training) -> Problem:
    view = "sparse" if Layout.of(training).is_mixed else "dense"
    return seen(training, view_key(training, view, "standard"))


def _batches(y: np.ndarray, groups: np.ndarray | None) -> np.ndarray:
    """Deal out the rows, or their groups, class by class."""
    units = np.arange(len(y)) if groups is None else groups
    _, firsts, unit = np.unique(units, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(y[firsts], kind="stable"))[unit] % _BATCHES


class Centroids:
    def __init__(self, problem: Problem) -> None:
        """`problem` is a sample, `in_view`."""
        self.is_grouped = problem.has_clusters
        self.present = np.flatnonzero(problem.totals).tolist()
        k, y = len(self.present), np.searchsorted(self.present, problem.y)
        problem = replace(problem, y=y, n_classes=k)
        X = problem.X if sparse.issparse(problem.X) else _scaled(problem)
        rotation, leverage = _decorrelation(replace(problem, X=X))
        X = _folded(X, int(np.clip(_MOST_CELLS / k, _NARROWEST, _WIDEST)))

        batched = replace(problem, y=_batches(y, problem.groups) * k + y, n_classes=_BATCHES * k)
        sums, weights = batched.class_sums(X), batched.totals.reshape(_BATCHES, k, 1)
        sums = sums.toarray() if sparse.issparse(sums) else sums
        sums = (sums if rotation is None else sums @ rotation).reshape(_BATCHES, k, -1)
        totals, counts = weights.sum(axis=0), np.count_nonzero(weights, axis=0)
        means = sums.sum(axis=0) / totals
        strays = (sums - weights * means) / np.sqrt(1 - leverage)
        self.means = (means - means.mean(axis=0)).astype(np.float32)
        self.totals = totals[:, 0]
        self.shifts = (strays / totals).astype(np.float32)
        # A class's own mean hides one batch's worth of straying, and all of it where there is only
        # one batch. Each class borrows that much from any other's.
        batch, own = np.nonzero((weights * (counts > 1))[..., 0])
        room = weights[batch, own] * (1 - weights[batch, own] / totals[own])
        self.spare = strays[batch, own] / np.sqrt(room) if len(own) else self.means * totals**0.5
        self.borrowed = (totals * counts) ** -0.5
        self.noise = np.einsum("bkd,bkd->k", self.shifts, self.shifts)
        self.noise += np.mean(np.sum(self.spare**2, axis=1)) * self.borrowed[:, 0] ** 2

    @classmethod
    def of(cls, training: Training) -> "Centroids":
        def build() -> "Centroids":
            rows = sample_of(problem := training.problem)
            own = training if len(rows) == len(problem.y) else Training(problem.take(rows))
            return cls(in_view(own))

        return training.shared("centroids", build)

    def tree(self, constraint: Constraint) -> Tree:
        distances = _distances(self.means, self.noise, np.random.default_rng(0))
        tree = clustering.ward(distances, constraint.among(self.present))
        return constraint.completed(tree, self.present)

    def shift(self, rng: np.random.Generator) -> np.ndarray:
        """How far a random half of the batches moves each centroid. The other half undoes it."""
        k = len(self.means)
        # A group may span classes, so its batch moves them all together.
        signs = rng.choice(_SIGNS, (_BATCHES, 1 if self.is_grouped else k))
        shift = np.einsum("bk,bkd->kd", signs, self.shifts)
        shift += self.borrowed * self.spare[rng.integers(len(self.spare), size=k)]
        return shift

    def halves(self, shift: np.ndarray, rng: np.random.Generator) -> list[np.ndarray]:
        """The distances in both halves."""
        noise = self.noise + np.einsum("kd,kd->k", shift, shift)
        return [_distances(self.means + sign * shift, noise, rng) for sign in (1, -1)]

    def is_as_wide(self, shift: np.ndarray) -> bool:
        """Whether chance alone has spread the classes as far as they are."""
        chance, real = (
            self.totals @ np.square(own - np.average(own, 0, self.totals)).sum(axis=1)
            for own in (shift, self.means)
        )
        return bool(chance >= real)


def _distances(points: np.ndarray, noise: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Squared, for Ward's linkage. The nearest two classes are at 0."""
    ties = rng.normal(0, 1e-3, (len(points), 32)).astype(np.float32)  # would make a chain
    squares = clustering.squared_distances(np.hstack([points, ties]))
    # Noise alone sets small classes apart, which would always leave the large ones together.
    _take_off(squares, noise)
    squares /= _APART
    np.log1p(squares, out=squares)  # in place, as thousands of classes make it large
    # Classes that are far from all others would hang one by one from a caterpillar.
    _take_off(squares, _REMOTENESS * squares.sum(axis=1) / (len(squares) - 1))
    return np.square(squares, out=squares)


def _take_off(squares: np.ndarray, each: np.ndarray) -> None:
    squares -= each
    squares -= each[:, None]
    np.fill_diagonal(squares, 0)
    squares -= squares.min()
    np.fill_diagonal(squares, 0)


def _within(problem: Problem) -> np.ndarray:
    """Rows less their centroids, scaled so that the squares sum to each column's variance."""
    shares = np.sqrt(problem.w / problem.w.sum(), dtype=np.float32)
    return (problem.X - problem.class_means()[problem.y]) * shares[:, None]


def _scaled(problem: Problem) -> np.ndarray:
    """The columns in units of their spread within classes."""
    X = np.asarray(problem.X, np.float32)
    X = X[:, np.ptp(X, axis=0) > 0]
    X -= X.mean(axis=0)
    within = _within(replace(problem, X=X))
    gaps = np.diff(np.sort(X[:: 1 + len(X) // _STEP_ROWS], axis=0), axis=0)
    step = np.minimum(np.where(gaps > 0, gaps, np.inf).min(axis=0), np.ptp(X, axis=0))
    X /= np.sqrt(np.einsum("nd,nd->d", within, within) + _STRAY_ROWS / len(X) * step**2) + 1e-30
    return X


def _decorrelation(problem: Problem) -> tuple[np.ndarray | None, float]:
    """A matrix that decorrelates few enough columns, and a row's mean leverage on it. By that
    share, the rows that it was fitted on look closer to their centroids than new ones would."""
    (n, d), most = problem.X.shape, min(_MOST_WHITENED, _MOST_CELLS / problem.n_classes)
    if sparse.issparse(problem.X) or not 0 < d <= most:
        return None, 0.0
    within = _within(problem)
    trusted = _TRUST * n / (n + 2 * d) * (within.T @ within).astype(float)
    rotation = linalg.inv(linalg.cholesky(trusted + np.diag(1 - np.diag(trusted))))
    return rotation, float(np.sum(trusted @ rotation * rotation)) / n


def _folded(X: Any, width: int) -> Any:
    """With at most `width` columns: the heaviest keep theirs, and the rest are hashed onto them."""
    if (d := X.shape[1]) <= width:
        return X
    energy = np.ravel((X.power(2) if sparse.issparse(X) else X**2).sum(axis=0))
    signs = np.random.default_rng(0).choice(_SIGNS, d)
    return X @ sparse.csr_matrix((signs, (np.argsort(-energy), np.arange(d) % width)))
