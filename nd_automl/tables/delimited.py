"""CSV and its relatives."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import clevercsv
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from nd_automl.tables import header, titles
from nd_automl.tables.cells import Cells, Options, from_rows

_SNIFFED = 20_000  # characters
_LONGEST_CELL = 2**31 - 1  # characters; Python's own limit is less than some documents
_BLOCK_BYTES = 2**26
_FEWEST_LINES = 500  # in a piece, as each of thousands of columns has its cost
_LONGEST_OPEN = 2**26  # characters in one row of a file that is read in pieces
_SEP_LINE = re.compile(r'"?sep=(.)"?\1*')  # Excel's
_DECIMAL = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")
_NONE = "\x1f"  # the delimiter of a file that has none


class _Lines(NamedTuple):
    texts: list[str]
    numbers: list[int]  # in the file


def read(blocks: Iterable[str], options: Options) -> Iterator[Cells]:
    """From blocks of whole lines, a piece for about each. All begin with the file's first row."""
    csv.field_size_limit(_LONGEST_CELL)
    lines, dialect, count, blocks = _Lines([], []), None, 0, iter(blocks)
    skipped, passed = set(options.skip_lines), list[int]()
    block: str | None = next(blocks, "")
    while block is not None:
        texts = block.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        numbers = range(count + 1, count + len(texts) + 1)
        if not count and (told := _SEP_LINE.fullmatch(texts[0])):
            options, skipped = (
                replace(options, delimiter=options.delimiter or told[1]),
                {*skipped, 1},
            )
        count += len(texts)
        lines.numbers.extend(numbers)
        lines.texts.extend(
            "\n" if number <= options.skip_rows or number in skipped else f"{text}\n"
            for number, text in zip(numbers, texts, strict=True)
        )
        block = next(blocks, None)
        if block is not None and sum(not text.isspace() for text in lines.texts) < _FEWEST_LINES:
            continue
        if dialect is None:
            passed = _without_titles(lines, dialect := _dialect(lines.texts, options), options)
        if block is None:
            yield replace(_cells(lines, *dialect, options), titles=passed)
        else:
            # The last row waits, as a quoted cell of it may go on in the next block.
            reader = _reader(lines.texts, *dialect)
            ends = [reader.line_num for row in reader if any(map(str.strip, row))]
            if len(ends) > 2:
                whole = _Lines(lines.texts[: ends[-2]], lines.numbers[: ends[-2]])
                yield _cells(whole, *dialect, options)
                for own in lines:
                    del own[ends[0] : ends[-2]]
            elif sum(map(len, lines.texts)) > _LONGEST_OPEN:
                raise _stray_quote(lines.numbers[ends[0] if ends[1:] else 0], count)


def _without_titles(lines: _Lines, dialect: tuple[str, str], options: Options) -> list[int]:
    """Empty the lines of titles, and return their numbers."""
    filled = (i for i, text in enumerate(lines.texts) if text.strip(f"{dialect[0]} \t\n"))
    places = [*itertools.islice(filled, titles.LOOKED_AT * (options.header is not False))]
    rows = [next(_reader([lines.texts[i].strip(" \n")], *dialect)) for i in places]
    places = places[: titles.count(rows)]
    for place in places:
        lines.texts[place] = "\n"
    return [lines.numbers[place] for place in places]


def _cells(lines: _Lines, delimiter: str, quote: str, options: Options) -> Cells:
    # An empty line at the end tells a quote that is never closed from a cell that ends a line.
    lines = _Lines([*lines.texts, "\n"], [*lines.numbers, lines.numbers[-1] + 1])
    if delimiter == _NONE:
        return _one_column(lines, options)
    if delimiter == " ":
        lines.texts[:] = [line.strip().replace("\t", " ") + "\n" for line in lines.texts]
    cells = _if_regular(lines, delimiter, quote)
    return cells or from_rows(_rows(lines, delimiter, quote, options), options)


def _one_column(lines: _Lines, options: Options) -> Cells:
    """Commas belong to the text here, and an empty line between others is a missing value."""
    filled = [number for line, number in zip(*lines, strict=True) if line.strip()]
    rows = {
        number: "".join(row).strip()
        for number, row in _rows(lines, _NONE, '"', replace(options, delimiter=_NONE))
        if filled[0] <= number <= filled[-1] and number not in options.skip_lines
    }
    column = pa.array([*rows.values()], pa.large_string())
    return Cells(pa.table([column], ["0"]), np.array([*rows]), named=False)


def _dialect(lines: list[str], options: Options) -> tuple[str, str]:
    first = next((line.strip().strip('"') for line in lines if line.strip()), "")
    if options.only_column and header.find(options.only_column, [first]):
        return _NONE, '"'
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
        if "," in marks and _are_decimal_commas(sample):
            marks = [m for m in marks if m != ","] or [" "]
        # Prose is full of apostrophes, but only a quote begins a cell.
        may_quote = re.search(rf"(?m)(^|[{''.join(marks)}]) *'", sample)
        dialect = (len(marks) > 1 or may_quote) and clevercsv.Sniffer().sniff(
            sample, delimiters=marks
        )
        delimiter = (dialect and dialect.delimiter) or max(marks, key=sample.count)
        quote = "'" if may_quote and dialect and dialect.quotechar == "'" else quote
    return delimiter, quote


def _are_decimal_commas(sample: str) -> bool:
    """Whether every comma is in a number, between spaces that part each line alike."""
    rows = [line.split() for line in sample.splitlines()]
    cells = (cell for row in rows for cell in row if "," in cell)
    widths = {len(row) for row in rows[1:] or rows}
    return len(widths) == 1 and min(widths) > 1 and all(map(_DECIMAL.fullmatch, cells))


def _if_regular(lines: _Lines, delimiter: str, quote: str) -> Cells | None:
    """Arrow is five times as fast as Python, but cannot say on which line a row is or went wrong.

    So it reads only a file whose every line is one whole row that has content.
    """
    filled = [not line.isspace() for line in lines.texts]
    texts = list(itertools.compress(lines.texts, filled))
    numbers = list(itertools.compress(lines.numbers, filled))
    text = "".join(texts)
    if not numbers or delimiter == " ":
        return None
    if quote in text and (text.count(quote) % 2 or f" {quote}" in text):
        return None
    header = next(csv.reader(texts[:1], delimiter=delimiter, quotechar=quote))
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


def _reader(lines: list[str], delimiter: str, quote: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)


def _rows(
    given: _Lines, delimiter: str, quote: str, options: Options
) -> Iterator[tuple[int, list[str]]]:
    (lines, numbers), reader = given, _reader(given.texts, delimiter, quote)
    start, has_long_cells = 1, options.delimiter is not None
    endings, suspects = {quote}, []
    for row in reader:
        if row and row[-1].endswith("\n") and reader.line_num == len(lines):
            raise _stray_quote(numbers[start - 1], numbers[-1])
        spanned = lines[start - 1 : reader.line_num]
        if len(spanned) == 1:
            endings.update(cell.strip() for cell in row[-1:])
        elif len({line.count(delimiter) for line in spanned if line.strip()}) == 1:
            ending = spanned[0].rpartition(delimiter)[2].strip()
            suspects.append((numbers[start - 1], numbers[reader.line_num - 1], ending))
        else:
            has_long_cells = True
        yield numbers[start - 1], row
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
