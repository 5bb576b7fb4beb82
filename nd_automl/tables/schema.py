"""What training learned about a file's columns. Later files are read by it, with no new guesses."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from nd_automl.tables import header, numbers, values
from nd_automl.tables.cells import Cells, Options, as_text
from nd_automl.tables.sources import read_pieces

_NO_NUMBER = r"(?i:na|n/a|nan|null)|#[A-Z/0]+[!?]?"


@dataclass
class Schema:
    columns: list[str]  # all of the training file's, in its order
    kinds: dict[str, str]  # those that are features
    target: str
    had_header: bool
    decimal: str | None  # None until the training file is read
    date_format: str | None

    def named(self, cells: Cells, options: Options, others: Sequence[str] = ()) -> Cells:
        """Another file's cells, under the training file's names; with any `others` that it has."""
        if not cells.named:
            first = cells.row(0)
            has_header = options.header
            if has_header is None:
                has_header = self.had_header or any(header.find(n, first) for n in self.kinds)
            if not has_header:
                return self._by_position(cells)
            cells = header.with_names(cells, header=True)
        names = cells.names
        present, trained = set(names), set(self.columns)
        # A training column cannot stand in for another whose name differs only in case.
        spare = [name for name in names if name not in trained]
        found = {
            n: n if n in present else header.find(n, spare)
            for n in [*self.kinds, self.target, *others]
        }
        # Where all of a column's vectors are gaps, it has not been spread over its entries.
        whole = {n: re.sub(r"\[\d+\]$", "", n) for n, own in found.items() if own is None}
        found |= {n: own for n, own in whole.items() if own in present}
        if missing := [name for name in self.kinds if found[name] is None]:
            raise ValueError(
                f"The model needs these columns, which the file lacks: {missing[:10]}. It has "
                f"{names[:10]}. If it has no header, and the training file's order, pass "
                "--no-header; if it has title rows, pass --skip-rows."
            )
        kept = {name: own for name, own in found.items() if own is not None}
        return cells.only_columns([*kept.values()], [*kept])

    def features(self, cells: Cells, options: Options) -> pd.DataFrame:
        frame, decimal = numbers.read(cells, self._numbers, options.decimal, self.decimal)
        self.decimal = self.decimal or decimal
        date_format = options.date_format or self.date_format
        others = [
            values.convert(cells[name], kind, decimal, date_format)
            for name, kind in self.kinds.items()
            if kind != values.NUMBER
        ]
        return pd.concat([frame, *others], axis=1)[[*self.kinds]]

    def in_pieces(self, source: str, options: Options) -> Iterator[tuple[pd.DataFrame, list[int]]]:
        """A file's features a piece at a time, each with the numbers of its empty rows."""
        last, shown = 0, None
        for piece in read_pieces(source, options):
            cells = self.named(piece, options)
            cells = cells.only_rows(cells.rows > last)  # each piece has the first row again
            if options.decimal is None:
                shown = numbers.mark_shown(cells, self._numbers, self.decimal, shown)
            X = self.features(cells, replace(options, decimal=options.decimal or shown))
            yield X, [own for own in piece.empty_rows if own > last]
            last = piece.rows[-1] if len(piece.rows) else last

    @property
    def _numbers(self) -> list[str]:
        return [name for name, kind in self.kinds.items() if kind == values.NUMBER]

    @property
    def column_kinds(self) -> dict[str, str]:
        """For the classifiers, so that they guess nothing again."""
        return {name: kind for name, kind in self.kinds.items() if kind != values.NUMBER}

    def _by_position(self, cells: Cells) -> Cells:
        unlabelled = [name for name in self.columns if name != self.target]
        if len(cells.names) > len(self.columns):
            cells = header.with_names(cells, header=False)
        for names in (self.columns, unlabelled):
            if len(cells.names) == len(names):
                return cells.only_columns(cells.names, names)
        raise ValueError(
            f"A file with no header needs the training file's {len(self.columns)} columns, or "
            f"{len(unlabelled)} without the target; it has {len(cells.names)}."
        )


def labels_in(column: pd.Series) -> pd.Series:
    """The labels as text, without the rows that have none. NA is a label, unless among numbers."""
    text = as_text(column)
    text = text[~text.isin(["", "?"])]
    known = text[~text.str.fullmatch(_NO_NUMBER)]
    if known.nunique() > 1 and values.is_number(known).all():
        whole = known.str.replace(r"\.0$", "", regex=True)
        return known.mask(whole.isin(known.unique()), whole)  # 1.0 beside 1 is the same class
    return text


def respelled(labels: pd.Series, classes: set[str]) -> pd.Series:
    """Test labels in the training file's spelling, where saving again changed only that."""

    def key(label: str) -> str:
        return label.lower() if label.lower() in ("true", "false") else label.removesuffix(".0")

    by_key = {key(label): label for label in sorted(classes)}
    return labels.map(lambda label: label if label in classes else by_key.get(key(label), label))
