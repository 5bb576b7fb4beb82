"""Whether the first row names the columns."""

from collections import Counter

import pandas as pd

from nd_automl.tables import values

_ROWS, _COLUMNS = 5000, 60  # looked at


def has_header(frame: pd.DataFrame) -> bool:
    """False only if the whole first row looks like the rows below it. Doubt is an error."""
    frame = frame.loc[:, (frame != "").any()]
    first, body = frame.iloc[0], frame.iloc[1:]
    counting = [[str(i + start) for i in range(len(first) - 1)] for start in (0, 1)]
    if len(first) > 2 and first.tolist()[:-1] in counting:
        return True  # numbered columns, as pandas writes them
    numeric, recurring = [], []  # for each column: does its first cell look like the rest?
    for name in frame.columns[:_COLUMNS].union(frame.columns[-1:]):
        cell, some = frame[name].iloc[:1], body[name].iloc[:_ROWS]
        if first[name] in ("", "?") or (some := some[~values.is_gap(some)]).empty:
            continue
        if values.is_number(some).mean() > 0.5:
            numeric.append(bool((values.is_number(cell) | values.is_gap(cell)).iloc[0]))
        elif body[name].nunique() < 0.9 * len(body):
            recurring.append(bool((body[name] == first[name]).any()))
    alike = numeric + recurring
    if alike and all(alike):
        return False
    names_over_numbers = not all(numeric) and (not any(numeric) or not all(recurring))
    if names_over_numbers or 2 * sum(alike) < len(alike) or not alike:
        return True
    raise ValueError(
        f"Row {frame.index[0]} could be a header or data: {first.tolist()[:8]}. "
        "Pass --header or --no-header."
    )


def positional_names(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]


def with_names(frame: pd.DataFrame, header: bool) -> pd.DataFrame:
    """Name the columns, and drop those with neither a name nor a value."""
    if not header:
        while frame.shape[1] > 1 and (frame.iloc[:, -1] == "").all():
            frame = frame.iloc[:, :-1]
        return frame.set_axis(positional_names(frame.shape[1]), axis=1)
    frame = frame.loc[:, (frame != "").any()]
    given, row = frame.iloc[0].tolist(), frame.index[0]
    if (unnamed := given[1:].count("")) * 2 >= len(given):
        raise ValueError(
            f"Row {row} leaves {unnamed} columns unnamed, so it looks like a title. Pass over it "
            f"with --skip-rows {row}."
        )
    names = [name or spare for name, spare in zip(given, positional_names(len(given)), strict=True)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Row {row} names more than one column {repeated[0]!r}. Rename one; or, if that row "
            "is no header, pass --no-header or --skip-rows."
        )
    body = frame.iloc[1:]
    again = body.index[(body == frame.iloc[0]).all(axis=1)]  # files joined end to end
    return body.drop(index=again).set_axis(names, axis=1)


def find(name: str, names: list[str]) -> str | None:
    """The column of this name, or the only one that differs just in case and spacing."""

    def key(text: str) -> str:
        return " ".join(text.casefold().replace("_", " ").split())

    if name in names:
        return name
    similar = [other for other in names if key(other) == key(name)]
    return similar[0] if len(similar) == 1 else None
