"""Which equal rows are copies of one record, and which are alike by chance.

Two things tell them apart. Chance gives near misses too: where rows agree in every column, more
rows agree in most. And chance gives counts that are a mixture of Poisson's, with no spike at one
count, such as "every row twice".
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from nd_automl.columns import kinds
from nd_automl.learners.training import Problem
from nd_automl.model.row_keys import RowKeys, is_shared

_FEWEST = 5  # distinct rows that repeat. Fewer prove nothing, and change little
_MOST_PER_ROW = 10  # where the mean row recurs more often, the table looks values up
_MOST_TIMES = 5  # that a table of few values is taken to have been repeated
_COMMON = 5  # times its class's usual copies: such a row is a template, which will recur
_STACKED = 0.25  # of the rows
_AS_OFTEN = 0.75  # as any row, a repeated one must have no near miss
_BEYOND_CHANCE, _Z = 4, 3.0


def find_copies(problem: Problem) -> np.ndarray | None:
    """A number for each row, which its copies share; or None if no row has any."""
    own = problem.kinds or ()
    if own == (kinds.CATEGORY,):  # its levels are meant to recur
        return None
    found = _among_all_columns(problem, least_share=0.0)
    if found is None and kinds.CATEGORY in own and {kinds.NUMBER, kinds.TEXT} & {*own}:
        # Exports that are stacked have a column that says which each row is from.
        rest = tuple(kinds.IDENTIFIER if kind == kinds.CATEGORY else kind for kind in own)
        return _among_all_columns(replace(problem, kinds=rest), _STACKED)
    return found


def _among_all_columns(problem: Problem, least_share: float) -> np.ndarray | None:
    """At least this share of the rows must be copies that chance cannot have made."""
    try:
        keys = RowKeys(problem)
        pattern = pd.factorize(keys.whole())[0]
    except (TypeError, ValueError):  # only a user's own estimator can read this X
        return None
    counts = np.bincount(pattern)
    if np.count_nonzero(counts > 1) < _FEWEST or len(counts) > (1 - least_share) * len(pattern):
        return None
    cell = pd.factorize(pattern * problem.n_classes + problem.y)[0]
    sizes, firsts = np.bincount(cell), np.unique(pattern, return_index=True)[1]
    is_pure = sizes[cell[firsts]] == counts
    quarters = keys.quarters()[:, firsts]
    stands_alone = ~_has_near_miss(quarters) | keys.has_own_text(firsts)
    usual = pd.Series(counts).where(counts > 1).groupby(problem.y[firsts]).transform("median")
    is_copied = (counts > 1) & stands_alone & (counts <= _COMMON * usual.to_numpy())

    times, has_spike = _commonest_count(sizes)
    # A design can repeat rows evenly too, but then their labels often differ.
    has_spike &= np.sum((sizes[cell] == 1) & (counts[pattern] > 1)) < np.sum(sizes == times) / 2
    # Chance repeats the rows of crowded places, and copying takes them from anywhere.
    lone, n_repeated = np.sum(is_copied & is_pure), np.sum(counts > 1)
    are_anywhere = lone >= max(_AS_OFTEN * stands_alone.mean() * n_repeated, _FEWEST)
    are_many = n_repeated > _BEYOND_CHANCE * _pairs_by_chance(quarters)
    is_lookup = len(pattern) > _MOST_PER_ROW * len(counts)
    if (counts - 1) @ (is_copied & is_pure) < least_share * len(pattern):
        return None
    if not (has_spike or (are_anywhere and are_many and not is_lookup)):
        return None
    # Among rows that could be alike by chance too, each is taken to have the usual copies.
    originals = np.ceil(sizes / (times if times <= _MOST_TIMES else 1)).astype(int)[cell]
    rank = pd.Series(cell).groupby(cell).cumcount().to_numpy()
    marks = np.where(is_copied[pattern], -1 - pattern, cell * len(cell) + rank % originals)
    groups = pd.factorize(marks)[0]
    return groups if groups.max() + 1 < len(groups) else None


def _has_near_miss(quarters: np.ndarray) -> np.ndarray:
    """For distinct rows: whether another differs from it in only one quarter."""
    return np.any([is_shared(quarters.sum(axis=0) - own) for own in quarters], axis=0)


def _pairs_by_chance(quarters: np.ndarray) -> float:
    """The near misses that would have agreed in their last quarter too."""
    n, whole = quarters.shape[1], quarters.sum(axis=0)
    return max(_pairs(whole - own) * _pairs(own) / (n * (n - 1) / 2) for own in quarters)


def _pairs(keys: np.ndarray) -> float:
    counts = np.bincount(pd.factorize(keys)[0])
    return float(counts @ (counts - 1) / 2)


def _commonest_count(sizes: np.ndarray) -> tuple[int, bool]:
    """Above 1, and whether it is commoner than any mixture of Poisson's allows.

    In such a mixture, k! times the share of the count k is log-convex in k.
    """
    spectrum = np.bincount(sizes, minlength=sizes.max() + 3)
    k = 2 + int(spectrum[2:].argmax())
    # The square root of a count has a standard error of a half.
    below, own, above = np.sqrt(spectrum[k - 1 : k + 2]) + np.array([1, -1, 1]) * _Z / 2
    return k, bool(own > 0 and own**2 > below * above * np.sqrt((k + 1) / k))
