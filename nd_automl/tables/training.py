"""A labelled table, and an account of how it was understood."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from nd_automl.model.dataset import MAX_CLASSES
from nd_automl.tables import header, values
from nd_automl.tables.cells import Options, as_text, read_cells
from nd_automl.tables.schema import Schema, labels_in, respelled

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|idx|uuid)([\W_]|$))|[a-z](Id|ID)$")
_FEW = 10  # fewer distinct values prove nothing


@dataclass
class Table:
    X: pd.DataFrame
    y: np.ndarray
    groups: np.ndarray | None
    schema: Schema
    notes: list[str]


def read_for_training(source: str, options: Options) -> Table:
    cells = read_cells(source, options)
    frame, notes, named = cells.frame, [], True
    if frame.shape[1] < 2:
        raise ValueError(f"{source} has only one column. Name its --delimiter, or use --skip-rows.")
    if not cells.named:
        named = header.has_header(frame) if options.header is None else options.header
        frame = header.with_names(frame, named)
        notes += [] if named else ["No header: the first row is data, and columns are numbered."]
    names = list(frame.columns)
    drop, keep, categorical = (
        [_column(name, names) for name in given]
        for given in (options.drop, options.keep, options.categorical)
    )
    groups = options.groups and _column(options.groups, names)
    usable = [name for name in names if name not in drop and name != groups]
    target = _column(options.target, names) if options.target else "".join(usable[-1:])
    if target not in usable:
        raise ValueError("The target must be a column that --drop and --groups do not name.")

    labels = labels_in(frame[target])
    _check_target(labels, target)
    unlabelled, frame = len(frame) - len(labels), frame.loc[labels.index]
    left_out = dict.fromkeys(drop, "as asked") | ({groups: "it holds the groups"} if groups else {})
    kinds = {
        name: values.CATEGORY
        if name in categorical or name in cells.categorical
        else values.kind_of(frame[name], options.date_format)
        for name in names
        if name != target and name not in left_out
    }
    numbers = [frame[name] for name, kind in kinds.items() if kind == values.NUMBER]
    decimal = options.decimal or values.decimal_mark(numbers, None)
    schema = Schema(names, kinds, target, named, decimal, options.date_format)
    X = schema.features(frame, options)
    for name in list(kinds):
        if name not in keep and (reason := _reason_to_leave_out(X[name], labels)):
            left_out[name] = reason
            del kinds[name]
    if not kinds:
        raise ValueError(f"No column is left to learn from: {left_out}. Use one with --keep.")
    X = X[list(kinds)]

    where = "" if options.target else " (the last column; choose another with --target)"
    notes += [
        f"{len(X):,} rows. Target: {target!r}{where}.",
        *_summary(X, labels, schema, left_out),
    ]
    notes += [f"Rows left out for having no label: {unlabelled:,}."] * bool(unlabelled)
    y = labels.to_numpy(dtype=object)
    return Table(
        X, y, as_text(frame[groups]).to_numpy(dtype=object) if groups else None, schema, notes
    )


def read_for_testing(source: str, training: Table, options: Options) -> Table:
    schema = training.schema
    frame = schema.named(read_cells(source, options), options)
    if schema.target not in frame or (labels := labels_in(frame[schema.target])).empty:
        raise ValueError(f"{source} has no labels in a column {schema.target!r}.")
    notes = [f"Test rows left out for having no label: {len(frame) - len(labels):,}."] * (
        len(frame) > len(labels)
    )
    X = schema.features(frame.loc[labels.index], options)
    if options.skip_rows or options.skip_lines:
        notes.append(f"The same lines are passed over in {source}.")
    return Table(X, respelled(labels, set(training.y)).to_numpy(dtype=object), None, schema, notes)


def _column(name: str, names: list[str]) -> str:
    found = header.find(name, names) or header.find(f"column {name}", names)
    if found is None:
        raise ValueError(f"There is no column {name!r}. The columns are {names[:30]}.")
    return found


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


def _reason_to_leave_out(column: pd.Series, labels: pd.Series) -> str | None:
    if column.nunique(dropna=False) < 2:
        return "empty" if column.isna().all() else "constant"
    known = column.dropna()
    distinct, is_text = known.nunique() / len(column), column.dtype == "category"
    if known.nunique() < _FEW:
        return None
    in_order = known.is_monotonic_increasing or known.is_monotonic_decreasing
    if column.dtype.kind == "M":
        by_class = (labels != labels.shift(fill_value="")).sum() == labels.nunique()
        return "it follows the order of a file sorted by class" if in_order and by_class else None
    if is_text and distinct >= 0.9:
        return "an identifier or free text; use it with --keep"
    if not is_text and not (known % 1 == 0).all():
        return None
    counts_rows = distinct >= 0.9 and (in_order or np.ptp(known) < 1.2 * len(column))
    if counts_rows or (distinct >= 0.25 and _ID_NAME.search(str(column.name))):
        return "a row number or identifier; use it with --keep"
    return None


def _summary(
    X: pd.DataFrame, labels: pd.Series, schema: Schema, left_out: dict[str, str]
) -> list[str]:
    def some(items: list[str]) -> str:
        return ", ".join(items[:8]) + f" and {len(items) - 8} more" * (len(items) > 8)

    counts = Counter(labels.tolist()).most_common()
    notes = [f"{len(counts)} classes: {some([f'{label} ({n:,})' for label, n in counts])}."]
    spellings = Counter(label.casefold().rstrip(".") for label, _ in counts)
    if alike := sorted(label for label, _ in counts if spellings[label.casefold().rstrip(".")] > 1):
        notes.append(f"These labels are alike, but kept as different classes: {some(alike)}.")
    for kind in (values.NUMBER, values.CATEGORY, values.DATE):
        if names := [name for name, own in schema.kinds.items() if own == kind]:
            notes.append(f"{kind.capitalize()} columns ({len(names)}): {some(names)}.")
    if schema.decimal == ",":
        notes.append("Numbers have decimal commas.")
    if gaps := [f"{name} ({n:,})" for name, n in X.isna().sum().items() if n]:
        notes.append(f"Missing values: {some(gaps)}.")
    for reason in dict.fromkeys(left_out.values()):
        notes.append(
            f"Left out {some([repr(n) for n, r in left_out.items() if r == reason])}: {reason}."
        )
    return notes
