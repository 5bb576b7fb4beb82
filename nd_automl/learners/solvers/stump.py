"""Decision stumps. Cumulative class histograms, built once, give the stump of any split."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.learners.margins import logit
from nd_automl.learners.solvers.decision_trees import DecisionTrees, TreeSum
from nd_automl.learners.training import Problem
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, members

_MAX_CELLS = 30_000_000  # classes times distinct values


@dataclass(slots=True)
class TwoValues:
    """An array of two distinct values in an eighth of the memory. NumPy expands it on use."""

    values: np.ndarray
    which: np.ndarray

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.values.take(self.which, mode="clip")

    def __len__(self) -> int:
        return len(self.which)

    @property
    def nbytes(self) -> int:
        return self.which.nbytes + self.values.nbytes


@stored("stump")
@dataclass
class Stump:
    feature: int
    threshold: float
    below: float  # margins
    above: float

    def scores(self, X: Any) -> np.ndarray:
        return np.where(self._beyond(X), self.above, self.below)

    def proba(self, X: Any) -> TwoValues:
        values = [1 / (1 + math.exp(-self.below)), 1 / (1 + math.exp(-self.above))]
        return TwoValues(np.array(values), self._beyond(X).view(np.int8))

    def as_tree(self) -> TreeSum:
        feature, threshold = (
            np.array([self.feature, 0, 0]),
            np.array([self.threshold, *[np.inf] * 2]),
        )
        tree = DecisionTrees(np.zeros(1, int), feature, threshold, np.array([1, 1, 2]))
        return TreeSum(tree, np.array([0, self.below, self.above]))

    def _beyond(self, X: Any) -> np.ndarray:
        return X[:, self.feature] > np.float64(self.threshold)


def _as_compared(threshold: float) -> float:
    """scikit-learn's trees round a value to single precision first. This cut does the same."""
    rounded = np.float32(threshold)
    toward = np.float32(-np.inf if float(rounded) > threshold else np.inf)
    return (float(rounded) + float(np.nextafter(rounded, toward))) / 2


class Histograms:
    """For each class, its weight at or below each distinct value of each feature."""

    def __init__(self, problem: Problem, columns: list[tuple[np.ndarray, np.ndarray]]) -> None:
        k = problem.n_classes
        self.values = np.concatenate([values for values, _ in columns]).astype(float)
        sizes = [len(values) for values, _ in columns]
        self.feature = np.repeat(np.arange(len(sizes)), sizes)
        self.ends = np.cumsum(sizes)
        self.cumulative = np.hstack([
            np.bincount(problem.y * len(values) + bins, problem.w, k * len(values))
            .reshape(k, -1).cumsum(axis=1)
            for values, bins in columns
        ])  # fmt: skip
        self._lower_half = (1 << k // 2) - 1
        self._sums: dict[int, np.ndarray] = {}

    @classmethod
    def of(cls, problem: Problem) -> "Histograms | None":
        """None where the tables would be too large to be worth it."""
        if sparse.issparse(problem.X):
            return None
        columns, cells = [], 0
        for column in problem.X.T:
            values, bins = np.unique(column.astype(np.float32), return_inverse=True)
            columns.append((values, bins))
            if (cells := cells + len(values) * problem.n_classes) > _MAX_CELLS:
                return None
        return cls(problem, columns)

    def fit(self, split: Split) -> Stump:
        left, right = self._sum(split[0]), self._sum(split[1])
        n_left, n_right = float(left[-1]), float(right[-1])
        total = n_left + n_right
        both = left + right
        # Gini's gain is gap² / spread, up to a constant.
        gap = both * (n_left / total)
        gap -= left
        gap *= gap
        spread = total - both
        spread *= both
        spread += 1e-12 * total * total
        gap /= spread
        best = int(gap.argmax())
        low_left, low = float(left[best]), float(both[best])
        if min(low, total - low) <= 1e-12 * total:
            return Stump(0, 0.0, *[logit(n_left / total)] * 2)
        feature = int(self.feature[best])
        # The threshold lies midway to the next value that this node's rows take.
        following = best + int(both[best : self.ends[feature]].searchsorted(low, "right"))
        threshold = _as_compared(float(self.values[best] + self.values[following]) / 2)
        return Stump(
            feature, threshold, logit(low_left / low), logit((n_left - low_left) / (total - low))
        )

    def _sum(self, group: int) -> np.ndarray:
        """Each half of the classes has few subsets, so the sums of halves are mostly known."""
        low = group & self._lower_half
        if low in (0, group):
            return self._part(group)
        return self._part(low) + self._part(group ^ low)

    def _part(self, group: int) -> np.ndarray:
        if group not in self._sums:
            if len(self._sums) * len(self.values) > _MAX_CELLS // 30:
                self._sums.clear()
            first, *rest = members(group)
            total = self.cumulative[first].copy()
            for index in rest:
                total += self.cumulative[index]
            self._sums[group] = total
        return self._sums[group]
