"""One column's values as numbers, days, levels or strings, whatever its dtype."""

from collections.abc import Sequence
from datetime import timezone
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

GAP = "(missing)"
DATES = {"datetime64", "datetime", "date"}  # as pandas' infer_dtype names them
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
_EPOCH = pd.Timestamp("2000-01-01", tz="UTC")


def as_table(X: Any) -> Any:
    """A frame, a sparse matrix or an array of numbers."""
    if isinstance(X, pd.DataFrame) or sparse.issparse(X):
        return X
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return X
    return pd.DataFrame(X)


def column_at(X: Any, position: int) -> pd.Series:
    table = as_table(X)
    if isinstance(table, pd.DataFrame):
        return table.iloc[:, position]
    return pd.Series(table[:, position], name=position)


def is_numeric(column: pd.Series) -> bool:
    """Whether `as_number` reads it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return column.dtype.kind in "biufmM" or pd.api.types.infer_dtype(column) in _NUMBERS | DATES


def as_number(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif column.dtype.kind not in "biuf" and pd.api.types.infer_dtype(column) in DATES:
        return as_days(column)
    try:
        return column.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"Column {column.name!r} held numbers in training: {error}") from None


def as_numbers(X: Any, positions: Sequence[int], dtype: str) -> np.ndarray:
    """Some columns of a table as one array, with NaN for gaps."""
    whole = len(positions) == X.shape[1]
    if not isinstance(X, pd.DataFrame):
        X = X if whole else X[:, positions]
        return np.asarray(X.toarray() if sparse.issparse(X) else X, dtype)
    X = X if whole else X.iloc[:, positions]
    plain = np.array([isinstance(t, np.dtype) and t.kind in "biuf" for t in X.dtypes], dtype=bool)
    if plain.all():  # a wide table must not be read column by column
        return X.to_numpy(dtype)
    values = np.empty(X.shape, dtype)
    values[:, plain] = X.iloc[:, plain].to_numpy(dtype)
    for j in np.flatnonzero(~plain):
        values[:, j] = as_number(X.iloc[:, j])
    return values


def as_times(column: pd.Series) -> pd.Series:
    """Dates, periods or ISO strings, in UTC."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object)
    if pd.api.types.infer_dtype(column) == "period":
        column = pd.Series(pd.PeriodIndex(column).to_timestamp(), column.index, name=column.name)
    times = pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")
    unread = column[column.notna() & (times.isna() | (column.dtype.kind in "biuf"))]
    if strays := [value for value in unread if str(value).strip()]:
        raise ValueError(
            f"Column {column.name!r} holds dates, but {strays[0]!r} is no date or ISO string. "
            "Correct it, or convert the column with pandas.to_datetime."
        )
    return times


def zone_of(column: pd.Series) -> str | None:
    """The name of a date column's time zone, if it has one that pandas knows by name."""
    zone = getattr(column.dtype, "tz", None)
    return (
        str(zone)
        if hasattr(zone, "key") or hasattr(zone, "zone") or isinstance(zone, timezone)
        else None
    )


def in_zone(column: pd.Series, zone: str) -> pd.Series:
    """The dates in a time zone. Those that name none are taken to be in it already."""
    if getattr(column.dtype, "tz", None) is not None:
        return column
    times = as_times(column)
    local = times.dt.tz_localize(None).dt.tz_localize(
        zone, ambiguous=np.zeros(len(times), dtype=bool), nonexistent="shift_forward"
    )
    has_offset = column.astype(str).str.contains(r":\d\d\S*? ?(?:Z|[-+]\d\d(?::?\d\d)?)$", na=False)
    return local.mask(has_offset, times.dt.tz_convert(zone))


def as_days(column: pd.Series) -> np.ndarray:
    since = as_times(column) - _EPOCH
    return (since.dt.total_seconds() / 86400).to_numpy(dtype=float, na_value=np.nan)


def as_vectors(column: pd.Series, width: int) -> np.ndarray:
    """A column whose cells are embeddings, with a row of NaN for a gap."""
    values, known = np.full((len(column), width), np.nan), column.notna().to_numpy()
    if any(np.shape(cell) != (width,) for cell in column[known]):
        raise ValueError(f"Every cell of column {column.name!r} must hold {width} numbers.")
    values[known] = np.reshape(column[known].tolist(), (-1, width))
    return values


def factorize(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Codes, and the text of each. A gap has code -1, which picks the last name."""
    try:
        codes, values = pd.factorize(column)
    except TypeError as error:
        rule = "each argument must be a string, a number or a date"
        raise TypeError(f"In column {column.name!r}, {rule}: {error}") from None
    # One gap turns a column of integers into floats, and 1.0 is still the category 1.
    whole = (int(v) if isinstance(v, float) and v.is_integer() else v for v in values.tolist())
    return codes, [*map(str, whole), GAP]


def level_counts(column: pd.Series) -> pd.Series:
    """The rows of each level that has any, by its text. A gap is a level."""
    codes, names = factorize(column)
    counts = pd.Series(np.bincount(codes % len(names), minlength=len(names)), pd.Index(names, "O"))
    return counts[counts > 0].groupby(level=0).sum()


def mean_length(column: pd.Series) -> float:
    """In characters, from a few hundred rows."""
    return float(np.mean([len(str(cell)) for cell in column.iloc[:: 1 + len(column) // 500]]))
