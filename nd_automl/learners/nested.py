"""A multi-class model that is itself some nested dichotomies, on trees of its own.

It serves every node of another tree, as a flat model does. But a row trains only the nodes on its
path, and is predicted only by those that it is likely to reach.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from nd_automl.learners.descent import UNLIKELY, Descent
from nd_automl.learners.margins import normalise
from nd_automl.learners.nodes import Blended, Flat
from nd_automl.learners.solvers.gaussian import fit_lda
from nd_automl.learners.solvers.sparse_linear import fit_naive_bayes
from nd_automl.learners.training import Part, Rows, Training, subsample
from nd_automl.learners.views.choice import view_key
from nd_automl.learners.views.layouts import Layout
from nd_automl.learners.views.scaling import seen
from nd_automl.tags import stored
from nd_automl.tree import Constraint, clustering, sampling
from nd_automl.tree.splits import Split, Tree

_CELLS = 3_000_000  # rows times nodes, predicted at a time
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


class _Some(Rows):
    """A run of other rows, whose views are cut from theirs."""

    def __init__(self, whole: Rows, run: slice) -> None:
        super().__init__(range(len(whole))[run], whole.parts)
        self.whole, self.run = whole, run

    def __getitem__(self, key: str) -> Any:
        if key not in self.outputs:
            self.outputs[key] = self.whole[key][self.run]
        return self.outputs[key]


@stored("nested")
@dataclass
class Nested:
    """The geometric mean of some trees. It gives log-probabilities of shape (k, n)."""

    descent: Descent

    def apply(self, rows: Rows) -> np.ndarray:
        step = max(1, _CELLS // len(self.descent.nodes))
        if len(rows) > step:
            starts = range(0, len(rows), step)
            return np.hstack([self.apply(_Some(rows, slice(i, i + step))) for i in starts])
        with np.errstate(divide="ignore"):  # a class without rows is impossible
            total: Any = sum(np.log(proba) for proba in self.descent.probas(rows))
        return normalise(np.ascontiguousarray(total) / len(self.descent.shapes))


def fit_nested(training: Training, n_trees: int, fit: Callable[[Split], Part]) -> Nested:
    trees = list(dict.fromkeys(cheap_tree(training, number) for number in range(n_trees)))
    nodes = {split: fit(split) for split in dict.fromkeys(s for tree in trees for s in tree)}
    return Nested(Descent.of(trees, nodes, training.problem.totals, UNLIKELY))


def nodes_in(part: Any) -> list[Any]:
    """The nodes behind a blend or a multi-class model; or else the part itself."""
    match part:
        case Nested(descent):
            return descent.nodes
        case Flat(node):
            return [node]
        case Blended(terms):
            return [node for node, _ in terms]
    return [part]
