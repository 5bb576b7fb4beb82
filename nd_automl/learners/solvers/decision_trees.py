"""Fitted decision trees as plain arrays, down which many rows go a level at a time."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from nd_automl.learners.margins import TINY, from_proba
from nd_automl.learners.training import batches
from nd_automl.tags import stored

PATHS = 50_000  # followed at a time, so that they stay in the processor's cache
_STRIDE = 4  # levels between two looks for the paths that have ended
_DENSE_CELLS = 8_000_000  # of sparse rows, filled in at a time


@stored("decision trees")
@dataclass
class DecisionTrees:
    """A row goes to `first_child` or, if its value exceeds the threshold, to the node after it.

    A leaf is its own first child, with an infinite threshold. Values are rounded to the thresholds'
    precision first: single for scikit-learn's trees, and double for LightGBM's.
    """

    roots: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    first_child: np.ndarray

    @classmethod
    def of(
        cls, roots: np.ndarray, feature: np.ndarray, threshold: np.ndarray, children: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """From `children` of shape (nodes, 2), negative at a leaf. Also each node's old number."""
        inner = children[:, 0] >= 0
        old = np.concatenate([roots, children[inner].ravel()])
        is_inner, first = inner[old], len(roots) + 2 * (np.cumsum(inner) - 1)[old]
        trees = cls(
            np.arange(len(roots), dtype=np.int32),
            np.where(is_inner, feature[old], 0).astype(np.int32),
            np.where(is_inner, threshold[old], np.inf),
            np.where(is_inner, first, np.arange(len(old))).astype(np.int32),
        )
        return trees, old

    @classmethod
    def joining(cls, parts: list[Self]) -> Self:
        starts = np.cumsum([0] + [len(part.feature) for part in parts[:-1]], dtype=np.int32)
        return cls(
            np.concatenate([part.roots + at for part, at in zip(parts, starts, strict=True)]),
            np.concatenate([part.feature for part in parts]),
            np.concatenate([part.threshold for part in parts]),
            np.concatenate([part.first_child + at for part, at in zip(parts, starts, strict=True)]),
        )

    def readable(self, X: Any) -> Any:
        """X as `leaves` takes it."""
        if sparse.issparse(X):
            return X[:, self._used[0]].astype(self.threshold.dtype)
        with np.errstate(over="ignore"):
            return np.ascontiguousarray(X, self.threshold.dtype)

    def all_leaves(self, X: Any) -> np.ndarray:
        """Each row's leaf in each tree, of shape (trees, rows)."""
        X, rows, step = self.readable(X), np.arange(X.shape[0]), max(1, PATHS // X.shape[0])
        some = (self.roots[i : i + step] for i in range(0, len(self.roots), step))
        found = [self.leaves(X, np.tile(rows, len(own)), own.repeat(len(rows))) for own in some]
        return np.concatenate(found).reshape(len(self.roots), -1)

    def leaves(self, X: Any, rows: np.ndarray, roots: np.ndarray) -> np.ndarray:
        """Where each of these rows ends, from the root beside it."""
        if not sparse.issparse(X):
            return self._follow(X, self._links[0], rows, roots)
        found, step = np.empty(len(rows), np.intp), max(1, _DENSE_CELLS // X.shape[1])
        for start in np.unique(rows // step) * step:
            own, dense = rows // step == start // step, X[start : start + step].toarray()
            found[own] = self._follow(dense, self._used[1], rows[own] - start, roots[own])
        return found

    def _follow(
        self, X: np.ndarray, feature: np.ndarray, rows: np.ndarray, roots: np.ndarray
    ) -> np.ndarray:
        cells, starts, first_child = X.ravel(), rows * X.shape[1], self._links[1]
        nodes, paths, found = roots.astype(np.intp), np.arange(len(rows)), np.empty_like(starts)
        while len(paths):
            for _ in range(_STRIDE):
                places = feature.take(nodes)
                places += starts
                beyond = cells.take(places) > self.threshold.take(nodes)
                nodes = first_child.take(nodes)
                nodes += beyond
            found[paths] = nodes
            (going,) = (first_child.take(nodes) != nodes).nonzero()
            nodes, starts, paths = nodes.take(going), starts.take(going), paths.take(going)
        return found

    @cached_property
    def _links(self) -> tuple[np.ndarray, np.ndarray]:
        """As NumPy's own indices, which it need not convert at each step."""
        if (self.first_child < np.arange(len(self.first_child))).any():
            raise ValueError("A decision tree has a cycle.")  # the arrays may come from a file
        return self.feature.astype(np.intp), self.first_child.astype(np.intp)

    @cached_property
    def _used(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.feature, return_inverse=True)


def in_single_precision(thresholds: np.ndarray) -> np.ndarray:
    """Rounded down, which leaves every single-precision value on its side."""
    rounded = thresholds.astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)


@stored("tree sum")
@dataclass
class TreeSum:
    """The sum of the leaves' values. Tree t counts toward output t modulo `outputs`.

    With a `floor`, the sum is the share of votes for class 1, and otherwise it is the score.
    """

    trees: DecisionTrees
    values: np.ndarray
    floor: float | None = None
    outputs: int = 1

    def scores(self, X: Any) -> np.ndarray:
        sums = np.concatenate([
            self.values.take(self.trees.all_leaves(some))
            .reshape(-1, self.outputs, some.shape[0]).sum(axis=0).T
            for some in _batches(X, len(self.trees.roots))
        ])  # fmt: skip
        if self.outputs > 1:
            return sums
        return sums[:, 0] if self.floor is None else odds_of_votes(sums[:, 0], self.floor)


def odds_of_votes(shares: np.ndarray, floor: Any) -> np.ndarray:
    return np.log(np.maximum(shares + floor, TINY) / np.maximum(1 - shares + floor, TINY))


@stored("forest")
@dataclass
class Forest:
    """The mean of some trees' shares of several classes.

    scikit-learn's own trees keep a share for every class at every node, which is many times the
    size, and their saved form changes between its releases.
    """

    trees: DecisionTrees
    shares: Any  # sparse (nodes, classes), filled at the leaves
    floor: float

    def scores(self, X: Any) -> np.ndarray:
        count, votes = len(self.trees.roots), []
        for some in _batches(X, count):
            leaves = self.trees.all_leaves(some).T.ravel()
            starts = np.arange(0, len(leaves) + 1, count)
            visits = sparse.csr_matrix(
                (np.ones(len(leaves)), leaves, starts), (len(starts) - 1, self.shares.shape[0])
            )
            votes.append((visits @ self.shares).toarray())
        return from_proba(np.concatenate(votes) / count, self.floor)

    def simplest(self) -> "Forest | TreeSum":
        if self.shares.shape[1] != 2:
            return self
        return TreeSum(self.trees, self.shares.toarray()[:, 1] / len(self.trees.roots), self.floor)


def _batches(X: Any, n_trees: int) -> Iterable[Any]:
    return batches(X, max(1, _DENSE_CELLS // n_trees))
