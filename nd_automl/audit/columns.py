"""Columns that fix the class alone: identifiers, which new rows will not share, and giveaways."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.columns import kinds, values
from nd_automl.learners.training import Problem, subsample
from nd_automl.model import Dataset

_CELLS, _ROWS = 500_000, (60, 20_000)  # screened
_STRAY = 0.07  # of the disagreements that chance would give: about 96% of the rows are right
_STRAY_IF_NAMED = 0.14  # about 93% are, in a column whose name says that it is an identifier
_FEWEST_PAIRS = 10  # that chance would have made disagree
_MOST_TESTED = 20  # columns, on all rows
_LEVELS_PER_CLASS, _FEWEST_LEVELS, _FEWEST_NAMED = 2, 20, 8
_FAR_MORE = 10
_MOST_OF_ONE = 0.2  # of the rows, for one value of an identifier

# No table can show whether its values will come again, so the column's name has a say.
_SUBJECT = re.compile(
    r"\b(patient|subject|participant|person|user|customer|speaker|writer|recording|session|device"
    r"|animal|specimen|serial|mrn|id|uuid)\b|[a-z]{4}id$|^(full |last |sur)?name$"
)
_SERIAL = re.compile(r"\bserial\b")
_KIND = re.compile(
    r"\b(store|shop|branch|aircraft|tail|tailnum|product|item|sku|zip|postcode|type|category"
    r"|model|title)\b"
)
_ROW_NUMBER = re.compile(r"(?i)^(unnamed|index|idx|row)")
_CODE = re.compile(r"code\b")


class Screen(NamedTuple):
    """For each column, from the rows that are next to each other when sorted by it."""

    columns: np.ndarray
    may_fix: np.ndarray  # its equal values may have one class
    gives_away: np.ndarray

    @classmethod
    def of(cls, problem: Problem) -> "Screen":
        X, own = values.as_table(problem.X), problem.kinds
        if sparse.issparse(X):
            return cls(np.zeros(0, int), np.zeros(0, bool), np.zeros(0, bool))
        size = int(np.clip(_CELLS / X.shape[1], *_ROWS))
        rows = np.random.default_rng(0).permutation(subsample(problem.y, size, 0))
        columns, table = _as_numbers(problem.take(rows).X, own)
        order = np.argsort(table, axis=1)
        table, y = np.take_along_axis(table, order, axis=1), problem.y[rows][order]
        differ, tied = y[:, 1:] != y[:, :-1], table[:, 1:] == table[:, :-1]
        by_chance = 1 - (np.bincount(y[0] if len(y) else [0]) / len(rows))[y[:, 1:]]
        may_fix = (differ & tied).sum(axis=1) <= 2 * _STRAY * (by_chance * tied).sum(axis=1) + 2

        if problem.groups is not None:  # that a group's rows agree says nothing of the column
            groups = problem.groups[rows][order]
            apart = groups[:, 1:] != groups[:, :-1]
            differ, by_chance = differ & apart, by_chance * apart
        borders, all_pairs = len(np.unique(problem.y[rows])) - 1, by_chance.sum(axis=1)
        by_size = differ.sum(axis=1) <= borders + _STRAY * (all_pairs - borders)
        tied_pairs = (by_chance * tied).sum(axis=1)
        by_value = (differ & tied).sum(axis=1) <= _STRAY * tied_pairs
        by_value &= tied_pairs >= 0.7 * all_pairs
        is_sure = all_pairs >= 3 * borders + _FEWEST_PAIRS
        return cls(columns, may_fix, is_sure & (by_size | by_value))


def _as_numbers(X: object, own: tuple[str, ...] | None) -> tuple[np.ndarray, np.ndarray]:
    """The columns that can be sorted, and their values with a row for each."""
    X = values.as_table(X)
    numbers = list(range(X.shape[1])) if own is None else kinds.positions(own, kinds.NUMBER)
    dates = kinds.positions(own, kinds.DATE)
    coded = kinds.positions(own, kinds.CATEGORY, kinds.TEXT, kinds.IDENTIFIER, kinds.PRESENCE)
    codes = [values.factorize(values.column_at(X, j))[0] for j in coded]
    table = [values.as_numbers(X, numbers, "float64").T, *(values.seconds_at(X, j) for j in dates)]
    table += [np.where(own < 0, np.nan, own) for own in codes]
    return np.array(numbers + dates + coded, int), np.vstack(table)


def identifiers(dataset: Dataset, screen: Screen) -> list[int]:
    """The columns whose values repeat and fix the class, and are not said to be features."""
    problem, names = dataset.problem, dataset.names
    rows = np.arange(len(problem.y))
    if dataset.copies is not None:
        rows = np.unique(dataset.copies, return_index=True)[1]
    kind_of = problem.kinds or (kinds.NUMBER,) * len(names)
    open_ = [
        j
        for j, may_fix in zip(screen.columns.tolist(), screen.may_fix, strict=True)
        if (may_fix or says_subject(names[j]))
        and dataset.told_kinds.get(names[j], kinds.IDENTIFIER) in (kinds.IDENTIFIER, kinds.PRESENCE)
        and kind_of[j] != kinds.DATE
        and says_subject(names[j]) is not False
    ]
    open_.sort(key=lambda j: (not says_subject(names[j]), kind_of[j] == kinds.NUMBER))
    found: list[int] = []
    for j in open_[:_MOST_TESTED]:
        column, is_named = values.column_at(problem.X, j).iloc[rows], says_subject(names[j])
        # A subject's other numbers, such as its weight, fix the class as well as its name does.
        is_spare = kind_of[j] == kinds.NUMBER and (found or problem.has_clusters)
        is_alike = is_named or (
            not is_spare and _looks_like_one(column, kind_of[j], problem.y[rows])
        )
        if is_alike and _fixes_the_class(column, problem.y[rows], bool(is_named)):
            found.append(j)
    return found


def row_numbers(dataset: Dataset, screen: Screen) -> list[int]:
    """The columns that give the class away only as the file was sorted by it, and numbered."""
    X, names = dataset.problem.X, dataset.names
    return [
        j
        for j in screen.columns[screen.gives_away].tolist()
        if names[j] not in dataset.told_kinds
        and (says_subject(names[j]) or _ROW_NUMBER.search(str(names[j])))
        and dataset.kinds.get(names[j], kinds.NUMBER) == kinds.NUMBER
        and values.could_number_rows(values.column_at(X, j))
    ]


def recurring_codes(dataset: Dataset) -> list[int]:
    """The features that could be taken for identifiers, and are assumed to come again."""
    problem, names = dataset.problem, dataset.names
    return [
        j
        for j in kinds.positions(problem.kinds, kinds.CATEGORY, kinds.NUMBER)
        if names[j] not in dataset.told_kinds
        and (says_subject(names[j]) or (problem.kinds or ())[j] == kinds.CATEGORY)
        and (count := (column := values.column_at(problem.X, j)).nunique()) < len(column) / 2
        and count > (_FEWEST_LEVELS if says_subject(names[j]) else kinds.FEW_LEVELS)
    ]


def says_subject(name: object) -> bool | None:
    """False for the name of a code, and None for one that says neither."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_\d]+", " ", str(name)).lower().strip()
    if _KIND.search(words):
        return bool(_SERIAL.search(words))
    return True if _SUBJECT.search(words) else False if _CODE.search(words) else None


def _looks_like_one(column: pd.Series, kind: str, y: np.ndarray) -> bool:
    known, y = column.dropna(), y[column.notna().to_numpy()]
    if kind == kinds.NUMBER:  # whole numbers, whose size does not tell the class
        numbers = values.as_number(known)
        by_size = y[np.unique(numbers, return_index=True)[1]]
        changes, shares = np.mean(np.diff(by_size, append=-1) != 0), np.bincount(y) / max(len(y), 1)
        return bool((numbers == numbers.round()).all() and changes > (1 - shares @ shares) / 2)
    codes, levels = values.factorize(known)
    is_in_runs = np.count_nonzero(np.diff(codes)) < 1.2 * len(levels)
    has_digits = np.mean([any(map(str.isdigit, level)) for level in levels[:1000]]) > 0.75
    return kind != kinds.TEXT and bool(is_in_runs or has_digits)


def _fixes_the_class(column: pd.Series, y: np.ndarray, is_named: bool) -> bool:
    codes = pd.factorize(column)[0]
    sizes = np.bincount(codes + 1)[codes + 1]
    # A value that far more rows have than any other stands for a gap, as "unknown" does.
    kept = (codes >= 0) & (sizes <= _FAR_MORE * np.median(sizes))
    codes, y = pd.factorize(codes[kept])[0], y[kept]
    counts, n_classes = np.bincount(codes), len(np.unique(y))
    fewest = max(_LEVELS_PER_CLASS * n_classes, _FEWEST_NAMED if is_named else _FEWEST_LEVELS)
    if len(counts) < fewest or counts.max() > _MOST_OF_ONE * len(y):
        return False
    cells = pd.factorize(codes * (y.max() + 1) + y)[0]
    others, alike = counts[codes] - 1, np.bincount(cells)[cells] - 1
    by_chance = (1 - np.bincount(y)[y] / len(y)) @ (others > 0)
    strays = np.sum((others - alike) / np.maximum(others, 1))
    return bool(
        by_chance >= 2 * _FEWEST_PAIRS
        and strays <= (_STRAY_IF_NAMED if is_named else _STRAY) * by_chance
    )
