"""The parts that views are made of, for dates, codes, texts and binned numbers.

A `source` is the key of another part, whose output this one reads.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from nd_automl.columns import values
from nd_automl.columns.words import Lexicon, Words
from nd_automl.learners.folds import make_folds
from nd_automl.learners.training import Problem, Rows, ranges, subsample
from nd_automl.tags import stored

_SVD_ROWS, _SVD_COLUMNS = 8000, 10_000
THURSDAY = 3  # the weekday of 1 January 1970
STEP = 2.0**-14
_KNOTS = 7
_SMOOTHING = 2.0  # rows' worth of the overall mean in each level's profile


@stored("joined")
@dataclass
class Joined:
    """Dense parts side by side."""

    sources: list[str]

    def apply(self, rows: Rows) -> np.ndarray:
        return np.hstack([rows[source] for source in self.sources])


@stored("stacked")
@dataclass
class Stacked:
    """Parts side by side in a sparse matrix, each times its weight."""

    sources: list[tuple[str, float]]

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        blocks = [rows[source] for source, _ in self.sources]
        blocks = [own if sparse.issparse(own) else sparse.csr_matrix(own) for own in blocks]
        starts: Any = np.sum([block.indptr for block in blocks], axis=0, dtype=np.int64)
        data, columns = np.empty(starts[-1], np.float32), np.empty(starts[-1], np.int32)
        free, width = starts[:-1].copy(), 0  # each row's next entry
        for block, (_, weight) in zip(blocks, self.sources, strict=True):
            counts = np.diff(block.indptr)
            places = ranges(free, counts)[0] if blocks[1:] else slice(None)
            data[places] = block.data.astype(np.float32, copy=False) * np.float32(weight)
            columns[places] = block.indices + width
            free, width = free + counts, width + block.shape[1]
        return sparse.csr_matrix((data, columns, starts), (len(rows), width))


@stored("calendar")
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
            is_gap = np.isnan(seconds := values.seconds_at(X, j))
            days, minutes = np.divmod(np.where(is_gap, 0, seconds) // 60, 24 * 60)
            months = (date := days.astype(int).astype("M8[D]")).astype("M8[M]")
            day, hour = (date - months).astype(int) / 31, (minutes // 60 + minutes % 60 / 60) / 24
            own = [(months.astype(int) % 12 + day) / 12, day, (days + THURSDAY) % 7 / 7, hour]
            phases.append(np.where(is_gap, 0, own))
        return np.vstack(phases).T


@stored("waves")
@dataclass
class Waves:
    """Phases on a circle, so that December lies beside January."""

    source: str

    def apply(self, rows: Rows) -> np.ndarray:
        angles = 2 * np.pi * rows[self.source]
        return _in_steps(np.hstack([np.sin(angles), np.cos(angles)]))


@stored("codes")
@dataclass
class Codes:
    """Each level's place in alphabetical order, in which related codes are near; or else -1."""

    levels: list[tuple[int, Lexicon]]

    @cached_property
    def places(self) -> dict[int, dict[str, int]]:
        return {j: values.with_spellings(levels.places) for j, levels in self.levels}

    def apply(self, rows: Rows) -> np.ndarray:
        found = [values.places_at(rows.X, j, places) for j, places in self.places.items()]
        return np.ascontiguousarray(np.array(found, np.int32).T)


@stored("profiles")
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
        folds = make_folds(problem, 5, problem.seed)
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


@stored("text")
@dataclass
class Text:
    position: int
    encoder: Words

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        return self.encoder.encode(*values.levels_at(rows.X, self.position))


@stored("topics")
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
        return _in_steps(rows[self.source][:, self.columns] @ self.directions)


@stored("splines")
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
        X, firsts = rows[self.source], np.cumsum([0] + [len(own) + 1 for _, own in self.knots])
        spots = [np.interp(X[:, j], knots, np.arange(len(knots))) for j, knots in self.knots]
        above, below = np.modf(np.transpose(spots))
        shares = np.stack([1 - above, above], axis=2, dtype=np.float32)
        shares *= self.weights[:, None]
        places = (below + firsts[:-1]).astype(np.int32)[..., None] + np.arange(2, dtype=np.int32)
        return _with_entries(shares.reshape(len(X), -1), places.reshape(len(X), -1), firsts[-1])


@stored("cells")
@dataclass
class Cells:
    """The combinations of some columns' values that get a one-hot column each."""

    columns: list[int]
    values: list[np.ndarray]  # each column's, sorted
    keys: np.ndarray  # sorted. A key's digits are the places of its values among those
    weight: float

    @classmethod
    def fit(cls, X: np.ndarray, columns: list[int], weight: float, least: int) -> Self:
        cells = cls(columns, [np.unique(X[:, j]) for j in columns], np.zeros(0), weight)
        keys, counts = np.unique(cells._keys(X)[0], return_counts=True)
        cells.keys = keys[counts >= least]
        return cells

    def find(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's place among the keys, and whether it has one."""
        keys, is_known = self._keys(X)
        places = self.keys.searchsorted(keys)
        return places, is_known & (self.keys.take(places, mode="clip") == keys)

    def _keys(self, X: np.ndarray) -> tuple[Any, Any]:
        keys: Any = 0
        is_known: Any = True
        for j, own in zip(self.columns, self.values, strict=True):
            places = own.searchsorted(X[:, j])
            keys, is_known = (
                keys * len(own) + places,
                is_known & (own.take(places, mode="clip") == X[:, j]),
            )
        return keys, is_known


@stored("indicators")
@dataclass
class Indicators:
    """One-hot columns for the values of a column, or for the combinations of several."""

    source: str
    cells: list[Cells]

    @classmethod
    def fit(
        cls, source: str, X: np.ndarray, weights: dict[tuple[int, ...], float], least: int
    ) -> Self:
        """A value gets a column if at least `least` rows have it."""
        cells = (Cells.fit(X, [*columns], weight, least) for columns, weight in weights.items())
        return cls(source, [own for own in cells if len(own.keys)])

    def apply(self, rows: Rows) -> sparse.csr_matrix:
        X, width = rows[self.source], 0
        weights = np.empty((len(X), len(self.cells)), np.float32)
        places = np.empty(weights.shape, np.int32)
        for i, cells in enumerate(self.cells):
            own, is_known = cells.find(X)
            weights[:, i], places[:, i] = cells.weight * is_known, width + own
            width += len(cells.keys)
        return _with_entries(weights, places, width)


def _in_steps(X: np.ndarray) -> np.ndarray:
    """Values that differ only by rounding become equal, or ranks would tell them apart."""
    return np.round(X / STEP) * STEP


def _with_entries(entries: np.ndarray, places: np.ndarray, width: int) -> sparse.csr_matrix:
    """From each row's entries and their columns. Zeros are left out."""
    kept = entries != 0
    starts = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    return sparse.csr_matrix((entries[kept], places[kept], starts), (len(entries), width))
