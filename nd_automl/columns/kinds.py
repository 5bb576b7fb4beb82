"""The kind of each column, guessed once from its values so that every fold agrees."""

import numbers
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from nd_automl.columns import values
from nd_automl.columns.words import UNSPACED

NUMBER, DATE, CATEGORY, TEXT, VECTOR = "number", "date", "category", "text", "vector"
IDENTIFIER, EMPTY = "identifier", "empty"
PRESENCE = "presence"  # an identifier that many rows lack, of which only that is used
GROUP = "group"  # an identifier whose rows stay together in every split
LEFT_OUT = (IDENTIFIER, GROUP, EMPTY)
KINDS = (NUMBER, DATE, CATEGORY, TEXT, VECTOR, PRESENCE, *LEFT_OUT)

ISO_DATE = r"\d{4}[-/]\d\d[-/]\d\d(?:[T ]\d\d:\d\d.*)?"
FEW_LEVELS = 100  # a category with more is a code, and too wide for one-hot columns
_NEARLY_ALL = 0.9
_FEWEST = 10  # fewer distinct values prove nothing
_LOOKED_AT = 1000  # distinct values
_WORD_BREAK = re.compile(rf"\S\s+\S|[{UNSPACED}].")
_WITH_DIGIT = re.compile(r"[A-Za-z]*[0-9][A-Za-z0-9]*")
_PREFIX_LETTERS = 6
MAX_CLASSES = 5000  # in a column of labels


def of_table(X: Any, given: Mapping[Any, str] | None = None) -> tuple[str, ...] | None:
    """Each column's kind, or None for a matrix of numbers. `given` overrides the guess."""
    if given is not None and not isinstance(given, Mapping):
        raise ValueError(f"column_kinds must map columns to kinds, got {given!r}.")
    table, given = values.as_table(X), dict(given or {})
    if not isinstance(table, pd.DataFrame):
        if not given:
            return None
        if not isinstance(table, np.ndarray):
            raise ValueError("column_kinds is for frames and arrays, and X is a sparse matrix.")
        table = pd.DataFrame(table)
    if unknown := [name for name in given if name not in table.columns]:
        raise ValueError(f"column_kinds names columns that X lacks: {unknown}.")
    if wrong := [kind for kind in given.values() if kind not in KINDS]:
        raise ValueError(f"A column's kind must be one of {KINDS}, got {wrong[0]!r}.")
    filled = table.notna().any().tolist()
    return tuple(
        given.get(name)
        or (EMPTY if not filled[j] else NUMBER if t.kind in "biufm" else guess(table.iloc[:, j]))
        for j, (name, t) in enumerate(table.dtypes.items())
    )


def guess(column: pd.Series) -> str:
    """The kind of a column that has values."""
    known, held = column.dropna(), pd.api.types.infer_dtype(column)
    if held in values.DATES or held == "period":
        return DATE
    if values.is_numeric(column) or held == "timedelta":
        return NUMBER
    if _is_vector(known.iloc[0]):
        return VECTOR
    try:
        distinct = pd.Series([*filter(str.strip, map(str, known.unique()))], dtype=object)
    except TypeError:  # cells that only a user's own estimator can read
        return CATEGORY
    if distinct.empty:
        return EMPTY if len(known) == len(column) else CATEGORY
    some = distinct.sample(min(len(distinct), _LOOKED_AT), random_state=0)
    is_few = len(distinct) < _FEWEST or len(distinct) <= min(FEW_LEVELS, len(known) / 2)
    if is_few and held == "categorical":
        return CATEGORY
    if some.str.fullmatch(ISO_DATE).all() and _are_dates(distinct):
        return DATE
    if is_few:
        return CATEGORY
    if len(distinct) >= _NEARLY_ALL * len(known):
        if not _differ_only_in_numbers(some):
            return TEXT
        return IDENTIFIER if len(known) >= _NEARLY_ALL * len(column) else PRESENCE
    return TEXT if some.str.contains(_WORD_BREAK).mean() > 1 / 3 else CATEGORY


def _is_vector(cell: Any) -> bool:
    """A tuple of whole numbers is more often a category."""
    entry = float | np.floating if isinstance(cell, tuple) else numbers.Real
    is_sequence = isinstance(cell, list | tuple) or (
        isinstance(cell, np.ndarray) and cell.ndim == 1
    )
    return is_sequence and len(cell) > 0 and all(isinstance(value, entry) for value in cell)


def _are_dates(strings: pd.Series) -> bool:
    return bool(pd.to_datetime(strings, format="ISO8601", errors="coerce", utc=True).notna().all())


def _differ_only_in_numbers(strings: pd.Series) -> bool:
    """As serial numbers and hashes do. A few prefixes may go before them, but not a few phrases."""
    forms = Counter(_WITH_DIGIT.sub("0", string) for string in strings)
    commonest = forms.most_common(1)[0][0]
    is_short = sum(map(str.isalpha, commonest)) <= _PREFIX_LETTERS
    allowed = _FEWEST if is_short and not _WORD_BREAK.search(commonest) else 1
    return sum(n for form, n in forms.most_common(allowed) if "0" in form) > 0.75 * len(strings)


def positions(kinds: tuple[str, ...] | None, *wanted: str) -> list[int]:
    return [j for j, kind in enumerate(kinds or ()) if kind in wanted]
