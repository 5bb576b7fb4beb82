"""Splitting rows: by class where that is possible, and never through a group."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(
    y: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int | None
) -> list[Fold]:
    """Up to `n_folds` folds, shuffled if there is a seed. None if the rows cannot be split."""
    largest = int(np.bincount(y).max())
    n_groups = len(y) if groups is None else len(np.unique(groups))
    n_folds = min(n_folds, n_groups, max(largest, 2))
    if n_folds < 2:
        return []
    if groups is None:
        kind = StratifiedKFold if largest > 1 else KFold
    else:
        # Stratifying loops over the groups in Python, and many groups even out by themselves.
        kind = StratifiedGroupKFold if largest > 1 and n_groups <= 2000 else GroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # rare classes are reported once, by name
        folds = kind(n_folds, shuffle=seed is not None, random_state=seed).split(y, y, groups)
        return [(train, test) for train, test in folds if len(train) and len(test)]
