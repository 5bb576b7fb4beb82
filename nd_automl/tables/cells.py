"""Read any supported file into cells, without deciding what they mean."""

import csv
import gzip
import io
import itertools
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import arff
import charset_normalizer
import clevercsv
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from sklearn import datasets

from nd_automl.columns import kinds
from nd_automl.columns.values import as_vectors

TEXT = "string[pyarrow]"
_BUNDLED = ("digits", "iris", "wine", "breast_cancer")
_PARQUET = (".parquet", ".pq")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SNIFFED = 20_000  # characters
_CHUNK = 20_000  # rows held as Python strings at a time
_LONGEST_CELL = 2**31 - 1  # characters; Python's own limit is less than some documents


@dataclass
class Options:
    """What a user can say about a file. None leaves it to be worked out."""

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    spaces_part_cells: bool = True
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
    free_text: bool = True  # runs of format 1 left it out, and go on that way


@dataclass
class Cells:
    """Arrow holds them, as pandas takes too long over each of thousands of columns."""

    table: pa.Table  # stripped text, or numbers
    rows: np.ndarray  # their numbers in the file
    named: bool  # whether the format itself names the columns
    categorical: list[str] = field(default_factory=list)
    empty_rows: list[int] = field(default_factory=list)  # they have cells, all of them empty

    def __getitem__(self, name: str) -> pd.Series:
        column = self.table[name]
        if pa.types.is_large_string(column.type):
            return pd.Series(column, self.rows, name=name, dtype=TEXT)
        return pd.Series(column.to_numpy(), self.rows, name=name)

    @property
    def names(self) -> list[str]:
        return self.table.column_names

    def row(self, place: int) -> list[Any]:
        return [column[place].as_py() for column in self.table.columns]

    def only_rows(self, kept: np.ndarray) -> Self:
        if kept.all():
            return self
        return replace(self, table=self.table.filter(kept), rows=self.rows[kept])

    def only_columns(self, kept: list[Any], names: list[str] | None = None) -> Self:
        """Some columns, by name or place, and perhaps under new names."""
        table = self.table.select(kept)
        return replace(self, table=table if names is None else table.rename_columns(names))


def read_cells(source: str, options: Options) -> Cells:
    scheme, _, name = source.partition(":")
    if scheme == "sklearn":
        if name not in _BUNDLED:
            raise ValueError(f"sklearn: takes one of {', '.join(_BUNDLED)}; got {name!r}.")
        bunch = getattr(datasets, f"load_{name}")(as_frame=True)
        return _typed(bunch.data.assign(target=bunch.target_names[bunch.target]))
    if scheme == "openml":
        which = {"data_id": int(name)} if name.isdigit() else {"name": name}
        bunch = datasets.fetch_openml(**which, as_frame=True)
        return _typed(pd.concat([bunch.data, bunch.target], axis=1))
    content = Path(source).read_bytes()
    try:
        return _parse(content, Path(source.lower()), options)
    except Exception as error:  # each reader has errors of its own
        raise ValueError(f"Cannot read {source}: {error}") from None


def _parse(content: bytes, path: Path, options: Options) -> Cells:
    if path.suffix == ".gz":
        content, path = gzip.decompress(content), path.with_suffix("")
    if path.suffix in (*_PARQUET, ".arff") and (options.skip_rows or options.skip_lines):
        raise ValueError("--skip-rows and --skip-lines are for text and Excel files.")
    if path.suffix in _PARQUET:
        frame = pd.read_parquet(io.BytesIO(content))
        return _typed(frame.reset_index(drop=frame.index.names == [None]))
    if path.suffix in _EXCEL:
        return _grid(_excel_rows(content, options.sheet), options)
    text = _plain(_decode(content, options.encoding))
    if path.suffix == ".arff":
        return _arff(text)
    return _grid(_delimited_rows(text, options), options)


def _plain(text: str) -> str:
    """Text that looks the same becomes the same."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        return content.decode(encoding).removeprefix("\ufeff")
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise ValueError("its text encoding is unclear. Name it, as in --encoding cp1252.")
    return str(match)


def _delimited_rows(text: str, options: Options) -> Iterator[tuple[int, list[str]]]:
    skipped = set(options.skip_lines)
    lines = [
        "\n" if number <= options.skip_rows or number in skipped else line
        for number, line in enumerate(io.StringIO(text, newline=None), start=1)
    ]
    sample = "".join(itertools.islice((line for line in lines if line.strip()), 100))
    sample = (
        sample[: max(sample.rfind("\n", 0, _SNIFFED), sample.find("\n", sample.find("\n") + 1)) + 1]
        or sample
    )
    delimiter, quote = options.delimiter and options.delimiter.replace("\\t", "\t"), '"'
    if delimiter is None:
        # Spaces part the cells only where nothing else does, as labels and padding hold them too.
        marks = [m for m in ",;\t|" if sample.count(m) >= sample.count("\n") / 2]
        marks = marks or [" " if options.spaces_part_cells else ","]
        # Prose is full of apostrophes, but only a quote begins a cell.
        may_quote = re.search(rf"(?m)(^|[{''.join(marks)}]) *'", sample)
        dialect = (len(marks) > 1 or may_quote) and clevercsv.Sniffer().sniff(
            sample, delimiters=marks
        )
        delimiter = (dialect and dialect.delimiter) or max(marks, key=sample.count)
        quote = "'" if may_quote and dialect and dialect.quotechar == "'" else quote
    if delimiter == " ":
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
    csv.field_size_limit(_LONGEST_CELL)
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    start, suspect, has_long_cells = 1, None, options.delimiter is not None
    for row in reader:
        if row and row[-1].endswith("\n") and reader.line_num == len(lines):
            raise _stray_quote(start, reader.line_num)
        if reader.line_num > start:
            # A stray quote joins lines that are each a whole row. Prose may look so by chance.
            spanned = lines[start - 1 : reader.line_num]
            counts = {line.count(delimiter) for line in spanned if line.strip()}
            if len(counts) == 1 and counts != {0}:
                suspect = suspect or (start, reader.line_num)
            else:
                has_long_cells = True
        yield start, row
        start = reader.line_num + 1
    if suspect and not has_long_cells:
        raise _stray_quote(*suspect)


def _stray_quote(start: int, end: int) -> ValueError:
    return ValueError(
        f"row {start} opens a quote that runs on to row {end}. Remove it or, if that is one cell, "
        "name the --delimiter."
    )


def _excel_rows(content: bytes, sheet: str | None) -> Iterator[tuple[int, list[str]]]:
    sheets = pd.read_excel(
        io.BytesIO(content),
        sheet_name=None,
        header=None,
        dtype=object,
        na_filter=False,
        engine="calamine",
    )
    filled = [name for name, frame in sheets.items() if not frame.empty]
    if sheet not in filled and (sheet is not None or len(filled) != 1):
        raise ValueError(f"choose one of its sheets with --sheet: {filled}.")
    for number, row in enumerate(sheets[sheet or filled[0]].itertuples(index=False), start=1):
        yield number, ["" if pd.isna(cell) else _plain(str(cell)) for cell in row]


def _grid(rows: Iterable[tuple[int, list[str]]], options: Options) -> Cells:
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
    first = width = 0
    while chunk := dict(itertools.islice(filled, _CHUNK)):
        for number, row in chunk.items():
            first, width = first or number, width or len(row)
            # A delimiter at the end of some lines adds a cell, but no data.
            spare = not chunks and not chunk[first][-1].strip()
            if any(map(str.strip, row[width:])) or len(row) < width - spare:
                raise ValueError(
                    f"row {number} has {len(row)} cells, but row {first} has {width}. Pass over "
                    "title rows with --skip-rows N and others with --skip-lines, or name the "
                    "--delimiter."
                )
            if len(row) != width:
                row[:] = [*row, ""][:width]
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


def _arff(text: str) -> Cells:
    parsed = arff.load(io.StringIO(text, newline=None))
    frame = pd.DataFrame(parsed["data"], columns=[name for name, _ in parsed["attributes"]])
    kinds = {
        name: float if kind in ("NUMERIC", "REAL", "INTEGER") else "category"
        for name, kind in parsed["attributes"]
    }
    return _typed(frame.astype(kinds))


def _typed(frame: pd.DataFrame) -> Cells:
    frame = frame.rename(columns=lambda name: str(name).strip())
    columns: dict[str, Any] = {}
    for name, column in frame.items():
        if column.dtype.kind == "f":
            columns[name] = column.to_numpy(float, na_value=np.nan)
        elif (
            column.dtype == object and column.notna().any() and kinds.guess(column) == kinds.VECTOR
        ):
            entries = as_vectors(column, len(column.dropna().iloc[0])).T
            columns |= {f"{name}[{i}]": entry for i, entry in enumerate(entries)}
        else:
            columns[name] = pa.array(as_text(column), pa.large_string())
    categorical = [name for name, kind in frame.dtypes.items() if kind == "category"]
    return Cells(pa.table(columns), np.arange(1, len(frame) + 1), True, categorical)


def as_text(column: pd.Series) -> pd.Series:
    text = column.astype(TEXT).fillna("").str.strip()
    return text.str.replace(r"\.0$", "", regex=True) if column.dtype.kind == "f" else text
