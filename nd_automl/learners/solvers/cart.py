"""CART nodes. The rows are sorted once by every feature, which serves the tree of any split."""

import numpy as np
from scipy import sparse

from nd_automl.learners.solvers.decision_trees import DecisionTrees, TreeSum, in_single_precision
from nd_automl.learners.training import Problem
from nd_automl.tree.splits import Split, sides

_MAX_CELLS = 30_000_000  # rows times features


def shares(cart: TreeSum, X: np.ndarray) -> np.ndarray:
    """Each row's share of the left side. A tree search asks so often that this loop is compiled."""
    from nd_automl.learners.solvers.cart_loops import descend  # Numba is slow to import

    tree = cart.trees
    return cart.values[descend(X, tree.feature, tree.threshold, tree.first_child)]


class Sorted:
    """The table's cells, feature by feature, from the highest value down.

    Cells at a feature's lowest value are left out, as totals imply them. In one-hot or count
    columns, that is nearly all.
    """

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # The first of equally good features wins, so their order is random, as in scikit-learn.
        features = np.random.default_rng(problem.seed).permutation(problem.X.shape[1])
        cells, values, start = [], [], 0
        for feature in features:
            negated, levels = np.unique(
                -problem.X[:, feature].astype(np.float32), return_inverse=True
            )
            rows = np.argsort(levels, kind="stable")[: np.count_nonzero(levels < len(negated) - 1)]
            cells.append((start + levels[rows]) << 32 | rows)
            values.append(-negated.astype(float))
            start += len(negated)
        self.cells = np.concatenate(cells)  # each is its place in `values`, and its row
        self.values = np.concatenate(values)
        sizes = [len(own) for own in values]
        self.feature_of = np.repeat(features, sizes).astype(np.int32)
        self.lowest = np.repeat(np.cumsum(sizes) - 1, sizes)

    @classmethod
    def of(cls, problem: Problem) -> "Sorted | None":
        suits = not sparse.issparse(problem.X) and problem.X.size <= _MAX_CELLS
        return cls(problem) if suits else None

    def fit(
        self,
        split: Split,
        min_impurity_decrease: float = 1e-4,
        max_depth: int | None = None,
        min_samples_leaf: int = 1,
    ) -> TreeSum:
        from nd_automl.learners.solvers.cart_loops import grow

        signs = sides(split, self.problem.n_classes)[self.problem.y]
        depth = len(signs) if max_depth is None else int(max_depth)
        # Gini's decrease is twice the gain that the loops compare, over the total weight.
        min_gain = float(min_impurity_decrease * (self.problem.w @ (signs != 0)) / 2)
        first_child, above, below, share = grow(
            self.cells, self.lowest, self.problem.weights, signs, min_gain, depth,
            int(min_samples_leaf),
        )  # fmt: skip
        threshold = (self.values[above] + self.values[below]) / 2
        return as_tree(self.feature_of[above], threshold, first_child, share.clip(0, 1))


def as_tree(
    feature: np.ndarray, threshold: np.ndarray, first_child: np.ndarray, share: np.ndarray
) -> TreeSum:
    """From a `first_child` that is 0 at a leaf, and each node's `share` of the left side."""
    is_leaf = first_child == 0
    threshold = np.where(is_leaf, np.inf, in_single_precision(threshold))
    first_child = np.where(is_leaf, np.arange(len(share)), first_child).astype(np.int32)
    return TreeSum(
        DecisionTrees(np.zeros(1, np.int32), feature, threshold, first_child), share, 0.0
    )
