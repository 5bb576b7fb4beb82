"""A labelled table, and an account of how it was understood."""

import contextlib
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from nd_automl.columns.kinds import IDENTIFIER, MAX_CLASSES, PRESENCE, TEXT, guess
from nd_automl.tables import header, numbers, values
from nd_automl.tables.cells import Cells, Options, as_text
from nd_automl.tables.labels import labels_in, plain, respelled, strays
from nd_automl.tables.schema import Schema
from nd_automl.tables.sources import read_cells

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|uuid)([\W_]|$))|[a-z](Id|ID)$")
# Reasons to leave a column out.
GROUPS = "it holds the groups"
ROW_NUMBER = "a row number or identifier; use it with --keep"
_IDENTIFIER = "an identifier; use it with --keep or --text"
_FEW = 10  # fewer distinct values prove nothing


@dataclass
class Table:
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    schema: Schema
    remarks: list[str]
    left_out: dict[str, str] | None = None  # with the reasons. A test table has none of its own
    unused: pd.DataFrame = field(default_factory=pd.DataFrame)  # of those, any that may split rows
    dropped: pd.DataFrame = field(default_factory=pd.DataFrame)  # as text, or as dates
    weights: np.ndarray | None = None

    @property
    def notes(self) -> list[str]:
        if self.left_out is None:
            return self.remarks
        return self.remarks + _summary(self.X, self.y, self.schema, self.left_out)

    def without(self, names: list[str], reason: str) -> Self:
        kinds = {name: kind for name, kind in self.schema.kinds.items() if name not in names}
        if not kinds:
            raise ValueError(f"No column is left to learn from but {names}. Use one with --keep.")
        left_out = (self.left_out or {}) | dict.fromkeys(names, reason)
        schema = replace(self.schema, kinds=kinds)
        return (
            replace(self, X=self.X[[*kinds]], schema=schema, left_out=left_out) if names else self
        )


def read_for_training(source: str, options: Options) -> Table:
    cells = read_cells(source, options)
    notes, named = _passed_over(cells), True
    if len(cells.names) < 2:
        raise ValueError(f"{source} has only one column. Name its --delimiter, or use --skip-rows.")
    if not cells.named:
        named = header.has_header(cells) if options.header is None else options.header
        cells = header.with_names(cells, named)
        notes += [] if named else ["No header: the first row is data, and columns are numbered."]
    names = cells.names
    drop, keep, categorical, text = (
        [header.find_column(name, names) for name in given]
        for given in (options.drop, options.keep, options.categorical, options.text)
    )
    groups = options.groups and header.find_column(options.groups, names)
    usable = [name for name in names if name not in drop and name != groups]
    target = header.find_column(options.target, names) if options.target else "".join(usable[-1:])
    if target not in usable:
        raise ValueError("The target must be a column that --drop and --groups do not name.")

    labels = labels_in(cells[target])
    if not options.is_old and (spellings := strays(labels)):
        counts = labels.value_counts()
        merged = [f"{stray!r} ({counts[stray]}) as {own!r}" for stray, own in spellings.items()]
        notes.append(f"Stray spellings are merged: {_some(merged)}.")
        labels = labels.replace(spellings)
    _check_target(labels, target)
    unlabelled = len(cells.rows) - len(labels)
    cells = cells.only_rows(np.isin(cells.rows, labels.index))
    left_out = dict.fromkeys(drop, "as asked") | ({groups: GROUPS} if groups else {})
    told = dict.fromkeys([*cells.categorical, *categorical], values.CATEGORY) | dict.fromkeys(
        text, TEXT
    )
    kinds = {
        name: told.get(name) or _kind_of(cells, name, options)
        for name in names
        if name != target and name not in left_out
    }
    schema = Schema(
        names, kinds, target, named, None, options.date_format, Schema.reading_of(options)
    )
    X = schema.features(cells, options)
    numeric = [name for name, kind in kinds.items() if kind == values.NUMBER]
    arrays = dict(zip(numeric, X[numeric].to_numpy().T, strict=True))
    for name in list(kinds):
        is_open = kinds[name] == values.CATEGORY and name not in categorical
        guessed = guess(X[name]) if is_open and X[name].notna().any() else None
        if guessed == TEXT or (guessed == PRESENCE and name not in keep):
            kinds[name] = guessed
        if name in keep or name in text:
            continue
        if name in arrays:
            reason = _why_not_numbers(arrays[name], name)
        else:
            reason = _why_not(X[name], labels, not options.is_old)
        if reason:
            left_out[name] = reason
            del kinds[name]
    if not kinds:
        raise ValueError(f"No column is left to learn from: {left_out}. Use one with --keep.")
    identifiers = X[[name for name in X if left_out.get(name) in (ROW_NUMBER, _IDENTIFIER)]]

    dropped = pd.DataFrame({name: _as_it_is(cells[name], options) for name in drop}, X.index)

    where = "" if options.target else " (the last column; choose another with --target)"
    notes += [f"{len(X):,} rows. Target: {target!r}{where}."]
    notes += [f"Rows left out for having no label: {unlabelled:,}."] * bool(unlabelled)
    notes += ["The rows' weights count in the fit, and not in the test."] * (
        cells.weights is not None
    )
    y = labels.to_numpy(dtype=object)
    given = as_text(cells[groups]).to_numpy(dtype=object) if groups else None
    return Table(
        X[[*kinds]], y, given, schema, notes, left_out, identifiers, dropped, cells.weights
    )


def _as_it_is(column: pd.Series, options: Options) -> pd.Series:
    """Whatever a dropped column holds is no error."""
    with contextlib.suppress(ValueError):
        if values.kind_of(column, options.date_format) == values.DATE:
            return values.convert(column, values.DATE, ".", options.date_format)
    return values.convert(column, values.CATEGORY, ".", None)


def _passed_over(cells: Cells) -> list[str]:
    return [f"Title rows passed over: {_some([*map(str, cells.titles)])}."] * bool(cells.titles)


def _some(items: list[str]) -> str:
    return ", ".join(items[:8]) + f" and {len(items) - 8} more" * (len(items) > 8)


def read_for_testing(source: str, training: Table, options: Options) -> Table:
    schema = training.schema
    grouping = [name for name, why in (training.left_out or {}).items() if why == GROUPS]
    cells = schema.named(read_cells(source, options), options, grouping)
    if schema.target not in cells.names or (labels := labels_in(cells[schema.target])).empty:
        raise ValueError(f"{source} has no labels in a column {schema.target!r}.")
    unlabelled = len(cells.rows) - len(labels)
    notes = [f"Test rows left out for having no label: {unlabelled:,}."] * bool(unlabelled)
    X = schema.features(cells := cells.only_rows(np.isin(cells.rows, labels.index)), options)
    groups = next((as_text(cells[n]).to_numpy(object) for n in grouping if n in cells.names), None)
    if options.skip_rows or options.skip_lines:
        notes.append(f"The same lines are passed over in {source}.")
    return Table(X, respelled(labels, set(training.y)).to_numpy(object), groups, schema, notes)


def _check_target(labels: pd.Series, target: str) -> None:
    distinct, hint = labels.drop_duplicates(), "Choose the column of classes with --target."
    if len(distinct) < 2:
        raise ValueError(
            f"The target {target!r} needs at least two classes: {list(distinct)}. {hint}"
        )
    fractions = values.is_number(distinct).all() and distinct.str.contains(r"[.,]\d*[1-9]").any()
    if fractions and len(distinct) > min(20, len(labels) / 3):
        raise ValueError(
            f"The target {target!r} looks continuous: {len(distinct):,} values. {hint}"
        )
    if len(distinct) > min(MAX_CLASSES, max(_FEW, 0.7 * len(labels))):
        raise ValueError(
            f"The target {target!r} has {len(distinct):,} distinct values in {len(labels):,} rows, "
            f"so it looks continuous or like an identifier. "
            f"The limit is {MAX_CLASSES:,} classes. {hint}"
        )


def _kind_of(cells: Cells, name: str, options: Options) -> str:
    form = None if options.is_old else options.date_format
    if form and re.fullmatch("(%[YymdHMS]){3,}", form):  # such dates look like numbers
        text = as_text(cells[name])
        text = text[~values.is_gap(text)]
        if (
            len(text)
            and (
                pd.to_datetime(text, format=form, errors="coerce").dt.strftime(form).fillna("")
                == text
            ).all()
        ):
            return values.DATE
    if numbers.is_plain(cells, name):
        return values.NUMBER
    return values.kind_of(cells[name], options.date_format)


def _why_not_numbers(column: np.ndarray, name: str) -> str | None:
    """The reason to leave a number column out, if any."""
    known = column[~np.isnan(column)]
    if not len(known) or (len(known) == len(column) and known.min() == known.max()):
        return "constant" if len(known) else "empty"
    if (known != known.round()).any() or (count := len(np.unique(known))) < _FEW:
        return None
    steps, distinct = np.diff(known), count / len(column)
    in_order = steps.min() >= 0 or steps.max() <= 0
    counts_rows = distinct >= 0.9 and (in_order or np.ptp(known) < 1.2 * len(column))
    if counts_rows or (distinct >= 0.25 and _ID_NAME.search(name)):
        return ROW_NUMBER
    return None


def _why_not(column: pd.Series, labels: pd.Series, free_text: bool) -> str | None:
    """The reason to leave a column of dates or strings out, if any."""
    if column.nunique(dropna=False) < 2:
        return "empty" if column.isna().all() else "constant"
    known = column.dropna()
    if known.nunique() < _FEW:
        return None
    if column.dtype.kind == "M":
        in_order = known.is_monotonic_increasing or known.is_monotonic_decreasing
        by_class = (labels != labels.shift(fill_value="")).sum() == labels.nunique()
        return "it follows the order of a file sorted by class" if in_order and by_class else None
    if not free_text:
        return "this run began without it" if known.nunique() >= 0.9 * len(column) else None
    if guess(column) == IDENTIFIER:
        return _IDENTIFIER
    return None


def _summary(
    X: pd.DataFrame, labels: np.ndarray, schema: Schema, left_out: dict[str, str]
) -> list[str]:
    counts = Counter(labels.tolist()).most_common()
    notes = [f"{len(counts)} classes: {_some([f'{label} ({n:,})' for label, n in counts])}."]
    spellings = Counter(plain(label) for label, _ in counts)
    if alike := sorted(label for label, _ in counts if spellings[plain(label)] > 1):
        notes.append(f"These labels are alike, but kept as different classes: {_some(alike)}.")
    for kind in (values.NUMBER, values.CATEGORY, TEXT, values.DATE):
        if names := [name for name, own in schema.kinds.items() if own == kind]:
            notes.append(f"{kind.capitalize()} columns ({len(names)}): {_some(names)}.")
    if names := [name for name, own in schema.kinds.items() if own == PRESENCE]:
        notes.append(f"Of these identifiers, only whether a row has one is used: {_some(names)}.")
    if schema.decimal == ",":
        notes.append("Numbers have decimal commas.")
    if gaps := [f"{name} ({n:,})" for name, n in X.isna().sum().items() if n]:
        notes.append(f"Missing values: {_some(gaps)}.")
    for reason in dict.fromkeys(left_out.values()):
        notes.append(
            f"Left out {_some([repr(n) for n, r in left_out.items() if r == reason])}: {reason}."
        )
    return notes
