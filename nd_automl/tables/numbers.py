"""A file's number columns, read together: they share one decimal mark, and may be thousands."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nd_automl.tables import values
from nd_automl.tables.cells import STRINGS, Cells

_GAPS = pa.array(values.GAPS)


def plain_numbers(cells: Cells, name: str, decimal: str) -> np.ndarray | None:
    """The column, if it holds only gaps and bare numbers. This is far faster than `convert`."""
    if (name, decimal) not in cells.as_numbers:
        cells.as_numbers[name, decimal] = _parsed(cells.table[name], decimal)
    return cells.as_numbers[name, decimal]


def _parsed(column: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    if pa.types.is_large_string(column.type):
        if decimal == ",":
            if pc.any(pc.match_substring(column, ".")).as_py():
                return None
            column = pc.replace_substring(column, ",", ".")
        if (cast := _cast(column)) is None and (cast := _cast(_without_gaps(column))) is None:
            return None
        column = cast
    numbers = column.to_numpy()
    return None if np.isinf(numbers).any() else numbers


def _cast(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _without_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    # Not `if_else`, which garbles a slice of strings in Arrow 16.
    gaps = np.array(pc.is_in(pc.ascii_lower(column), _GAPS), dtype=bool)
    return column.take(pa.array(np.arange(len(column)), mask=gaps))


def is_plain(cells: Cells, name: str) -> bool:
    return any(plain_numbers(cells, name, mark) is not None for mark in ".,")


def mark_shown(
    cells: Cells, names: list[str], trained: str | None, before: str | None
) -> str | None:
    """The decimal mark of a file's pieces so far, once a cell has depended on it."""
    if before is not None:
        if read(cells, names, None, before)[1] != before:
            raise ValueError(
                f"The rows from {cells.rows[0]} on have another decimal mark than those before "
                "them seemed to. Pass --decimal , or --decimal ."
            )
        return before
    texts = (
        cells.table[name] for name in names if pa.types.is_large_string(cells.table[name].type)
    )
    has_mark = any(pc.any(pc.match_substring_regex(own, r"\d[.,]|[.,]\d")).as_py() for own in texts)
    return read(cells, names, None, trained)[1] if has_mark else None


def read(
    cells: Cells, names: list[str], given: str | None, trained: str | None
) -> tuple[pd.DataFrame, str]:
    """These columns, and their decimal mark. `trained` is that of the training file, if any."""
    decimal = given or trained or "."
    found = [plain_numbers(cells, name, decimal) for name in names]
    if given is None and any(numbers is None for numbers in found):
        columns = (cells.table[name] for name in names)
        texts = [column for column in columns if pa.types.is_large_string(column.type)]
        joined = pa.chunked_array(
            [chunk for text in texts for chunk in text.chunks], pa.large_string()
        )
        stacked = pd.Series(joined, np.tile(cells.rows, len(texts)), dtype=STRINGS)
        if decimal != (decimal := values.decimal_mark(stacked, trained)):
            found = [plain_numbers(cells, name, decimal) for name in names]
    block = np.empty((len(names), len(cells.rows)))
    for i, (name, numbers) in enumerate(zip(names, found, strict=True)):
        block[i] = (
            values.convert(cells[name], values.NUMBER, decimal, None)
            if numbers is None
            else numbers
        )
    return pd.DataFrame(block.T, cells.rows, pd.Index(names, dtype=object), copy=False), decimal
