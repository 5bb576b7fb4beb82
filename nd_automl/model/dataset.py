"""The user's data, checked, with labels turned into class indices."""

import numbers
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d

from nd_automl.learners.training import Problem

MAX_CLASSES = 5000


@dataclass(frozen=True)
class Dataset:
    problem: Problem
    classes: np.ndarray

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
    ) -> Self:
        X = check_features(X)
        classes, codes = _encode_labels(y)
        if groups is not None:
            groups = pd.factorize(np.asarray(groups).ravel(), sort=True, use_na_sentinel=False)[0]
        weights = _weights(sample_weight, class_weight, classes, codes)
        check_consistent_length(X, codes, groups)
        problem = Problem(X, codes, weights, groups, len(classes), as_seed(random_state))
        if np.count_nonzero(problem.totals) < 2:
            raise ValueError("Only one class has rows with weight; at least two classes must.")
        return cls(problem, classes)

    @property
    def labels(self) -> list[Any]:
        return self.classes.tolist()


def as_seed(random_state: Any) -> int:
    if isinstance(random_state, numbers.Integral):
        return int(random_state)
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**31 - 1))
    return int(check_random_state(random_state).randint(2**31 - 1))


def check_features(X: Any) -> Any:
    """X in a form whose rows can be picked. Frames and lists of documents stay as they are."""
    if isinstance(X, pd.DataFrame):
        if 0 in X.shape:
            raise ValueError(f"X needs at least one row and one column, got shape {X.shape}.")
        return X
    if isinstance(X, list | pd.Series | np.ndarray) and np.shape(X[:1]) == (1,):
        if isinstance(next(iter(X)), str | dict):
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
        if unknown := [label for label in class_weight if label not in classes.tolist()]:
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
