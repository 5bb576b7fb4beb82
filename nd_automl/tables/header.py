"""Whether the first row names the columns."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from nd_automl.tables import values
from nd_automl.tables.cells import Cells

_ROWS, _COLUMNS = 5000, 60  # looked at


def has_header(cells: Cells) -> bool:
    """False only if the whole first row looks like the rows below it. Doubt is an error."""
    cells = _without_empty_columns(cells)
    names, row = cells.names, cells.row(0)
    counting = [[str(i + start) for i in range(len(row) - 1)] for start in (0, 1)]
    if len(row) > 2 and row[:-1] in counting:
        return True  # numbered columns, as pandas writes them
    numeric, recurring = [], []  # for each column: does its first cell look like the rest?
    for name in dict.fromkeys([*names[:_COLUMNS], names[-1]]):
        column = cells[name]
        cell, body, first = column.iloc[:1], column.iloc[1:], column.iloc[0]
        some = body.iloc[:_ROWS]
        if first in ("", "?") or (some := some[~values.is_gap(some)]).empty:
            continue
        if values.is_number(some).mean() > 0.5:
            numeric.append(bool((values.is_number(cell) | values.is_gap(cell)).iloc[0]))
        elif body.nunique() < 0.9 * len(body):
            recurring.append(bool((body == first).any()))
    alike = numeric + recurring
    if alike and all(alike):
        return False
    names_over_numbers = not all(numeric) and (not any(numeric) or not all(recurring))
    if names_over_numbers or 2 * sum(alike) < len(alike) or not alike:
        return True
    raise ValueError(
        f"Row {cells.rows[0]} could be a header or data: {row[:8]}. Pass --header or --no-header."
    )


def positional_names(count: int) -> list[str]:
    return [f"column {number}" for number in range(1, count + 1)]


def _without_empty_columns(cells: Cells) -> Cells:
    filled = [j for j, first in enumerate(cells.row(0)) if first or not _is_empty(cells, j)]
    return cells.only_columns(filled)


def _is_empty(cells: Cells, place: int) -> bool:
    return pc.all(pc.equal(cells.table[place], "")).as_py()


def with_names(cells: Cells, header: bool) -> Cells:
    """Name the columns, and drop those with neither a name nor a value."""
    if not header:
        width = len(cells.names)
        while width > 1 and _is_empty(cells, width - 1):
            width -= 1
        return cells.only_columns([*range(width)], positional_names(width))
    cells = _without_empty_columns(cells)
    given, row = cells.row(0), cells.rows[0]
    if (unnamed := given[1:].count("")) * 2 >= len(given):
        raise ValueError(
            f"Row {row} leaves {unnamed} columns unnamed, so it looks like a title. Pass over it "
            f"with --skip-rows {row}."
        )
    names = [name or spare for name, spare in zip(given, positional_names(len(given)), strict=True)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(
            f"Row {row} names more than one column {repeated[0]!r}. Rename one or, to number the "
            f"columns instead, pass --skip-rows {row}."
        )
    body = replace(cells, table=cells.table.slice(1).rename_columns(names), rows=cells.rows[1:])
    again = np.ones(len(body.rows), dtype=bool)  # the header, where files were joined end to end
    for j, name in enumerate(given):
        if again.any():
            again &= np.array(pc.equal(body.table[j], name), dtype=bool)
    return body.only_rows(~again)


def find(name: str, names: list[str]) -> str | None:
    """The column of this name, or the only one that differs just in case and spacing."""

    def key(text: str) -> str:
        return " ".join(text.casefold().replace("_", " ").split())

    if name in names:
        return name
    similar = [other for other in names if key(other) == key(name)]
    return similar[0] if len(similar) == 1 else None


def find_column(name: str, names: list[str]) -> str:
    """The column that an option names."""
    found = find(name, names) or find(f"column {name}", names)
    if found is None:
        raise ValueError(f"There is no column {name!r}. The columns are {names[:30]}.")
    return found
