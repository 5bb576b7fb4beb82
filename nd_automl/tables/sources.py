"""Read any supported file into cells."""

import codecs
import contextlib
import dataclasses
import gzip
import io
import unicodedata
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import charset_normalizer
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from sklearn import datasets

from nd_automl.columns import kinds
from nd_automl.columns.values import as_number, as_vectors
from nd_automl.tables import delimited, titles, weka
from nd_automl.tables.cells import Cells, Options, as_text, from_rows

PIECE_BYTES = 2**22
_BUNDLED = ("digits", "iris", "wine", "breast_cancer")
_PARQUET = (".parquet", ".pq")
_EXCEL = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def read_cells(source: str, options: Options) -> Cells:
    scheme, _, name = source.partition(":")
    if scheme == "sklearn":
        if name not in _BUNDLED:
            raise ValueError(f"sklearn: takes one of {', '.join(_BUNDLED)}; got {name!r}.")
        bunch = getattr(datasets, f"load_{name}")(as_frame=True)
        return _typed(bunch.data.assign(target=bunch.target_names[bunch.target]))
    if scheme == "openml":
        with _blaming(source):
            return _typed(_openml(name))
    if Path(source).is_dir():  # as Spark and Arrow write a table
        with _blaming(f"{source} as a folder of Parquet files"):
            return _of_parquet(pd.read_parquet(source))
    content = Path(source).read_bytes()
    with _blaming(source):
        return _parse(content, Path(source.lower()), options)


def read_pieces(source: str, options: Options) -> Iterator[Cells]:
    """A large text or Parquet file a few megabytes at a time, and any other source whole."""
    path, name = Path(source), Path(source.lower())
    suffix = name.with_suffix("").suffix if name.suffix == ".gz" else name.suffix
    is_large = path.is_file() and (path.stat().st_size > PIECE_BYTES / 20)  # it may be compressed
    if is_large and name.suffix in _PARQUET and not (options.skip_rows or options.skip_lines):
        with _blaming(source):
            yield from _parquet_pieces(path)
    elif is_large and suffix not in (*_PARQUET, *_EXCEL, ".arff"):
        with _blaming(source), gzip.open(path) if name.suffix == ".gz" else path.open("rb") as file:
            yield from delimited.read(_text_blocks(file, options.encoding), options)
    else:
        yield read_cells(source, options)


@contextlib.contextmanager
def _blaming(source: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each reader has errors of its own
        raise ValueError(f"Cannot read {source}: {error}") from None


def _parquet_pieces(path: Path) -> Iterator[Cells]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=2**16, pre_buffer=False) as file:
        about, count = file.metadata, 0
        stored = sum(about.row_group(i).total_byte_size for i in range(about.num_row_groups))
        each = max(8 * about.num_columns, stored // max(about.num_rows, 1))
        for batch in file.iter_batches(max(500, PIECE_BYTES // each), use_threads=False):
            cells = _of_parquet(batch.to_pandas())
            yield dataclasses.replace(cells, rows=cells.rows + count)
            count += batch.num_rows


def _of_parquet(frame: pd.DataFrame) -> Cells:
    return _typed(frame.reset_index(drop=frame.index.names == [None]))


def _text_blocks(file: Any, encoding: str | None) -> Iterator[str]:
    def blocks(stream: Any) -> Iterator[Any]:
        while block := stream.read(PIECE_BYTES):
            yield block + stream.readline()

    if encoding is None:  # ASCII says nothing of it, and UTF-16 cannot be cut at a byte's line end
        sample = next((block for block in blocks(file) if not block.isascii()), b"ascii")
        is_wide = sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        encoding = "utf-16" if is_wide else _detected(sample)
        file.seek(0)
    try:
        for number, block in enumerate(blocks(io.TextIOWrapper(file, encoding))):
            yield _plain(block if number else block.removeprefix("\ufeff"))
    except UnicodeDecodeError:
        raise ValueError(f"not all of it is {encoding}. Name its --encoding.") from None


def read_rows(path: Path) -> pd.DataFrame:
    """A small table as text, with its header, if it has one, as its first row."""
    try:
        cells = read_cells(str(path), Options(ragged=True))
    except ValueError as error:
        raise ValueError(
            f"{error} Reading options are for the data alone, so save this table by itself, as "
            "plain CSV in UTF-8."
        ) from None
    rows = pd.DataFrame({j: as_text(cells[name]) for j, name in enumerate(cells.names)})
    rows = pd.DataFrame([cells.names] * cells.named + rows.to_numpy().tolist())
    return rows.loc[:, (rows != "").any()]


def read_text(path: Path) -> str:
    return _plain(_decode(path.read_bytes(), None))


def _parse(content: bytes, path: Path, options: Options) -> Cells:
    if path.suffix == ".gz":
        content, path = gzip.decompress(content), path.with_suffix("")
    if path.suffix in (*_PARQUET, ".arff") and (options.skip_rows or options.skip_lines):
        raise ValueError("--skip-rows and --skip-lines are for text and Excel files.")
    if path.suffix in _PARQUET:
        return _of_parquet(pd.read_parquet(io.BytesIO(content)))
    if path.suffix in _EXCEL:
        rows = [*_excel_rows(content, options.sheet)]
        filled = [(n, row) for n, row in rows if n > options.skip_rows and any(map(str.strip, row))]
        head = filled[: titles.LOOKED_AT * (options.header is not False)]
        passed = [number for number, _ in head[: titles.count([row for _, row in head])]]
        cells = from_rows(((n, row) for n, row in rows if n not in passed), options)
        return dataclasses.replace(cells, titles=passed)
    text = _plain(_decode(content, options.encoding))
    if path.suffix == ".arff":
        frame, weights = weka.read(text)
        return dataclasses.replace(_typed(frame), weights=weights)
    return next(delimited.read([text], options))


def _plain(text: str) -> str:
    """Text that looks the same becomes the same."""
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def _decode(content: bytes, encoding: str | None) -> str:
    return content.decode(encoding or _detected(content)).removeprefix("\ufeff")


def _detected(content: bytes) -> str:
    match = charset_normalizer.from_bytes(
        content, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise ValueError("its text encoding is unclear. Name it, as in --encoding cp1252.")
    return match.encoding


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


def _openml(name: str) -> pd.DataFrame:
    fetch = partial(
        datasets.fetch_openml,
        **({"data_id": int(name)} if name.isdigit() else {"name": name}),
        parser="liac-arff",  # pandas' fails on some
    )
    bunch = fetch(as_frame="auto")
    if bunch.target is None or np.ndim(bunch.target) > 1:
        raise ValueError("it does not have one target.")
    X = bunch.data
    X = X if isinstance(X, pd.DataFrame) else pd.DataFrame(X.toarray(), columns=bunch.feature_names)
    return X.assign(**{bunch.target_names[0]: bunch.target})


def _of_bytes(cell: bytes) -> str:
    return cell.decode(errors="backslashreplace")


def _typed(frame: pd.DataFrame) -> Cells:
    frame = frame.rename(columns=lambda name: str(name).strip())
    columns: dict[str, Any] = {}
    for name, column in frame.items():
        held = pd.api.types.infer_dtype(column) if column.dtype == object else ""
        if column.dtype.kind in "fm" or held == "timedelta":  # a duration is its seconds
            columns[name] = as_number(column)
        elif held == "bytes":
            columns[name] = pa.array(
                as_text(column.map(_of_bytes, na_action="ignore")), pa.large_string()
            )
        elif (
            column.dtype == object and column.notna().any() and kinds.guess(column) == kinds.VECTOR
        ):
            entries = as_vectors(column, len(column.dropna().iloc[0])).T
            columns |= {f"{name}[{i}]": entry for i, entry in enumerate(entries)}
        else:
            columns[name] = pa.array(as_text(column), pa.large_string())
    categorical = [name for name, kind in frame.dtypes.items() if kind == "category"]
    return Cells(pa.table(columns), np.arange(1, len(frame) + 1), True, categorical)
