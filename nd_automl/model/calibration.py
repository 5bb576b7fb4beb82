"""Conformal sets of classes. Arrays have shape (classes, rows).

Each row's classes enter its set in steps, each at a lower level than the last. A set holds those
at or above a threshold, which rows that did not fit the model choose: split conformal prediction.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from nd_automl.tags import stored
from nd_automl.tree import Tree
from nd_automl.tree.splits import leaf_order, walk

_KEPT_CELLS = 1_000_000  # probabilities that are stored, and that are worked on at a time
_NEGLIGIBLE = 1e-15  # beside a probability of 1, less is lost to rounding
_UNSEEN = -1  # the class of a row whose label the model lacks


@stored("calibration")
@dataclass
class Calibration:
    """A model's answers on rows that did not fit it."""

    levels: np.ndarray  # at which each row's own class enters a set of any shape
    log_proba: np.ndarray  # of some of the rows, for sets of few subtrees
    y: np.ndarray  # of those
    # A tree that was built with a row in view suits it better than it does a new row. So each
    # fold of the rows may have the `_runs` of a tree that was built without it.
    folds: np.ndarray
    fold_runs: list[np.ndarray]

    @classmethod
    def of(
        cls,
        tree: Tree,
        proba: np.ndarray,
        y: np.ndarray,
        folds: Any = 0,
        trees: Sequence[Tree] = (),
    ) -> Self:
        proba, folds = _untied(tree, proba), np.broadcast_to(folds if trees else 0, len(y))
        levels = np.where(y == _UNSEEN, -np.inf, _levels(proba)[y, np.arange(len(y))])
        kept = np.random.default_rng(0).permutation(len(y))[: _KEPT_CELLS // len(proba)]
        return cls(levels, _stored(proba[:, kept]), y[kept], folds[kept], [*map(_runs, trees)])

    def renumbered(self, places: np.ndarray) -> Self:
        """With class i called `places[i]`."""
        return replace(
            self,
            log_proba=self.log_proba[np.argsort(places)],
            y=np.where(self.y == _UNSEEN, _UNSEEN, places[self.y]),
            fold_runs=[np.array([sizes, places[own]]) for sizes, own in self.fold_runs],
        )

    def known_rows(self) -> tuple[np.ndarray, np.ndarray]:
        known = self.y != _UNSEEN
        return np.exp(self.log_proba[:, known].astype(float)), self.y[known]

    def sets(
        self, tree: Tree, proba: np.ndarray, coverage: float, max_groups: int | None = None
    ) -> np.ndarray:
        """Whether each class is in each row's set."""
        if not 0 < coverage < 1:
            raise ValueError(f"coverage must be above 0 and below 1, got {coverage}.")
        if max_groups is not None and not (max_groups >= 1 and max_groups % 1 == 0):
            raise ValueError(f"max_groups must be a whole number from 1, got {max_groups}.")
        proba = _untied(tree, proba)
        if max_groups is None or max_groups >= len(proba):
            return _levels(proba) >= _threshold(self.levels, coverage)

        runs = _runs(tree)
        folds = enumerate(self.fold_runs or [runs])
        levels = [self._own_levels(own, max_groups, self.folds == fold) for fold, own in folds]
        least = _threshold(np.hstack(levels), coverage)

        def is_open(found: np.ndarray) -> np.ndarray:
            return np.where(found < 0, np.inf, found).min(axis=0) >= least

        batches = np.array_split(_stored(proba), 1 + proba.size // _KEPT_CELLS, axis=1)
        return np.hstack([_grown(runs, some, max_groups, is_open) >= least for some in batches])

    def _own_levels(self, runs: np.ndarray, most: int, rows: np.ndarray) -> np.ndarray:
        own = (y := self.y[rows]), np.arange(len(y))
        found = _grown(runs, self.log_proba[:, rows], most, lambda found: found[own] < 0)
        return np.where(y == _UNSEEN, -np.inf, found[own])


def _threshold(levels: np.ndarray, coverage: float) -> float:
    """A new row's level falls below the mth lowest of n with probability m / (n + 1) at most."""
    m = math.floor((len(levels) + 1) * (1 - coverage) + 1e-9)
    return float(np.sort(levels)[min(m, len(levels)) - 1]) if m else -np.inf


def _untied(tree: Tree, proba: np.ndarray) -> np.ndarray:
    """Classes of no probability would all enter at once. Those near the likeliest go first."""
    places = np.argsort(leaf_order(tree)).astype(float)
    floor = np.square(places[:, None] - places[proba.argmax(axis=0)])
    return np.maximum(proba, np.divide(_NEGLIGIBLE, floor + 1, out=floor), out=floor)


def _levels(proba: np.ndarray) -> np.ndarray:
    """By probability, which gives the smallest sets (Sadinle et al., 2019). None is empty."""
    levels = proba.astype(float)
    levels[proba.argmax(axis=0), np.arange(proba.shape[1])] = np.inf
    return levels


def _stored(proba: np.ndarray) -> np.ndarray:
    """New rows are rounded like the stored ones, or the two would not be exchangeable."""
    return np.log(proba).astype(np.float16)


def _runs(tree: Tree) -> np.ndarray:
    """Each node's size and one of its classes, in reading order, in which its leaves are a run."""
    return np.array([(group.bit_count(), group.bit_length() - 1) for group, _ in walk(tree)]).T


def _grown(
    runs: np.ndarray, log_proba: np.ndarray, most: int, is_open: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """Levels for sets of `most` subtrees or fewer, in the sense of Mortier et al.

    From the likeliest class, each step takes the subtree that adds the most probability for each
    class that it adds. A row stops when `is_open` says so, and its other classes have level -1.
    """
    sizes, places = runs[0], np.arange(len(log_proba))[:, None]
    order, starts = runs[1, sizes == 1], np.cumsum(sizes == 1) - (sizes == 1)
    ends, back = starts + sizes, np.argsort(order)

    def by_node(values: np.ndarray) -> np.ndarray:
        sums = np.vstack([np.zeros(values.shape[1]), np.cumsum(values, axis=0)])
        return sums[ends] - sums[starts]

    proba = np.exp(log_proba[order].astype(float))
    heads = places == proba.argmax(axis=0)  # the first class of each subtree in the set
    found, level = np.where(heads, np.inf, -1.0), np.full(proba.shape[1], np.inf)
    while len(rows := np.flatnonzero(is_open(found[back]) & (found < 0).any(axis=0))):
        outside, had = found[:, rows] < 0, heads[:, rows]
        added = by_node(outside)
        fits = (added > 0) & (had.sum(axis=0) - by_node(had) < most)
        gains = np.where(fits, by_node(proba[:, rows] * outside) / added.clip(1), -1)
        best = gains.argmax(axis=0)  # of equals the parent, which saves a subtree
        level[rows] = np.minimum(level[rows], gains.max(axis=0))
        inside = (starts[best] <= places) & (places < ends[best])
        found[:, rows] = np.where(inside & outside, level[rows], found[:, rows])
        heads[:, rows] = had & ~inside | (places == starts[best])
    return found[back]
