"""An integer for each row, which equal rows share, and the same for each quarter of a row."""

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.columns import kinds, values
from nd_automl.learners.training import Problem, batches, subsample, take

QUARTERS = 4
_CELLS = 1_000_000  # hashed at a time
_SAMPLE = 500  # rows that show how much a column varies
_SPARSEST = 10  # numbers for each row, in a column of row numbers that is out of order
_LONG_TEXT = 30  # characters, which two people seldom write alike


class RowKeys:
    def __init__(self, problem: Problem) -> None:
        """`problem.X` may have more rows after the labelled ones. They are keyed the same way."""
        X, own = values.as_table(problem.X), problem.kinds
        self.X = sparse.csr_matrix(X) if sparse.issparse(X) else X
        self.salts = np.random.default_rng(0).integers(2**63, size=X.shape[1], dtype="u8") * 2 + 1
        self.n_own, self.sample = len(problem.y), subsample(problem.y, _SAMPLE, 0)
        self.texts = kinds.positions(own, kinds.TEXT)
        self.numbers = np.array(
            range(X.shape[1]) if own is None else kinds.positions(own, kinds.NUMBER), int
        )
        if not sparse.issparse(X):
            self.numbers = self.numbers[~self._count_rows(self.numbers)]
        self.others = {
            j: codes
            for j in kinds.positions(own, kinds.DATE, kinds.CATEGORY, kinds.TEXT, kinds.VECTOR)
            if (codes := self._codes(j, own[j] if own else "")) is not None
        }

    def whole(self) -> np.ndarray:
        return self._of(np.arange(self.X.shape[1]))

    def quarters(self) -> np.ndarray:
        """Of shape (quarters, rows). Each is a run of columns with a quarter of the entropy."""
        entropy = self._entropies()
        middles = (entropy.cumsum() - entropy / 2) / max(entropy.sum(), 1e-9)
        quarter = np.minimum(middles * QUARTERS, QUARTERS - 1).astype(int)
        return np.array([self._of(np.flatnonzero(quarter == i)) for i in range(QUARTERS)])

    def has_own_text(self, rows: np.ndarray) -> np.ndarray:
        """Whether each of these rows has a long text that none of the others has."""
        found = np.zeros(len(rows), bool)
        for j in self.texts:
            is_long = values.column_at(self.X, j).iloc[rows].map(str).map(len) >= _LONG_TEXT
            found |= is_long.to_numpy() & ~is_shared(self.others[j][rows])
        return found

    def _of(self, columns: np.ndarray) -> np.ndarray:
        X, numbers = self.X, np.intersect1d(columns, self.numbers)
        if sparse.issparse(X):
            salts = np.where(np.isin(np.arange(X.shape[1]), numbers), self.salts, 0)
            sums = np.cumsum(_mixed(X.data.astype(float)) * salts[X.indices], dtype="u8")
            return np.diff(np.append(np.uint64(0), sums)[X.indptr])
        keys = np.concatenate([
            _mixed(values.as_numbers(some, numbers.tolist(), "float64")) @ self.salts[numbers]
            for some in batches(X, 1 + _CELLS // X.shape[1])
        ])  # fmt: skip
        for j in np.intersect1d(columns, [*self.others]).astype(int):
            keys += _mixed(self.others[j].astype(float)) * self.salts[j]
        return keys

    def _codes(self, j: int, kind: str) -> np.ndarray | None:
        """None for a time stamp that every row has of its own."""
        column = values.column_at(self.X, j)
        if kind == kinds.VECTOR:
            column = column.map(lambda cell: np.asarray(cell, float).tobytes(), na_action="ignore")
        is_stamp = kind == kinds.DATE and column.iloc[: self.n_own].is_unique
        return None if is_stamp else pd.factorize(column)[0]

    def _count_rows(self, columns: np.ndarray) -> np.ndarray:
        """Whether each column is a row number, which a copy has of its own."""
        some = np.sort(self._sampled(columns), axis=0)
        found = (some == some.round()).all(axis=0) & (some[1:] != some[:-1]).all(axis=0)
        for i in np.flatnonzero(found):
            column = values.column_at(self.X, columns[i]).iloc[: self.n_own]
            is_dense = np.ptp(values.as_number(column)) < _SPARSEST * self.n_own
            is_ordered = column.is_monotonic_increasing or column.is_monotonic_decreasing
            found[i] = (is_dense or is_ordered) and values.could_number_rows(column)
        return found & (found.sum() < self.X.shape[1])

    def _sampled(self, columns: np.ndarray) -> np.ndarray:
        return values.as_numbers(take(self.X, self.sample), columns.tolist(), "float64")

    def _entropies(self) -> np.ndarray:
        """Of each column, in a sample."""
        if sparse.issparse(self.X):
            return np.log1p(self.X[self.sample].getnnz(axis=0))
        found, some = np.zeros(self.X.shape[1]), _mixed(self._sampled(self.numbers))
        found[self.numbers] = _entropies(some)
        for j, codes in self.others.items():
            found[j] = _entropies(codes[self.sample, None])[0]
        return found


def is_shared(keys: np.ndarray) -> np.ndarray:
    return pd.Series(keys).duplicated(keep=False).to_numpy()


def _entropies(X: np.ndarray) -> np.ndarray:
    """Rényi's, of order 2: minus the log of the chance that two rows agree in a column."""
    X, place = np.sort(X, axis=0), np.arange(len(X))[:, None]
    starts = np.maximum.accumulate(place * (np.roll(X, 1, axis=0) != X), axis=0)
    return -np.log((2 * (place - starts).sum(axis=0) + len(X)) / len(X) ** 2)


def _mixed(numbers: np.ndarray) -> np.ndarray:
    """Their bits, stirred. Zero stays zero, as a sparse matrix may store it or not."""
    bits = np.where(np.isnan(numbers), np.nan, numbers + 0.0).view("u8")
    bits = (bits ^ (bits >> 32)) * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> 29)
