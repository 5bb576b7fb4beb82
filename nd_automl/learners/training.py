"""The rows that nodes are fitted on, and the work that those nodes share."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.columns import kinds, values
from nd_automl.tree.splits import Split, group_of, sides

T = TypeVar("T")
_BY_ROW = ("X", "y", "weights", "sample_weights", "groups")
_CELLS_PER_LETTER = 0.5  # what text costs beside numbers


class Part(Protocol):
    """Anything fitted: a preprocessing step, a flat model or a node."""

    def apply(self, rows: "Rows") -> Any: ...


class Model(Protocol):
    def scores(self, X: Any) -> np.ndarray:
        """For two classes, the margin of class 1, shape (n,). Otherwise logits, shape (n, k)."""


class Rows:
    """Some rows, and what each shared part makes of them, computed once."""

    def __init__(self, X: Any, parts: dict[str, Part]) -> None:
        self.X = X
        self.parts = parts
        self.outputs: dict[str, Any] = {}
        self._by_column: dict[str, np.ndarray] = {}

    def __len__(self) -> int:
        return count_rows(self.X)

    def __getitem__(self, key: str) -> Any:
        if key not in self.outputs:
            self.outputs[key] = self.parts[key].apply(self)
        return self.outputs[key]

    def by_column(self, key: str) -> np.ndarray:
        """A dense view laid out for reading one column at a time."""
        if key not in self._by_column:
            self._by_column[key] = np.asfortranarray(self[key])
        return self._by_column[key]


def count_rows(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def take(X: Any, rows: Any) -> Any:
    """Some rows of X, in the container that X came in."""
    if X is None:
        return None
    if isinstance(X, pd.DataFrame | pd.Series):
        return X.iloc[rows]
    return [X[i] for i in np.arange(len(X))[rows]] if isinstance(X, list) else X[rows]


def batches(X: Any, size: int) -> Iterable[Any]:
    """X in runs of so many rows. One that is no longer is not copied."""
    n = count_rows(X)
    return (take(X, slice(i, i + size)) for i in range(0, n, size)) if n > size else [X]


def ranges(firsts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """These ranges end to end, and the borders between them."""
    borders = np.zeros(len(counts) + 1, np.intp)
    counts.cumsum(out=borders[1:])
    joined = (firsts - borders[:-1]).repeat(counts)
    joined += np.arange(len(joined))
    return joined, borders


def subsample(y: np.ndarray, size: int, seed: int) -> np.ndarray:
    """About `size` sorted row numbers, in the classes' proportions but sparing small classes."""
    if size >= len(y):
        return np.arange(len(y))
    order = np.random.default_rng(seed).permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    counts = np.bincount(y)
    place = np.arange(len(y)) - np.repeat(np.cumsum(counts) - counts, counts)
    quota = np.maximum(counts * size / len(y), min(10, 1 + size // len(counts)))
    return np.sort(order[place < np.repeat(quota, counts)])


@dataclass(frozen=True)
class Problem:
    """Rows with their classes as indices. One fit of one learner sees one of these."""

    X: Any
    y: np.ndarray
    weights: np.ndarray | None
    groups: np.ndarray | None
    n_classes: int
    seed: int
    kinds: tuple[str, ...] | None = None  # of the user's columns; None if all are numbers
    sample_weights: np.ndarray | None = None  # `weights` without the classes'
    only_copies: bool = False  # whether each group is just one row and its copies

    @property
    def has_clusters(self) -> bool:
        """Whether a group may hold rows that differ, as a patient's do."""
        return self.groups is not None and not self.only_copies

    @cached_property
    def w(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @cached_property
    def totals(self) -> np.ndarray:
        """The weight of each class."""
        return np.bincount(self.y, self.w, self.n_classes)

    @property
    def counts(self) -> np.ndarray:
        """The classes' weights, as counts of rows: tiny units take no evidence away."""
        return self.totals / min(1.0, self.w[self.w > 0].mean())

    @cached_property
    def width(self) -> float:
        """The cells that a row fills."""
        n = len(self.y)
        width = self.X.nnz / n if sparse.issparse(self.X) else np.shape(self.X[:1])[-1]
        for j in kinds.positions(self.kinds, kinds.TEXT):
            width += _CELLS_PER_LETTER * values.mean_length(values.column_at(self.X, j))
        return width

    def take(self, rows: np.ndarray) -> Self:
        if len(rows) == len(self.y) and np.array_equal(rows, np.arange(len(rows))):
            return replace(self)
        picked = {name: take(getattr(self, name), rows) for name in _BY_ROW}
        return replace(self, **picked)

    def at(self, split: Split) -> Self:
        """A node's binary problem. The left side is class 1."""
        signs = sides(split, self.n_classes)[self.y]
        return replace(self, y=(signs > 0).astype(int), n_classes=2).take(np.flatnonzero(signs))

    def class_sums(self, matrix: Any) -> Any:
        """For each class, the weighted sum of its rows of `matrix`."""
        n = len(self.y)
        return sparse.csr_matrix((self.w, (self.y, np.arange(n))), (self.n_classes, n)) @ matrix

    def class_means(self, dense: bool = True) -> Any:
        n = len(self.y)
        shares = (self.w / self.totals[self.y]).astype(self.X.dtype)
        means = sparse.csr_array((shares, (self.y, np.arange(n))), (self.n_classes, n)) @ self.X
        return means.toarray() if dense and sparse.issparse(means) else means


class Training:
    """A training set, with the preprocessing and statistics that its nodes have asked for."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem.take(np.flatnonzero(problem.w))
        self.present = group_of(np.flatnonzero(self.problem.totals))
        self.parts: dict[str, Part] = {}
        self.rows = Rows(self.problem.X, self.parts)
        self._shared: dict[Hashable, Any] = {}

    def shared(self, key: Hashable, build: Callable[[], T]) -> T:
        if key not in self._shared:
            self._shared[key] = build()
        return self._shared[key]

    def default_margin(self, split: Split) -> float | None:
        """The paper's default classifier, where a side has no rows: certain, or else even."""
        left, right = (bool(side & self.present) for side in split)
        if left and right:
            return None
        return np.inf if left else -np.inf if right else 0.0
