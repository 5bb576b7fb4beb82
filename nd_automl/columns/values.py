"""One column's values as numbers, days, levels or strings, whatever its dtype."""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timezone
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

GAP = "(missing)"
DATES = {"datetime64", "datetime", "date"}  # as pandas' infer_dtype names them
_NUMBERS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
DAY, DAY_ZERO = 86_400, 946_684_800  # in seconds; days count from 2000
_ZERO = pd.Timestamp(DAY_ZERO, unit="s", tz="UTC")
_USUAL_DATE = re.compile(r"(19|20)\d\d-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[-+]\d\d:\d\d)?)?")
_PLAIN_CELLS = {str, int, float, bool, type(None)}
_FEW_ROWS = 16  # so few are read cell by cell, as one call to pandas takes longer than they do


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


def _array_at(X: Any, position: int) -> Any:
    table = as_table(X)
    if isinstance(table, pd.DataFrame):
        return table._get_column_array(position)  # every public way takes 20 times as long
    return table[:, position]


def _few_cells(X: Any, position: int) -> list[Any] | None:
    """A short column as Python's own values."""
    if (count := len(array := _array_at(X, position))) > _FEW_ROWS:
        return None
    if isinstance(array, np.ndarray):
        return array.tolist()
    cells = map(array.__getitem__, range(count))
    return [cell.item() if isinstance(cell, np.number) else cell for cell in cells]


def is_numeric(column: pd.Series) -> bool:
    """Whether `as_number` reads it."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    return column.dtype.kind in "biufmM" or pd.api.types.infer_dtype(column) in _NUMBERS | DATES


def as_number(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m" or pd.api.types.infer_dtype(column) == "timedelta":
        column = pd.to_timedelta(column).dt.total_seconds()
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
    if whole and all(map(_is_plain, set(X.dtypes.tolist()))):
        return X.to_numpy(dtype)  # a wide table need not be read column by column
    values = np.empty((len(positions), len(X)), dtype)
    for own, j in zip(values, positions, strict=True):
        array = _array_at(X, j)
        own[:] = array if _is_plain(array.dtype) else as_number(X.iloc[:, j])
    return values.T


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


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


def seconds_at(X: Any, position: int) -> np.ndarray:
    """A column of dates in seconds since 1970, UTC, with NaN for a gap."""
    if not isinstance(times := _array_at(X, position), pd.arrays.DatetimeArray):
        cells = _few_cells(X, position)
        if cells and all(isinstance(cell, str) and _USUAL_DATE.fullmatch(cell) for cell in cells):
            with contextlib.suppress(ValueError):  # no such day, which pandas says better
                read = map(datetime.fromisoformat, cells)
                return np.array([t.replace(tzinfo=t.tzinfo or UTC).timestamp() for t in read])
        times = as_times(column_at(X, position)).astype("M8[us, UTC]").array
    return (np.asarray(times, "M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s")


def as_days(column: pd.Series) -> np.ndarray:
    return ((as_times(column) - _ZERO).dt.total_seconds() / DAY).to_numpy(float, na_value=np.nan)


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
    return codes, [*map(_level, values.tolist()), GAP]


def _level(cell: Any) -> str:
    """One gap turns a column of integers into floats, and 1.0 is still the category 1."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def levels_at(X: Any, position: int) -> tuple[np.ndarray, list[str]]:
    """As `factorize`, but a text may have several codes."""
    if (names := _few_levels(X, position)) is None:
        return factorize(column_at(X, position))
    return np.arange(len(names)), names


def places_at(X: Any, position: int, places: dict[str, int]) -> Any:
    """The place of each row's level, or -1."""
    if (names := _few_levels(X, position)) is not None:
        return [places.get(name, -1) for name in names]
    array = _array_at(X, position)
    if isinstance(array, pd.Categorical) and len(array.categories) <= len(array):
        codes, names = array.codes, [*map(_level, array.categories.tolist()), GAP]
    else:
        codes, names = factorize(column_at(X, position))
    return np.array([places.get(name, -1) for name in names])[codes]


def _few_levels(X: Any, position: int) -> list[str] | None:
    cells = _few_cells(X, position)
    if cells is None or not set(map(type, cells)) <= _PLAIN_CELLS:
        return None
    return [GAP if cell is None or cell != cell else _level(cell) for cell in cells]


def with_spellings(places: dict[str, int]) -> dict[str, int]:
    """Levels also as other readers of one file spell them: `true` as `True`, and `007` as `7`."""
    others: dict[str, list[int]] = {}
    for level, place in places.items():
        if level.lower() in ("true", "false"):
            spellings = [level.lower(), level.title(), level.upper()]
        else:
            spellings = [level.lstrip("0") or "0"] if level.isdigit() else []
        for spelling in spellings:
            others.setdefault(spelling, []).append(place)
    return {spelling: own[0] for spelling, own in others.items() if len(own) == 1} | places


def could_number_rows(column: pd.Series) -> bool:
    """Whether it holds whole numbers, each once."""
    if not is_numeric(column) or not column.is_unique:
        return False
    numbers = as_number(column)
    return bool((numbers == numbers.round()).all())


def level_counts(column: pd.Series) -> pd.Series:
    """The rows of each level that has any, by its text. A gap is a level."""
    codes, names = factorize(column)
    counts = pd.Series(np.bincount(codes % len(names), minlength=len(names)), pd.Index(names, "O"))
    return counts[counts > 0].groupby(level=0).sum()


def mean_length(column: pd.Series) -> float:
    """In characters, from a few hundred rows."""
    return float(np.mean([len(str(cell)) for cell in column.iloc[:: 1 + len(column) // 500]]))
