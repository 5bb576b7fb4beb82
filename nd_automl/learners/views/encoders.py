"""The parts that views are made of, for dates, codes, texts and binned numbers.

A `source` is the key of another part, whose output this one reads.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from nd_automl.columns import values
from nd_automl.columns.words import Lexicon, Words
from nd_automl.learners.folds import make_folds
from nd_automl.learners.training import Problem, Rows, subsample

_SVD_ROWS, _SVD_COLUMNS = 8000, 10_000
_KNOTS = 7
_SMOOTHING = 2.0  # rows' worth of the overall mean in each level's profile


@dataclass
class Joined:
    """Dense parts side by side."""

    sources: list[str]

    def apply(self, rows: Rows) -> np.ndarray:
        return np.hstack([rows[source] for source in self.sources])


@dataclass
class Stacked:
    """Parts side by side in a sparse matrix, each times its weight."""

    sources: list[tuple[str, float]]

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        blocks = [sparse.csr_matrix(rows[s], dtype=np.float32) * w for s, w in self.sources]
        return sparse.hstack(blocks, format="csr", dtype=np.float32)


@dataclass
class Calendar:
    """Where each date lies in its year, month, week and day, from 0 to 1."""

    dates: list[int]
    kept: np.ndarray  # the phases that varied in training

    @classmethod
    def fit(cls, X: Any, dates: list[int]) -> Self:
        return cls(dates, np.flatnonzero(np.ptp(cls._phases(X, dates), axis=0)))

    def apply(self, rows: Rows) -> np.ndarray:
        return self._phases(rows.X, self.dates)[:, self.kept]

    @staticmethod
    def _phases(X: Any, dates: list[int]) -> np.ndarray:
        phases = []
        for j in dates:
            time = values.as_times(values.column_at(X, j)).dt
            day = (time.day - 1) / 31
            hour = (time.hour + time.minute / 60) / 24
            phases += [(time.month - 1 + day) / 12, day, time.day_of_week / 7, hour]
        return np.nan_to_num(np.array([p.to_numpy(float, na_value=np.nan) for p in phases]).T)


@dataclass
class Waves:
    """Phases on a circle, so that December lies beside January."""

    source: str

    def apply(self, rows: Rows) -> np.ndarray:
        angles = 2 * np.pi * rows[self.source]
        return np.hstack([np.sin(angles), np.cos(angles)])


@dataclass
class Codes:
    """Each level's place in alphabetical order, in which related codes are near; or else -1."""

    levels: list[tuple[int, Lexicon]]

    def apply(self, rows: Rows) -> np.ndarray:
        found = np.empty((len(rows), len(self.levels)), np.int32)
        for i, (j, levels) in enumerate(self.levels):
            codes, names = values.factorize(values.column_at(rows.X, j))
            found[:, i] = levels.find(names)[codes]
        return found


@dataclass
class Profiles:
    """A target encoding of codes, in the few directions along which their classes differ most.

    scikit-learn's has a column for each class, and knows neither weights nor groups.
    """

    source: str
    tables: list[tuple[int, np.ndarray]]  # a row for each level, and zeros for an unknown one

    @classmethod
    def fit_encode(
        cls, source: str, problem: Problem, sizes: dict[int, int], width: int
    ) -> tuple[Self, np.ndarray]:
        """`problem.X` holds the codes. Each training row is encoded from the other folds."""
        tables, encoded = [], []
        folds = make_folds(problem.y, problem.groups, 5, problem.seed)
        for i, size in sizes.items():
            codes = problem.X[:, i] % (size + 1)
            targets = cls._directions(problem, codes, size + 1, width)[problem.y]
            own = np.zeros_like(targets)
            for train, test in folds:
                own[test] = cls._means(codes, targets, problem.w, train, size)[codes[test]]
            tables.append((i, cls._means(codes, targets, problem.w, np.arange(len(codes)), size)))
            encoded.append(own)
        return cls(source, tables), np.hstack(encoded)

    def apply(self, rows: Rows) -> np.ndarray:
        return np.hstack([table[rows[self.source][:, i]] for i, table in self.tables])

    @staticmethod
    def _directions(problem: Problem, codes: np.ndarray, size: int, width: int) -> np.ndarray:
        """A point for each class."""
        if problem.n_classes <= width:
            return np.eye(problem.n_classes, dtype=np.float32)
        counts = sparse.csr_matrix((problem.w, (problem.y, codes)), (problem.n_classes, size))
        points = randomized_svd(counts.sqrt(), width, n_iter=2, random_state=0)[0]
        return (points * problem.n_classes**0.5).astype(np.float32)

    @staticmethod
    def _means(
        codes: np.ndarray, targets: np.ndarray, w: np.ndarray, rows: np.ndarray, size: int
    ) -> np.ndarray:
        weights = w[rows] / w.mean()
        members = sparse.csr_matrix((weights, (codes[rows], rows)), (size + 1, len(codes)))
        centred = targets - np.average(targets[rows], axis=0, weights=weights)
        means = (
            members @ centred / (np.bincount(codes[rows], weights, size + 1) + _SMOOTHING)[:, None]
        )
        means[size] = 0
        return means.astype(np.float32)


@dataclass
class Text:
    position: int
    encoder: Words

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        return self.encoder.encode(values.column_at(rows.X, self.position))


@dataclass
class Topics:
    """The main directions of a text's TF-IDF: latent semantic analysis."""

    source: str
    columns: np.ndarray
    directions: np.ndarray

    @classmethod
    def fit(cls, source: str, problem: Problem, width: int) -> Self:
        X = problem.X[subsample(problem.y, _SVD_ROWS, 0)]
        columns = np.sort(np.argsort(-X.getnnz(axis=0), kind="stable")[:_SVD_COLUMNS])
        directions = randomized_svd(X[:, columns], width, n_iter=2, random_state=0)[2]
        return cls(source, columns, np.ascontiguousarray(directions.T))

    def apply(self, rows: Rows) -> np.ndarray:
        return rows[self.source][:, self.columns] @ self.directions


@dataclass
class Splines:
    """Linear B-splines: a number is shared between the two quantiles that it lies between."""

    source: str
    knots: list[tuple[int, np.ndarray]]
    weights: np.ndarray  # of each number

    @classmethod
    def fit(cls, source: str, X: np.ndarray, weights: dict[int, float]) -> Self:
        return cls(
            source, [(j, cls._knots(X[:, j])) for j in weights], np.array([*weights.values()])
        )

    @staticmethod
    def _knots(column: np.ndarray) -> np.ndarray:
        """A value that many rows share, such as a zero, is cut off from the values beside it."""
        distinct, counts = np.unique(column, return_counts=True)
        common = np.flatnonzero(counts > len(column) / _KNOTS)
        beside = distinct[np.clip([common - 1, common + 1], 0, len(distinct) - 1)]
        return np.union1d(np.quantile(column, np.linspace(0, 1, _KNOTS)), beside)

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        X, start = rows[self.source], 0
        shares = np.empty((len(X), len(self.knots), 2), np.float32)
        places = np.empty(shares.shape, np.int32)
        for i, (j, knots) in enumerate(self.knots):
            above, below = np.modf(np.interp(X[:, j], knots, np.arange(len(knots))))
            shares[:, i], places[:, i] = np.c_[1 - above, above], start + np.c_[below, below + 1]
            start += len(knots) + 1
        shares *= self.weights[:, None]
        starts = np.arange(len(X) + 1) * 2 * len(self.knots)
        matrix = sparse.csr_matrix((shares.ravel(), places.ravel(), starts), (len(X), start))
        matrix.eliminate_zeros()
        return matrix


def cell_keys(X: np.ndarray) -> np.ndarray:
    """One integer for each row's combination of values."""
    keys = np.zeros(len(X), np.uint64)
    for column in X.T:
        bits = (column + 0.0).astype(float).view(np.uint64)  # adding zero turns -0 into 0
        keys = (keys ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


@dataclass
class Indicators:
    """One-hot columns for the values of a column, or for the combinations of several."""

    source: str
    cells: list[tuple[list[int], np.ndarray, float]]  # columns, their `cell_keys`, and a weight

    @classmethod
    def fit(
        cls, source: str, X: np.ndarray, weights: dict[tuple[int, ...], float], least: int
    ) -> Self:
        """A value gets a column if at least `least` rows have it."""
        cells = []
        for columns, weight in weights.items():
            keys, counts = np.unique(cell_keys(X[:, columns]), return_counts=True)
            cells.append(([*columns], keys[counts >= least], weight))
        return cls(source, cells)

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        X, blocks = rows[self.source], []
        for columns, known, weight in self.cells:
            places = pd.Index(known).get_indexer(cell_keys(X[:, columns]))
            hits = np.flatnonzero(places >= 0)
            ones = np.full(len(hits), weight, np.float32)
            blocks.append(sparse.csr_matrix((ones, (hits, places[hits])), (len(X), len(known))))
        return sparse.hstack(blocks, format="csr")
