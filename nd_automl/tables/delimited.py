"""CSV and its relatives."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nd_automl.tables import header
from nd_automl.tables.cells import Cells, Options, from_rows

_SNIFFED = 20_000  # characters
_LONGEST_CELL = 2**31 - 1  # characters; Python's own limit is less than some documents
_BLOCK_BYTES = 2**26


def read(text: str, options: Options) -> Cells:
    skipped = set(options.skip_lines)
    lines = [
        "\n" if number <= options.skip_rows or number in skipped else f"{line}\n"
        for number, line in enumerate(
            text.replace("\r\n", "\n").replace("\r", "\n").split("\n"), start=1
        )
    ]
    csv.field_size_limit(_LONGEST_CELL)
    first = next((line.strip().strip('"') for line in lines if line.strip()), "")
    if options.only_column and header.find(options.only_column, [first]):
        return _one_column(lines, options)
    delimiter, quote = _dialect(lines, options)
    if delimiter == " ":
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
    cells = _if_regular(lines, delimiter, quote)
    return cells or from_rows(_rows(lines, delimiter, quote, options), options)


def _one_column(lines: list[str], options: Options) -> Cells:
    """Commas belong to the text here, and an empty line between others is a missing value."""
    filled = [number for number, line in enumerate(lines, start=1) if line.strip()]
    rows = {
        number: "".join(row).strip()
        for number, row in _rows(lines, "\x1f", '"', replace(options, delimiter="\x1f"))
        if filled[0] <= number <= filled[-1] and number not in options.skip_lines
    }
    column = pa.array([*rows.values()], pa.large_string())
    return Cells(pa.table([column], ["0"]), np.array([*rows]), named=False)


def _dialect(lines: list[str], options: Options) -> tuple[str, str]:
    sample = "".join(itertools.islice((line for line in lines if line.strip()), 100))
    sample = (
        sample[: max(sample.rfind("\n", 0, _SNIFFED), sample.find("\n", sample.find("\n") + 1)) + 1]
        or sample
    )
    delimiter, quote = options.delimiter and options.delimiter.replace("\\t", "\t"), '"'
    if delimiter is None:
        # Spaces part the cells only where nothing else does, as labels and padding hold them too.
        marks = [m for m in ",;\t|" if sample.count(m) >= sample.count("\n") / 2]
        marks = [m for m in marks if m in sample.partition("\n")[0]] or marks or [" "]
        # Prose is full of apostrophes, but only a quote begins a cell.
        may_quote = re.search(rf"(?m)(^|[{''.join(marks)}]) *'", sample)
        dialect = (len(marks) > 1 or may_quote) and clevercsv.Sniffer().sniff(
            sample, delimiters=marks
        )
        delimiter = (dialect and dialect.delimiter) or max(marks, key=sample.count)
        quote = "'" if may_quote and dialect and dialect.quotechar == "'" else quote
    return delimiter, quote


def _if_regular(lines: list[str], delimiter: str, quote: str) -> Cells | None:
    """Arrow is five times as fast as Python, but cannot say on which line a row is or went wrong.

    So it reads only a file whose every line is one whole row that has content.
    """
    numbers = [number for number, line in enumerate(lines, start=1) if not line.isspace()]
    text = "".join(lines[number - 1] for number in numbers)
    if not numbers or delimiter == " ":
        return None
    if quote in text and (text.count(quote) % 2 or f" {quote}" in text):
        return None
    header = next(csv.reader([lines[numbers[0] - 1]], delimiter=delimiter, quotechar=quote))
    names = [*map(str, range(len(header)))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(text.encode()),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=_BLOCK_BYTES, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char=quote, newlines_in_values=True
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except ValueError:
        return None
    columns = table.columns
    if not text.isascii() or any(space in text for space in " \t".replace(delimiter, "")):
        columns = [pc.utf8_trim_whitespace(column) for column in columns]
    empty = np.ones(table.num_rows, dtype=bool)
    for column in columns:
        if empty.any():
            empty &= np.array(pc.equal(column, ""), dtype=bool)
    if table.num_rows != len(numbers) or empty.any():
        return None
    return Cells(pa.table(columns, names), np.array(numbers), named=False)


def _rows(
    lines: list[str], delimiter: str, quote: str, options: Options
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    start, has_long_cells = 1, options.delimiter is not None
    endings, suspects = {quote}, []
    for row in reader:
        if row and row[-1].endswith("\n") and reader.line_num == len(lines):
            raise _stray_quote(start, reader.line_num)
        spanned = lines[start - 1 : reader.line_num]
        if len(spanned) == 1:
            endings.update(cell.strip() for cell in row[-1:])
        elif len({line.count(delimiter) for line in spanned if line.strip()}) == 1:
            ending = spanned[0].rpartition(delimiter)[2].strip()
            suspects.append((start, reader.line_num, ending))
        else:
            has_long_cells = True
        yield start, row
        start = reader.line_num + 1
    # A stray quote joins lines that are each a whole row, and end as other rows do.
    for first, last, ending in [] if has_long_cells else suspects:
        if (ending and ending in endings) or re.fullmatch(r"[-+\d.,]+", ending):
            raise _stray_quote(first, last)


def _stray_quote(start: int, end: int) -> ValueError:
    return ValueError(
        f"row {start} opens a quote that runs on to row {end}. Remove it or, if that is one cell, "
        "name the --delimiter."
    )
