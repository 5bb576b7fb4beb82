"""What training learned about a file's columns. Later files are read by it, with no new guesses."""

import difflib
import itertools
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from nd_automl.tables import header, numbers, titles, values
from nd_automl.tables.cells import Cells, Options
from nd_automl.tables.sources import read_pieces

_REMEMBERED = ("encoding", "delimiter", "decimal", "sheet", "skip_rows", "skip_lines")


@dataclass
class Schema:
    columns: list[str]  # all of the training file's, in its order
    kinds: dict[str, str]  # those that are features
    target: str
    had_header: bool
    decimal: str | None  # None until the training file is read
    date_format: str | None
    reading: dict[str, Any] = field(default_factory=dict)  # the options that the file needed

    @staticmethod
    def reading_of(options: Options) -> dict[str, Any]:
        return {name: own for name in _REMEMBERED if (own := getattr(options, name))}

    def named(self, cells: Cells, options: Options, others: Sequence[str] = ()) -> Cells:
        """Another file's cells, under the training file's names; with any `others` that it has."""
        is_typed = cells.named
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
                f"{names[:10]}. {'' if is_typed else self._hint(cells, missing)}".strip()
            )
        kept = {name: own for name, own in found.items() if own is not None}
        return cells.only_columns([*kept.values()], [*kept])

    def _hint(self, cells: Cells, missing: list[str]) -> str:
        """Only what would help this file."""
        for place in range(min(len(cells.rows), titles.LOOKED_AT)):
            if all(header.find(name, [*map(str, cells.row(place))]) for name in missing):
                row = cells.rows[place]
                return f"Row {row} names them, so pass --skip-rows {row - 1}."
        if len(cells.names) == 1 and (mark := re.search(r"[^\w\s]", cells.names[0])):
            return f"If its cells are parted by {mark[0]}, pass --delimiter {shlex.quote(mark[0])}."
        has_width = len(self.columns) - len(cells.names) in (0, 1)
        if len(missing) == len(self.kinds) and has_width:
            return "If it has no header, and the training file's order, pass --no-header."
        spare = [name for name in cells.names if name not in self.columns]
        near = difflib.get_close_matches(missing[0], spare, 1)
        return f"Is {near[0]!r} meant to be {missing[0]!r}?" if near else ""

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

    def ways_to_read(self, options: Options) -> Iterator[dict[str, Any]]:
        """The training file's options that are not given, fewest first: this file may be clean.

        Bytes in one encoding are mostly valid in another, so only UTF-8 goes before training's.
        """
        known = {name: own for name, own in self.reading.items() if not getattr(options, name)}
        encodings = (
            [{"encoding": own} for own in ("utf-8", known.pop("encoding"))]
            if "encoding" in known
            else []
        )
        for count in range(len(known) + 1):
            for names in itertools.combinations(known, count):
                for encoding in [*encodings, {}]:
                    yield encoding | {name: known[name] for name in names}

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
