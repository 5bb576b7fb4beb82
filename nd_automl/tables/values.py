"""What the text in a column means: numbers, dates, categories or gaps."""

import contextlib
import re
import shlex
import warnings
from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from nd_automl.columns.kinds import CATEGORY, DATE, ISO_DATE, NUMBER, PRESENCE, TEXT
from nd_automl.tables.cells import as_text

GAPS = [
    "",
    "?",
    "-",
    "--",
    "–",
    "—",
    ".",
    "na",
    "n/a",
    "n.a.",
    "nan",
    "null",
    "none",
    "<na>",
    "nat",
    "missing",
]
_SHEET_ERROR = r"#(?:DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)"
_MOST_SKIPPED = 20  # rows that a message lists
_SPACERS = " '\u00a0\u202f’"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_OTHER_DATE = (
    rf"(?:\d{{1,4}}[/.-]\d\d?[/.-]|\d\d?[/. -]{_MONTH}[/. -]|{_MONTH} \d\d?, )\d{{2,4}}(?: \d.*)?"
)
_SPELT_DATE = (  # with the month's name and the whole year, so in no doubt
    rf"(?:\d\d?[/. -]+{_MONTH}[/., -]+|{_MONTH}\.? \d\d?,? )\d{{4}}(?:,? \d\d?:\d\d.*)?"
)
_WITH_UNIT = r"[-+(]?[$€£¥]? ?[-+]?\d[\d.,]*[ \x{a0}]?[^\d.,]{0,4}"


def is_gap(text: pd.Series) -> pd.Series:
    return text.str.lower().isin(GAPS) | text.str.fullmatch(_SHEET_ERROR)


def is_number(text: pd.Series, decimal: str | None = None) -> pd.Series:
    """With this decimal mark, or with either."""
    if decimal is None:
        return is_number(text, ".") | is_number(text, ",")
    thousands = _SPACERS + ("," if decimal == "." else ".")
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+)"
    return text.str.fullmatch(
        rf"[-+−]?(?:{whole}(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    )


def kind_of(column: pd.Series, date_format: str | None) -> str:
    """What most of a column is. The rest is then an error, and never a reason to retype it."""
    if column.dtype.kind == "f":
        return NUMBER
    text = column[~is_gap(column)]
    numeric = is_number(text.drop_duplicates())
    if text.empty or is_number(text).mean() > 0.5 or (numeric.mean() > 0.5 and numeric.sum() > 10):
        return NUMBER
    if (text.str.fullmatch(ISO_DATE) | text.str.fullmatch(_SPELT_DATE)).mean() > 0.5:
        return DATE
    if (
        date_format
        and pd.to_datetime(text, format=date_format, errors="coerce").notna().mean() > 0.5
    ):
        return DATE
    fix = f"or pass --categorical {column.name!r} or --drop {column.name!r}"
    if text.str.fullmatch(_OTHER_DATE).mean() > 0.5:
        raise ValueError(
            f"Column {column.name!r} holds dates such as {text.iloc[0]!r}, which are not ISO "
            f"dates. Name their form, as in {_forms_of(text)}, {fix}."
        )
    measures = text[text.str.fullmatch(_WITH_UNIT) & ~is_number(text)]
    units = measures.str.replace(r"[-+\d.,() ]", "", regex=True)
    if len(measures) >= len(text) / 2 and measures.nunique() > 8 and units.nunique() <= 2:
        raise ValueError(
            f"Column {column.name!r} holds numbers with a unit, such as {measures.iloc[0]!r} in "
            f"row {measures.index[0]}. Remove the unit, {fix}."
        )
    return CATEGORY


def _forms_of(text: pd.Series) -> str:
    """The options under which most of these dates can be read."""
    some, shares = text.drop_duplicates().iloc[:500], {}
    with warnings.catch_warnings(action="ignore"):  # that a guess goes against `dayfirst`
        guesses = [guess_datetime_format(some.iloc[0], dayfirst=first) for first in (True, False)]
    marks = [*re.findall(r"\W+", some.iloc[0]), "", ""]
    guesses += [f"{a}{marks[0]}{b}{marks[1]}%y" for a, b in permutations(["%d", "%m", "%b"], 2)]
    for form in filter(None, guesses):
        with contextlib.suppress(ValueError):
            shares[form] = pd.to_datetime(some, format=form, errors="coerce").notna().mean()
    forms = [form for form, share in shares.items() if 0 < share == max(shares.values())]
    return " or ".join(f"--date-format {shlex.quote(own)}" for own in forms or ["%d/%m/%Y"])


def decimal_mark(cells: pd.Series, trained: str | None) -> str:
    """The mark that these cells show. `trained` is that of the training file, if any."""
    cells = cells.drop_duplicates()
    point, comma = is_number(cells, "."), is_number(cells, ",")
    if lead := (point & ~comma).sum() - (comma & ~point).sum():
        return "." if lead > 0 else ","
    # Any mark that is left has three digits after it, so it could be either kind.
    marked = cells[point & cells.str.contains("[.,]")]
    if marked.empty or marked.str.contains(trained or ".", regex=False).all():
        return trained or "."
    raise ValueError(
        f"In {marked.iloc[0]!r} (row {marked.index[0]}), the mark could be for decimals or for "
        "thousands. Pass --decimal , or --decimal ."
    )


def convert(column: pd.Series, kind: str, decimal: str, date_format: str | None) -> pd.Series:
    if kind == NUMBER and column.dtype.kind == "f":
        _refuse_strays(as_text(column[np.isinf(column)]), kind)
        return column
    text = as_text(column)
    if kind in (CATEGORY, PRESENCE, TEXT):
        # Spreadsheets and pandas respell booleans and whole numbers when they save a table again.
        text = text.mask(text.str.lower().isin(["true", "false"]), text.str.lower())
        text = text.str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
        return text.astype(object).mask(text.isin(["", "?"])).astype("category")
    gaps = is_gap(text)
    if kind == DATE:
        iso = not date_format or text[~gaps].str.fullmatch(ISO_DATE).all()
        read = partial(pd.to_datetime, errors="coerce", utc=True)
        dates = read(text.mask(gaps), format="ISO8601" if iso else date_format)
        if (unread := dates.isna() & ~gaps).any():
            spelt = unread & text.str.fullmatch(_SPELT_DATE)
            dates = dates.dt.as_unit("us").mask(spelt, read(text.where(spelt), format="mixed"))
        _refuse_strays(text[dates.isna() & ~gaps], kind)
        return dates
    _refuse_strays(text[~gaps & ~is_number(text, decimal)], kind, *text.index[:1])
    text = text.mask(gaps, "nan").str.replace(
        f"[{_SPACERS}{',' if decimal == '.' else '.'}]", "", regex=True
    )
    return text.str.replace(",", ".").str.replace("−", "-").astype(float)


def _refuse_strays(strays: pd.Series, kind: str, first_row: int = 0) -> None:
    """Each option is advised only where it would settle this column."""
    if not len(strays):
        return
    row, more = strays.index[0], f" (and {len(strays) - 1} more)" * (len(strays) > 1)
    said = f"Row {row}, column {strays.name!r}: {strays.iloc[0][:60]!r} is not a {kind}{more}."
    said += " Correct it" + ", or name its --date-format" * (kind == DATE) + "."
    if len(strays) <= _MOST_SKIPPED:
        said += f" For units or notes, pass --skip-lines {','.join(map(str, strays.index))}."
    if more or row != first_row:
        said += f" To fit with this column as categories, pass --categorical {strays.name!r}."
    raise ValueError(said)
