"""A file's cells, before anything is decided about what they mean."""

import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

STRINGS = "string[pyarrow]"
_CHUNK = 20_000  # rows held as Python strings at a time


@dataclass
class Options:
    """What a user can say about a file. None leaves it to be worked out."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    only_column: str | None = None  # a file headed by just this name has no delimiter
    ragged: bool = False  # a row may stop short
    header: bool | None = None
    skip_rows: int = 0
    skip_lines: list[int] = field(default_factory=list)
    sheet: str | None = None
    date_format: str | None = None
    target: str | None = None
    groups: str | None = None
    drop: list[str] = field(default_factory=list)
    keep: list[str] = field(default_factory=list)
    categorical: list[str] = field(default_factory=list)
    text: list[str] = field(default_factory=list)
    is_old: bool = False  # a run of format 1 used no free text and merged no labels


@dataclass
class Cells:
    """Arrow holds them, as pandas takes too long over each of thousands of columns."""

    table: pa.Table  # stripped text, or numbers
    rows: np.ndarray  # their numbers in the file
    named: bool  # whether the format itself names the columns
    categorical: list[str] = field(default_factory=list)
    empty_rows: list[int] = field(default_factory=list)  # they have cells, all of them empty
    titles: list[int] = field(default_factory=list)  # the rows that were passed over as such
    weights: np.ndarray | None = None

    def __getitem__(self, name: str) -> pd.Series:
        column = self.table[name]
        if pa.types.is_large_string(column.type):
            return pd.Series(column, self.rows, name=name, dtype=STRINGS)
        return pd.Series(column.to_numpy(), self.rows, name=name)

    @cached_property
    def as_numbers(self) -> dict[tuple[str, str], np.ndarray | None]:
        """Columns that have been read as numbers, by name and decimal mark."""
        return {}

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def row(self, place: int) -> list[Any]:
        return [column[place].as_py() for column in self.table.columns]

    def only_rows(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        weights = None if self.weights is None else self.weights[kept]
        return replace(self, table=self.table.filter(kept), rows=self.rows[kept], weights=weights)

    def only_columns(self, kept: list[Any], names: list[str] | None = None) -> Self:
        """Some columns, by name or place, and perhaps under new names."""
        table = self.table.select(kept)
        return replace(self, table=table if names is None else table.rename_columns(names))


def from_rows(rows: Iterable[tuple[int, list[str]]], options: Options) -> Cells:
    """From rows of text, each with its number in the file."""
    skipped = set(options.skip_lines)
    empty: list[int] = []

    def with_content() -> Iterator[tuple[int, list[str]]]:
        for number, row in rows:
            if number > options.skip_rows and number not in skipped:
                if any(map(str.strip, row)):
                    yield number, row
                elif len(row) > 1:
                    empty.append(number)

    filled = with_content()
    chunks: list[list[pa.Array]] = []
    numbers: list[int] = []
    first, width, has_row_names = 0, 0, False
    while chunk := dict(itertools.islice(filled, _CHUNK)):
        if not chunks:
            has_row_names = _has_row_names([*chunk.values()])
        for number, row in chunk.items():
            if has_row_names and first:
                del row[0]
            first, width = first or number, width or len(row)
            # A delimiter at the end of some lines adds a cell, but no data.
            spare = not chunks and not chunk[first][-1].strip()
            if any(map(str.strip, row[width:])) or (
                len(row) < width - spare and not options.ragged
            ):
                raise _ragged(chunk, number, first, width, options)
            if len(row) != width:
                row[:] = [*row, *[""] * width][:width]
        cells = pc.utf8_trim_whitespace(
            pa.array([*itertools.chain(*chunk.values())], pa.large_string())
        )
        by_column = cells.take(np.arange(len(cells)).reshape(-1, width).T.ravel())
        chunks.append([by_column.slice(j * len(chunk), len(chunk)) for j in range(width)])
        numbers += chunk
    if not chunks:
        raise ValueError("it holds no rows.")
    columns = [pa.chunked_array(parts) for parts in zip(*chunks, strict=True)]
    return Cells(
        pa.table(columns, [*map(str, range(width))]), np.array(numbers), False, empty_rows=empty
    )


def _has_row_names(rows: list[list[str]]) -> bool:
    """R's write.table names each row, and gives that column no cell in the header."""
    header, *body = rows
    names = [row[0] for row in body if len(row) == len(header) + 1 and row[-1].strip()]
    are_names = not any(re.fullmatch(r"[-+]?\d*[.,]\d+", name) for name in names)
    is_header = len(header) > 1 and all(re.search(r"[^\W\d]", cell) for cell in header)
    return is_header and 0 < len(set(names)) == len(body) and are_names


def _ragged(
    rows: dict[int, list[str]], number: int, first: int, width: int, options: Options
) -> ValueError:
    """With the option that passes over the odd rows, be they the first ones or others."""
    usual = Counter(map(len, rows.values())).most_common(1)[0][0]
    if usual != width and first in rows:
        advice = f"--skip-rows {next(n for n, row in rows.items() if len(row) == usual) - 1}"
    else:
        odd = [n for n, row in rows.items() if len(row) != width][:20]
        advice = f"--skip-lines {','.join(map(str, options.skip_lines + odd))}"
    return ValueError(
        f"row {number} has {len(rows[number])} cells, but row {first} has {width}. Correct that, "
        f"name the --delimiter or, to leave out the odd rows, pass {advice}."
    )


def as_text(column: pd.Series) -> pd.Series:
    text = column.astype(STRINGS).fillna("").str.strip()
    return text.str.replace(r"\.0$", "", regex=True) if column.dtype.kind == "f" else text
