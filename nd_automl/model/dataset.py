"""The user's data, checked, with labels turned into class indices."""

import numbers
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d

from nd_automl.columns import kinds, values
from nd_automl.columns.kinds import GROUP, MAX_CLASSES
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners.training import Problem, take
from nd_automl.model.copies import find_copies

_WIDE = 1000  # columns


class AuditWarning(UserWarning):
    """A check has changed how rows are split, or has found a column that is too good."""


class Labelled(NamedTuple):
    """What `fit` was given, unchecked."""

    X: Any
    y: Any
    sample_weight: Any
    groups: Any

    def take(self, rows: np.ndarray) -> "Labelled":
        X, *others = self
        rest = (
            take(own if hasattr(own, "iloc") else np.asarray(own), rows) if np.ndim(own) else own
            for own in others
        )
        return Labelled(take(check_features(X), rows), *rest)


@dataclass(frozen=True)
class Dataset:
    problem: Problem
    classes: np.ndarray
    hierarchy: Hierarchy
    told_kinds: Mapping[Any, str] = field(default_factory=dict)  # the user's `column_kinds`
    given_groups: np.ndarray | None = None  # the problem has those that the rows show too
    copies: np.ndarray | None = None  # a number for each row, which its copies share

    @classmethod
    def check(
        cls,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        groups: Any = None,
        class_weight: Any = None,
        random_state: Any = None,
        column_kinds: Mapping[Any, str] | None = None,
        taxonomy: Any = None,
        order: Any = None,
    ) -> Self:
        X = check_features(X)
        classes, codes = _encode_labels(y)
        if groups is not None:
            groups = pd.factorize(np.asarray(groups).ravel(), sort=True, use_na_sentinel=False)[0]
        weights = _weights(sample_weight, class_weight, classes, codes)
        check_consistent_length(X, codes, groups)
        own = kinds.of_table(X, column_kinds)
        seed, given = as_seed(random_state), _weights(sample_weight, None, classes, codes)
        problem = Problem(X, codes, weights, groups, len(classes), seed, own, given)
        if np.count_nonzero(problem.totals) < 2:
            raise ValueError("Only one class has rows with weight; at least two classes must.")
        hierarchy = Hierarchy.check(classes.tolist(), taxonomy, order)
        return cls(problem, classes, hierarchy, column_kinds or {}, groups).regrouped()

    @property
    def is_said_independent(self) -> bool:
        """Groups of one row each say so."""
        groups = self.given_groups
        return groups is not None and groups.max() + 1 == len(groups)

    def as_given(self) -> Self:
        """With no groups but the user's."""
        groups = None if self.is_said_independent else self.given_groups
        problem = replace(self.problem, groups=groups, only_copies=False)
        return replace(self, problem=problem, copies=None)

    def regrouped(self) -> Self:
        """With the given groups, those of the `group` columns and the copies, all kept whole."""
        problem = self.problem
        if self.is_said_independent:
            return self.as_given()
        columns = [values.column_at(problem.X, j) for j in kinds.positions(problem.kinds, GROUP)]
        wanted = [self.given_groups, *(pd.factorize(column)[0] for column in columns)]
        wanted = [own for own in wanted if own is not None]
        groups = joined([*wanted, copies]) if (copies := find_copies(problem)) is not None else None
        if groups is None or (wanted and _largest(groups) > max(_largest(joined(wanted)), 0.5)):
            groups = joined(wanted)  # a few copies must not chain large groups into one
        problem = replace(problem, groups=groups, only_copies=not wanted)
        return replace(self, problem=problem, copies=copies)

    def ranked(self) -> Self:
        """With the classes numbered by size, and equals by their first rows.

        Searches and fits work on this, so that no random draw or tie depends on a label's name.
        """
        problem, k = self.problem, self.problem.n_classes
        firsts = np.full(k, len(problem.y))
        np.minimum.at(firsts, problem.y, np.arange(len(problem.y)))
        sizes = np.bincount(problem.y, problem.sample_weights, k)
        return self._in_order(np.lexsort((firsts, -sizes)))

    def by_label(self) -> Self:
        """With the classes sorted, as users see them."""
        return self._in_order(np.argsort(places_when_sorted(self.classes)))

    def _in_order(self, order: np.ndarray) -> Self:
        problem = replace(self.problem, y=np.argsort(order)[self.problem.y])
        hierarchy = replace(self.hierarchy, labels=[self.hierarchy.labels[i] for i in order])
        return replace(self, problem=problem, classes=self.classes[order], hierarchy=hierarchy)

    def take(self, rows: np.ndarray) -> Self:
        picked = {name: take(getattr(self, name), rows) for name in ("given_groups", "copies")}
        return replace(self, problem=self.problem.take(rows), **picked)

    @property
    def labels(self) -> list[Any]:
        return self.classes.tolist()

    @cached_property
    def names(self) -> list[Any]:
        """Of the columns; in an array, their positions."""
        X = values.as_table(self.problem.X)
        return X.columns.tolist() if isinstance(X, pd.DataFrame) else list(range(X.shape[1]))

    @property
    def kinds(self) -> dict[Any, str]:
        """Each column's kind, by its name. A matrix of numbers has none."""
        return dict(zip(self.names, self.problem.kinds or (), strict=False))

    @property
    def named_kinds(self) -> dict[Any, str]:
        """The `column_kinds` with which a refit on other rows reads the table the same way."""
        return {
            name: kind
            for name, kind in self.kinds.items()
            if kind != kinds.NUMBER or name in self.told_kinds
        }


def places_when_sorted(classes: np.ndarray) -> np.ndarray:
    return pd.factorize(classes, sort=True)[0]


def joined(groupings: list[Any]) -> Any:
    """The smallest groups that keep each of these whole. A row of group -1 is in none."""
    if not groupings or (len(groupings) == 1 and groupings[0].min() >= 0):
        return groupings[0] if groupings else None
    n = len(groupings[0])
    ends = np.concatenate([own + (1 + i) * n for i, own in enumerate(groupings)])
    rows, has = np.tile(np.arange(n), len(groupings)), np.concatenate(groupings) >= 0
    links = sparse.coo_array((has[has], (rows[has], ends[has])), (n + len(ends),) * 2)
    return pd.factorize(connected_components(links, directed=False)[1][:n])[0]


def _largest(groups: np.ndarray) -> float:
    return np.bincount(groups).max() / len(groups)


def warn_of_left_out(dataset: Dataset) -> None:
    """Say which columns the catalogue's learners will not see, unless the user said so."""
    guessed = {
        name: kind
        for name, kind in dataset.kinds.items()
        if kind in (kinds.IDENTIFIER, kinds.EMPTY, kinds.PRESENCE)
        and name not in dataset.told_kinds
    }
    if guessed:
        warnings.warn(
            f"These columns' values are left out: {dict(list(guessed.items())[:20])}"
            f"{' and more' * (len(guessed) > 20)}. To use one, name its kind in "
            "column_kinds, such as 'text' or 'number', or convert it to numbers or dates.",
            stacklevel=3,
        )


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_features(X: Any) -> Any:
    """X in a form whose rows can be picked. Frames and lists of documents stay as they are."""
    if hasattr(X, "to_pandas"):  # polars or Arrow, whose dates would become bare integers
        X = X.to_pandas()
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, got shape {X.shape}.")
        # A copy joins the columns into blocks, so that picking rows is not done column by column.
        return X.copy() if X.shape[1] > _WIDE else X
    if isinstance(X, list | pd.Series | np.ndarray) and np.shape(X[:1]) == (1,):
        if any(isinstance(value, str | dict) for value in X):
            return X
    elif isinstance(X, list) and X and any(isinstance(value, str) for value in X[0]):
        X = np.array(X, dtype=object)  # or NumPy would turn its numbers into text
    return check_array(X, accept_sparse=["csr", "csc"], dtype=None, ensure_all_finite=False)


def _encode_labels(y: Any) -> tuple[np.ndarray, np.ndarray]:
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    if isinstance(y, pd.Series) and not y.isna().any():
        y = y.to_numpy()  # scikit-learn would turn nullable integers and booleans into floats
    y = column_or_1d(y, warn=True)
    if (gaps := pd.isna(y)).any():
        raise ValueError(f"Input y contains NaN: {gaps.sum()} rows have no label. Drop them first.")
    codes, classes = pd.factorize(y, sort=True)
    if any(isinstance(c, float | np.floating) and not float(c).is_integer() for c in classes):
        raise ValueError(
            f"Unknown label type: the target looks continuous, with {len(classes):,} values such "
            f"as {classes[:3].tolist()}. Classification needs classes."
        )
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"The target has {len(classes):,} distinct values, and the limit is {MAX_CLASSES:,} "
            "classes. Is it continuous, or an identifier?"
        )
    if len(classes) < 2:
        raise ValueError(f"At least two classes are needed, got one class: {classes.tolist()}.")
    if len({str(c) for c in classes}) < len(classes):
        raise ValueError("Some labels differ only in type, such as 1 and '1'. Use one type.")
    return np.asarray(classes, dtype=y.dtype), codes


def _weights(
    sample_weight: Any, class_weight: Any, classes: np.ndarray, y: np.ndarray
) -> np.ndarray | None:
    if sample_weight is None and class_weight is None:
        return None
    weights = np.ones(len(y))
    if sample_weight is not None:
        given = np.asarray(sample_weight, dtype=float)
        if given.ndim and given.shape != y.shape:
            raise ValueError(f"sample_weight must have shape {y.shape}, got {given.shape}.")
        weights *= given
    if isinstance(class_weight, Mapping):
        # A fold may lack a class. Only where another has no weight is that more likely a slip.
        unknown = [label for label in class_weight if label not in classes.tolist()]
        if unknown and any(label not in class_weight for label in classes.tolist()):
            raise ValueError(f"class_weight names labels that are not classes: {unknown}.")
        weights *= np.array([class_weight.get(label, 1.0) for label in classes.tolist()])[y]
    elif class_weight == "balanced":
        totals = np.bincount(y, weights)
        weights *= totals.sum() / np.count_nonzero(totals) / np.where(totals, totals, 1)[y]
    elif class_weight is not None:
        raise ValueError(f"class_weight must be 'balanced' or a dict, got {class_weight!r}.")
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise ValueError("Weights must be finite and not negative.")
    if not weights.any():
        raise ValueError("Every sample weight is zero.")
    return weights
