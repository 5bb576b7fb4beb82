"""Rows above the header that are plainly no part of the table."""

from collections.abc import Sequence

import pandas as pd

from nd_automl.tables import values
from nd_automl.tables.cells import STRINGS

LOOKED_AT = 40  # rows


def count(rows: Sequence[Sequence[str]]) -> int:
    """Of a file's first rows that have content, how many are titles.

    A title fills at most half of a row, or numbers the columns. What follows it must be a header:
    a full row with no number, and no value that recurs below it.
    """
    filled = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if len(filled) < 3:
        return 0
    width = max(map(len, filled[len(filled) // 2 :]))
    numberings = [[str(i + start) for i in range(width)] for start in (0, 1)]
    found = 0
    for cells in filled[:-2]:
        is_short = 2 * len(cells) <= width and not _numbers(cells[:1]).any()
        if not (is_short or cells in numberings):
            break
        found += 1
    header, below = rows[found], rows[found + 1 :]
    if not found or len(filled[found]) < max(width - 1, 2) or _numbers(filled[found]).any():
        return 0
    recurs = any(a.strip() and a == b for row in below for a, b in zip(header, row, strict=False))
    return 0 if recurs else found


def _numbers(cells: Sequence[str]) -> pd.Series:
    return values.is_number(pd.Series(cells, dtype=STRINGS))
