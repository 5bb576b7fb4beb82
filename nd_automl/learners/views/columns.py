"""The plain part of a table as numbers: gaps are filled, and small categories are one-hot."""

import itertools
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.columns import kinds, values
from nd_automl.columns.values import DAY, DAY_ZERO
from nd_automl.learners.training import Problem, Rows, take
from nd_automl.learners.views import units
from nd_automl.tags import stored

_LARGE = 20_000_000  # cells, above which single precision saves more than it costs
_SIZED_ROWS = 2000
_LARGEST = float(np.finfo(float).max)


@stored("columns")
@dataclass
class Columns:
    """Numbers, dates and vectors first, then a flag for each with gaps, then the categories."""

    numeric: list[int]
    means: np.ndarray  # of the numbers, the dates and the vectors' entries
    gappy: list[int]  # positions in `means`
    levels: list[tuple[int, list[str]]]
    dtype: str
    stays_sparse: bool
    dates: tuple[int, ...] = ()
    vectors: tuple[tuple[int, int], ...] = ()  # each one's position and width
    factors: np.ndarray | None = None  # for the numbers, where some are of extreme size
    limit: float = _LARGEST  # on their size after that

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        X, own = values.as_table(problem.X), problem.kinds
        n, d = X.shape
        dates = tuple(kinds.positions(own, kinds.DATE))
        # Dates lose their low digits in single precision.
        dtype = "float32" if n * d > _LARGE and not (sparse.issparse(X) or dates) else "float64"
        if sparse.issparse(X) and (d > 1000 or n * d > _LARGE):
            factors = units.factors(units.sizes_of_sparse(sparse.csr_matrix(X)))
            return cls([], np.zeros(0), [], [], dtype, True, factors=factors, limit=units.LIMIT)
        numeric = list(range(d)) if own is None else kinds.positions(own, kinds.NUMBER)
        levels = [
            (j, found.index.tolist())
            for j in kinds.positions(own, kinds.CATEGORY)
            if len(found := values.level_counts(values.column_at(X, j))) <= kinds.FEW_LEVELS
        ]
        levels += [(j, [values.GAP]) for j in kinds.positions(own, kinds.PRESENCE)]
        vectors = tuple(
            (j, len(known.iloc[0]))
            for j in kinds.positions(own, kinds.VECTOR)
            if len(known := values.column_at(X, j).dropna())
        )
        fitted = cls(numeric, np.zeros(0), [], levels, dtype, False, dates, vectors)
        some = take(X, slice(None, None, 1 + n // _SIZED_ROWS))
        fitted.factors = units.factors(units.sizes_of(fitted._read(some, "float64")))
        fitted.limit = units.LIMIT
        numbers = fitted._numbers(X)
        gaps, w = np.isnan(numbers), problem.w.astype(dtype)
        fitted.gappy = np.flatnonzero(gaps.any(axis=0)).tolist()
        fitted.means = (w @ numbers / problem.w.sum()).astype(float)
        for j in fitted.gappy:
            known = ~gaps[:, j]
            fitted.means[j] = np.average(numbers[known, j], weights=w[known]) if known.any() else 0
        return fitted

    @property
    def n_numbers(self) -> int:
        """The outputs that come before the categories."""
        return len(self.means) + len(self.gappy)

    @cached_property
    def n_levels(self) -> int:
        return sum(len(levels) for _, levels in self.levels)

    def apply(self, rows: Rows) -> Any:
        X = values.as_table(rows.X)
        if self.stays_sparse:
            matrix = sparse.csr_matrix(X, dtype=float, copy=True)
            matrix.data[np.isnan(matrix.data)] = 0
            if self.factors is not None:
                with np.errstate(over="ignore"):
                    matrix.data *= self.factors[matrix.indices]
            matrix.data.clip(-self.limit, self.limit, out=matrix.data)
            return matrix
        numbers = self._numbers(X)
        gaps = np.isnan(numbers)
        if gaps.any():
            numbers = np.where(gaps, self.means.astype(self.dtype), numbers)
        blocks = [numbers, gaps[:, self.gappy]]
        if self.levels:
            blocks.append(self._one_hot(X))
        blocks = [block for block in blocks if block.shape[1]] or [np.zeros((len(numbers), 1))]
        joined = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        return np.ascontiguousarray(joined, dtype=self.dtype)

    @cached_property
    def places(self) -> list[dict[str, int]]:
        """For each category, where its levels lie among the one-hot columns."""
        count = itertools.count()
        numbered = ({level: next(count) for level in levels} for _, levels in self.levels)
        return [*map(values.with_spellings, numbered)]

    def _one_hot(self, X: Any) -> np.ndarray:
        pairs = zip(self.levels, self.places, strict=True)
        found = np.array([values.places_at(X, j, places) for (j, _), places in pairs])
        marks = np.zeros((X.shape[0], self.n_levels + 1), bool)
        marks[np.arange(len(marks)), found] = True
        return marks[:, :-1]  # the last took the unknown levels

    def _numbers(self, X: Any) -> np.ndarray:
        if self.factors is None:
            with np.errstate(over="ignore"):
                numbers = self._read(X, self.dtype)
            if float(np.fmax.reduce(abs(numbers), axis=None, initial=0)) <= self.limit:
                return numbers
        numbers = self._read(X, "float64")
        if np.isinf(numbers).any():
            sources = [*self.numeric, *self.dates, *(j for j, n in self.vectors for _ in range(n))]
            j = sources[np.isinf(numbers).any(axis=0).argmax()]
            name = X.columns[j] if isinstance(X, pd.DataFrame) else j
            raise ValueError(f"Column {name!r} holds infinity. Use NaN for a missing value.")
        with np.errstate(over="ignore"):
            numbers = numbers if self.factors is None else numbers * self.factors
            return numbers.clip(-self.limit, self.limit).astype(self.dtype, copy=False)

    def _read(self, X: Any, dtype: str) -> np.ndarray:
        blocks = [
            values.as_numbers(X, self.numeric, dtype),
            *((values.seconds_at(X, j)[:, None] - DAY_ZERO) / DAY for j in self.dates),
            *(values.as_vectors(values.column_at(X, j), width) for j, width in self.vectors),
        ]
        return blocks[0] if len(blocks) == 1 else np.hstack(blocks, dtype=dtype)
