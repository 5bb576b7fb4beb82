"""A file's number columns, read together: they share one decimal mark, and may be thousands."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from nd_automl.tables import values
from nd_automl.tables.cells import TEXT, Cells

_GAPS = pa.array(values.GAPS)


def plain_numbers(column: pa.ChunkedArray, decimal: str) -> np.ndarray | None:
    """The column, if it holds only gaps and bare numbers. This is far faster than `convert`."""
    if pa.types.is_large_string(column.type):
        if decimal == ",":
            if pc.any(pc.match_substring(column, ".")).as_py():
                return None
            column = pc.replace_substring(column, ",", ".")
        if (column := _cast(column) or _cast(_without_gaps(column))) is None:
            return None
    numbers = column.to_numpy()
    return None if np.isinf(numbers).any() else numbers


def _cast(column: pa.ChunkedArray) -> pa.ChunkedArray | None:
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _without_gaps(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.is_in(pc.ascii_lower(column), _GAPS), None, column)


def is_plain(column: pa.ChunkedArray) -> bool:
    return any(plain_numbers(column, mark) is not None for mark in ".,")


def read(
    cells: Cells, names: list[str], given: str | None, trained: str | None
) -> tuple[pd.DataFrame, str]:
    """These columns, and their decimal mark. `trained` is that of the training file, if any."""
    columns, decimal = [cells.table[name] for name in names], given or trained or "."
    found = [plain_numbers(column, decimal) for column in columns]
    if given is None and any(numbers is None for numbers in found):
        texts = [column for column in columns if pa.types.is_large_string(column.type)]
        joined = pa.chunked_array(
            [chunk for text in texts for chunk in text.chunks], pa.large_string()
        )
        stacked = pd.Series(joined, np.tile(cells.rows, len(texts)), dtype=TEXT)
        if decimal != (decimal := values.decimal_mark(stacked, trained)):
            found = [plain_numbers(column, decimal) for column in columns]
    block = np.empty((len(names), len(cells.rows)))
    for i, (name, numbers) in enumerate(zip(names, found, strict=True)):
        block[i] = (
            values.convert(cells[name], values.NUMBER, decimal, None)
            if numbers is None
            else numbers
        )
    return pd.DataFrame(block.T, cells.rows, pd.Index(names, dtype=object), copy=False), decimal
