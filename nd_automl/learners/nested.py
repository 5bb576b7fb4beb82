"""A multi-class model that is itself some nested dichotomies, on trees of its own.

It serves every node of another tree, as a flat model does. But a row trains only the nodes on its
path, and is predicted only by those that it is likely to reach.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse, special

from nd_automl.learners.margins import Linear, normalise
from nd_automl.learners.nodes import Default, Node
from nd_automl.learners.solvers.gaussian import fit_lda
from nd_automl.learners.solvers.sparse_linear import SparseLinear, fit_naive_bayes
from nd_automl.learners.training import Part, Rows, Training, subsample
from nd_automl.learners.views.choice import view_key
from nd_automl.learners.views.layouts import Layout
from nd_automl.learners.views.scaling import seen
from nd_automl.tree import Constraint, clustering, sampling
from nd_automl.tree.splits import Split, Tree, in_reading_order, leaf_order

_UNLIKELY = math.log(1e-4)  # below it, a subtree's classes get their training shares of it
_LANDMARKS = 256  # classes that the cheap model knows; the others are placed by them
_ROWS_PER_CLASS, _MOST_ROWS = 20, 10_000
_SHARPNESS = 4.0  # the spread of a row's logits


def cheap_tree(training: Training, number: int = 0) -> Tree:
    """A tree from the confusions of naive Bayes or LDA. Each number gives another."""
    return training.shared(("tree", number), lambda: _cheap_tree(training, number))


def _cheap_tree(training: Training, number: int) -> Tree:
    k, rng = training.problem.n_classes, np.random.default_rng([training.problem.seed, number])
    present = np.flatnonzero(training.problem.totals)
    if len(present) < 3:
        return sampling.biased(Constraint(k), rng)
    is_mixed = Layout.of(training).is_mixed
    problem = seen(
        training, view_key(training, "sparse" if is_mixed else "dense", "standard", not is_mixed)
    )
    landmarks = np.sort(rng.permutation(present)[:_LANDMARKS])
    rows = subsample(problem.y, min(_ROWS_PER_CLASS * k, _MOST_ROWS), int(rng.integers(2**31)))
    known = problem.take(np.flatnonzero(np.isin(problem.y, landmarks)))
    known = known.take(subsample(known.y, 2 * _MOST_ROWS, 0))
    weights = known.w * rng.exponential(size=len(known.y)) if number else known.weights
    known = replace(
        known, y=np.searchsorted(landmarks, known.y), weights=weights, n_classes=len(landmarks)
    )
    sample = problem.take(rows)
    logits = (fit_naive_bayes if is_mixed else fit_lda)(known).scores(sample.X)
    # Only the other classes count, so it does no harm that the model was fitted on these rows.
    own = sample.y[:, None] == landmarks
    logits *= _SHARPNESS / (logits.std(axis=1, keepdims=True) + 1e-9)
    shares = special.softmax(np.where(own, -np.inf, logits), axis=1)
    return clustering.from_confusions(sample.class_sums(shares), landmarks, rng, Constraint(k))


@dataclass
class Bank:
    """Linear nodes as the rows of one matrix, since thousands of objects are slow to save."""

    view: str | None
    coef: Any
    intercepts: np.ndarray

    def __getitem__(self, number: int) -> Node:
        own = slice(*self.coef.indptr[number : number + 2])
        model = SparseLinear(self.coef.indices[own], self.coef.data[own], self.intercepts[number])
        return Node(model, self.view)


def _packed(nodes: list[Part]) -> list[Part] | Bank:
    rows: list[SparseLinear] = []
    view: str | None = None
    for node in nodes:
        match node:
            case Default(margin):
                rows.append(SparseLinear(np.zeros(0, np.int32), np.zeros(0, np.float32), margin))
            case Node(SparseLinear() as model, view, None):
                rows.append(model)
            case Node(Linear(coef, intercept), view, None):
                rows.append(SparseLinear(np.arange(len(coef)), coef, intercept))
            case _:
                return nodes
    columns, coef = (np.concatenate([getattr(r, n) for r in rows]) for n in ("columns", "coef"))
    starts = np.cumsum([0] + [len(row.coef) for row in rows])
    matrix = sparse.csr_matrix((coef, columns, starts), (len(rows), columns.max(initial=0) + 1))
    return nodes if view is None else Bank(view, matrix, np.array([row.intercept for row in rows]))


class _Some(Rows):
    """Some of other rows, whose outputs are picked from theirs."""

    def __init__(self, whole: Rows, picked: np.ndarray) -> None:
        super().__init__(picked, whole.parts)
        self.whole = whole

    def __getitem__(self, key: str) -> Any:
        if key not in self.outputs:
            self.outputs[key] = self.whole[key][self.X]
        return self.outputs[key]


@dataclass
class Descent:
    """One tree. With the classes in the order of its leaves, each node holds a run of them."""

    order: np.ndarray
    left_sizes: np.ndarray  # of each node, in reading order
    totals: np.ndarray  # each leaf's training weight
    nodes: list[Part] | Bank

    @classmethod
    def fit(cls, tree: Tree, totals: np.ndarray, fit: Callable[[Split], Part]) -> "Descent":
        splits, order = in_reading_order(tree), np.array(leaf_order(tree))
        sizes = np.array([left.bit_count() for left, _ in splits])
        return cls(order, sizes, totals[order], _packed([fit(split) for split in splits]))

    def log_proba(self, rows: Rows) -> np.ndarray:
        """Shape (n, k)."""
        n, k = len(rows), len(self.order)
        out, totals = np.empty((n, k)), self.totals + 1e-300
        waiting = [(0, 0, k, rows, np.arange(n), np.zeros(n))]
        while waiting:
            number, start, end, some, where, above = waiting.pop()
            margins, size = self.nodes[number].apply(some), int(self.left_sizes[number])
            sides = (number + 1, start, start + size, 1), (number + size, start + size, end, -1)
            for child, first, last, sign in sides:
                own = above + special.log_expit(sign * margins)
                if last - first == 1:
                    out[where, first] = own
                    continue
                likely = own > _UNLIKELY
                shares = np.log(totals[first:last] / totals[first:last].sum())
                out[where[~likely], first:last] = own[~likely, None] + shares
                if len(picked := np.flatnonzero(likely)):
                    fewer = some if likely.all() else _Some(some, picked)
                    waiting.append((child, first, last, fewer, where[picked], own[picked]))
        return out.take(np.argsort(self.order), axis=1)


@dataclass
class Nested:
    """The geometric mean of some trees. It gives log-probabilities of shape (k, n)."""

    trees: list[Descent]
    present: np.ndarray

    def apply(self, rows: Rows) -> np.ndarray:
        total = self.trees[0].log_proba(rows)
        for tree in self.trees[1:]:
            total += tree.log_proba(rows)
        total[:, ~self.present] = -np.inf
        return normalise(np.ascontiguousarray(total.T) / len(self.trees))


def fit_nested(training: Training, n_trees: int, fit: Callable[[Split], Part]) -> Nested:
    totals = training.problem.totals
    trees = dict.fromkeys(cheap_tree(training, number) for number in range(n_trees))
    return Nested([Descent.fit(tree, totals, fit) for tree in trees], totals > 0)
