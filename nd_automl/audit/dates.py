"""The columns that tell when a row is from, whatever the learners take them for."""

import contextlib
import re

import numpy as np
import pandas as pd

from nd_automl.columns import kinds, values
from nd_automl.model import Dataset

_TIME_NAME = re.compile(r"(?i)time|date|day|stamp|epoch|created|(\b|_)(ts|at)$")
_SHORT_DATE = re.compile(r"(19|20)\d\d(\d{4}|-\d\d)|[A-Za-z]{3} (19|20)\d\d")
_UNIX_TIMES = 6e8, 2.5e9  # 1989 and 2049


def dated_columns(dataset: Dataset) -> list[pd.Series]:
    """The columns of dates, and those that are read as something else but hold dates."""
    found, own = [], dataset.problem.kinds or ()
    for j, (name, kind) in enumerate(zip(dataset.names, own, strict=False)):
        may_be = kind != kinds.NUMBER or _TIME_NAME.search(str(name))
        if may_be and as_seconds(column := values.column_at(dataset.problem.X, j)) is not None:
            found.append(column.rename(name))
    return found


def as_seconds(column: pd.Series) -> np.ndarray | None:
    """Dates and months; and numbers that are 20240131, or seconds or milliseconds since 1970."""
    if (known := column.dropna()).empty:
        return None
    if column.dtype.kind in "iuf":
        numbers = values.as_number(column)
        for unit in 1, 1000:
            if _UNIX_TIMES[0] < np.nanmedian(numbers) / unit < _UNIX_TIMES[1]:
                return numbers / unit
        form, first = "%Y%m%d", f"{known.iloc[0]:.0f}"
    elif kinds.guess(known.iloc[:100]) == kinds.DATE or re.fullmatch(
        kinds.ISO_DATE, str(known.iloc[0])
    ):
        with contextlib.suppress(ValueError):
            return values.seconds_at(column.to_frame(), 0)
        return None
    else:
        first = str(known.iloc[0])
        form = "%Y-%m" if first[:1].isdigit() else "%b %Y"
    if not _SHORT_DATE.fullmatch(first):
        return None
    codes, names = values.factorize(column)
    dates = pd.to_datetime(pd.Series(names), format=form, errors="coerce")
    return values.seconds_at(dates.to_frame(), 0)[codes] if dates[:-1].notna().all() else None
