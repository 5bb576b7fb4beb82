"""Splitting rows: by class where that is possible, and never through a group."""

import warnings

import numpy as np
from sklearn.model_selection import GroupKFold, KFold, StratifiedGroupKFold, StratifiedKFold

from nd_automl.learners.training import Problem

Fold = tuple[np.ndarray, np.ndarray]


def make_folds(problem: Problem, n_folds: int, seed: int | None) -> list[Fold]:
    """Up to `n_folds` folds, shuffled if there is a seed. None if the rows cannot be split."""
    if problem.groups is None or problem.has_clusters:
        return _folds(problem.y, problem.groups, n_folds, seed)
    # Copies are split as the rows that they were made from would be.
    _, firsts, original = np.unique(problem.groups, return_index=True, return_inverse=True)
    marks = (np.isin(original, held) for _, held in _folds(problem.y[firsts], None, n_folds, seed))
    return [(np.flatnonzero(~held), np.flatnonzero(held)) for held in marks]


def _folds(y: np.ndarray, groups: np.ndarray | None, n_folds: int, seed: int | None) -> list[Fold]:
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


def kept_whole(folds: list[Fold], groups: np.ndarray) -> list[Fold]:
    """Folds that were made with no regard to groups. Each group follows one of its rows."""
    order = np.random.default_rng(0).permutation(len(groups))
    _, firsts, group = np.unique(groups[order], return_index=True, return_inverse=True)
    leader = np.empty_like(order)
    leader[order] = order[firsts][group]
    return [
        (np.flatnonzero(np.isin(leader, train)), np.flatnonzero(np.isin(leader, held)))
        for train, held in folds
    ]
