"""From the user's table to numbers: gaps are filled, and categories are one-hot."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.learners.training import Problem, Rows

MAX_LEVELS = 100
_LARGE = 20_000_000  # cells, above which single precision saves more than it costs
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_DATES = {"datetime64", "datetime", "date"}
_GAP = "(missing)"


@dataclass
class Columns:
    """Numbers first, then a flag for each number column with gaps, then the categories."""

    numeric: list[int]
    means: np.ndarray
    gappy: list[int]  # positions in `numeric`
    levels: list[tuple[int, list[str]]]
    dtype: str
    stays_sparse: bool

    @classmethod
    def fit(cls, problem: Problem) -> Self:
        X = _table(problem.X)
        n, d = X.shape
        dtype = "float32" if n * d > _LARGE and not sparse.issparse(X) else "float64"
        if sparse.issparse(X) and (d > 1000 or n * d > _LARGE):
            return cls([], np.zeros(0), [], [], dtype, stays_sparse=True)
        numeric, levels = list(range(d)), []
        if isinstance(X, pd.DataFrame):
            numeric = [j for j in range(d) if is_numeric(X.iloc[:, j])]
            levels = [(j, _levels(X.iloc[:, j])) for j in sorted(set(range(d)) - set(numeric))]
            # Dates and counters lose their low digits in single precision.
            dtype = "float64" if any(t.kind in "mM" for t in X.dtypes) else dtype
        values = _numbers(X, numeric, dtype)
        gaps = np.isnan(values)
        gappy = np.flatnonzero(gaps.any(axis=0))
        means = np.zeros(len(numeric))
        for j in range(len(numeric)) if n * d <= _LARGE else gappy:
            if (known := ~gaps[:, j]).any():
                means[j] = np.average(values[known, j], weights=problem.w[known])
        if n * d > _LARGE:
            means = np.where(gaps.any(axis=0), means, values.mean(axis=0, dtype=float))
        return cls(numeric, means, gappy.tolist(), levels, dtype, stays_sparse=False)

    def apply(self, rows: Rows) -> Any:
        X = _table(rows.X)
        if self.stays_sparse:
            matrix = sparse.csr_matrix(X, dtype=float, copy=True)
            matrix.data[np.isnan(matrix.data)] = 0
            return matrix
        values = _numbers(X, self.numeric, self.dtype)
        gaps = np.isnan(values)
        if gaps.any():
            values = np.where(gaps, self.means.astype(self.dtype), values)
        blocks = [values, gaps[:, self.gappy]]
        for j, levels in self.levels:
            codes, names = factorize(X.iloc[:, j] if hasattr(X, "iloc") else pd.Series(X[:, j]))
            place = {name: i for i, name in enumerate(levels)}
            found = np.array([place.get(name, -1) for name in names])[codes]
            blocks.append(found[:, None] == np.arange(len(levels)))
        blocks = [block for block in blocks if block.shape[1]] or [np.zeros((len(values), 1))]
        joined = blocks[0] if len(blocks) == 1 else np.hstack(blocks)
        return np.ascontiguousarray(joined, dtype=self.dtype)

    def names(self, columns: list[str]) -> list[str]:
        """A name for each output, given the names of the inputs."""
        if self.stays_sparse:
            return columns
        return (
            [columns[j] for j in self.numeric]
            + [f"{columns[self.numeric[j]]} = {_GAP}" for j in self.gappy]
            + [f"{columns[j]} = {level}" for j, levels in self.levels for level in levels]
        ) or ["(nothing)"]


def is_numeric(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return column.dtype.kind in "biufmM" or pd.api.types.infer_dtype(column) in _NUMBERS | _DATES


def _table(X: Any) -> Any:
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return X
    return pd.DataFrame(X)


def _numbers(X: Any, positions: list[int], dtype: str) -> np.ndarray:
    if isinstance(X, pd.DataFrame):
        values = np.empty((len(X), len(positions)), dtype)
        for i, j in enumerate(positions):
            values[:, i] = as_number(X.iloc[:, j])
    else:
        X = X.toarray() if sparse.issparse(X) else X
        values = np.asarray(X if len(positions) == X.shape[1] else X[:, positions], dtype)
    if np.isinf(values).any():
        j = positions[np.isinf(values).any(axis=0).argmax()]
        name = X.columns[j] if isinstance(X, pd.DataFrame) else j
        raise ValueError(f"Column {name!r} holds infinity. Use NaN for a missing value.")
    return values


def as_number(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind == "M" or pd.api.types.infer_dtype(column) in _DATES:
        since = pd.to_datetime(column, utc=True) - pd.Timestamp("2000-01-01", tz="UTC")
        column = since.dt.total_seconds() / 86400
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} held numbers in training: {error}") from None


def factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes, and the text of each. A gap has code -1, which picks the last name."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        rule = "each argument must be a string, a number or a date"
        raise TypeError(f"In column {column.name!r}, {rule}: {error}") from None
    # One gap turns a column of integers into floats, and 1.0 is still the category 1.
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist())
    return codes, [*map(str, whole), _GAP]


def _levels(column: pd.Series) -> list[str]:
    codes, names = factorize(column)
    counts: Counter[str] = Counter()
    for name, count in zip(
        names, np.bincount(codes % len(names), minlength=len(names)), strict=True
    ):
        counts[name] += count
    ranked = sorted(+counts, key=lambda name: (-counts[name], name))
    if len(ranked) > MAX_LEVELS:
        ranked = [name for name in ranked[:MAX_LEVELS] if counts[name] > 1]
    return sorted(ranked)
