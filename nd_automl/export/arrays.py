"""What NumPy and SciPy have, and ONNX lacks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.export.graph import Tensor


def ranges(firsts: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
    """These ranges end to end, and for each entry the number of its range."""
    g = firsts.graph
    ends, total = g.CumSum(counts, 0), counts.sum(0, keepdims=False)
    places = g.Range(0, total, 1)
    marks = g.Expand(0, (total + 1).reshape(1))
    marks = g.ScatterElements(marks, ends, ends * 0 + 1, reduction="add")
    owners = g.CumSum(marks, 0).take(places, 0)
    return places + (firsts + counts - ends).take(owners, 0), owners


def product(X: Tensor, matrix: Any) -> Tensor:
    """X times a dense or sparse matrix. A sparse one stays so, in the file and in memory."""
    g = X.graph
    if not sparse.issparse(matrix):
        return X @ g.constant(matrix).astype(float)
    matrix = sparse.csr_matrix(matrix)
    starts = matrix.indptr.astype(np.int64)

    def of_row(row: Tensor) -> Tensor:
        filled = g.NonZero(g.Abs(row) > 0, dtype=np.int64).reshape(-1)
        entries, owners = ranges(g.Gather(starts, filled), g.Gather(np.diff(starts), filled))
        terms = g.Gather(matrix.data, entries).astype(float) * row.take(filled, 0).take(owners, 0)
        columns = g.Gather(matrix.indices, entries)
        return g.ScatterElements(np.zeros(matrix.shape[1]), columns, terms, reduction="add")

    return g.by_row(of_row, X)


def scattered(entries: Tensor, columns: Tensor, width: int) -> Tensor:
    """Rows of `width` zeros, with each row's entries added at its columns."""
    g = entries.graph
    shape = g.Concat(g.Shape(entries, end=1, dtype=np.int64), [width], axis=0)
    return g.ScatterElements(g.Expand(0.0, shape), columns, entries, axis=1, reduction="add")


class Tables:
    """A sorted array for each column of a matrix, in which its values are looked up."""

    def __init__(self, X: Tensor, arrays: Sequence[np.ndarray]) -> None:
        self.X, self.sizes = X, np.array([len(own) for own in arrays])
        self.firsts = np.cumsum(self.sizes) - self.sizes
        self.values = X.graph.constant(np.concatenate(arrays).astype(X.dtype))

    def last_at_most(self) -> Tensor:
        """By bisection: the last entry that is not above each value, or else the first."""
        places: Any = self.X.astype(bool).astype(np.int64) * 0 + self.firsts
        for power in reversed(range(int(self.sizes.max() - 1).bit_length())):
            further = (places + 2**power).at_most(self.firsts + self.sizes - 1)
            places = (self.values.take(further, 0) <= self.X).where(further, places)
        return places

    def find(self) -> tuple[Tensor, Tensor]:
        """Each value's place in its array, and whether it is there."""
        places = self.last_at_most()
        return places - self.firsts, self.values.take(places, 0).equals(self.X)


def interp(X: Tensor, xs: Sequence[np.ndarray], ys: Sequence[np.ndarray]) -> Tensor:
    """NumPy's, with knots for each column."""
    g, tables = X.graph, Tables(X, xs)
    slopes = [np.append(np.diff(y) / np.diff(x), 0) for x, y in zip(xs, ys, strict=True)]
    places = tables.last_at_most()
    beyond = (X - tables.values.take(places, 0)).at_least(0)
    slope, start = (g.Gather(np.concatenate(own).astype(float), places) for own in (slopes, ys))
    return slope * beyond + start


def log_softmax(logits: Tensor) -> Tensor:
    g = logits.graph
    shifted = logits - g.ReduceMax(logits, [1])
    return shifted - g.Log(g.Exp(shifted).sum())
