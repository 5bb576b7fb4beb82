"""Fitted nodes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from nd_automl.learners import margins
from nd_automl.learners.foreign import Shares, Wrapped
from nd_automl.learners.solvers import cart
from nd_automl.learners.solvers.boosting import Booster
from nd_automl.learners.solvers.decision_trees import Forest, TreeSum
from nd_automl.learners.solvers.stump import Stump
from nd_automl.learners.training import Model, Part, Rows
from nd_automl.tags import stored
from nd_automl.tree.splits import Split


@stored("default node")
@dataclass
class Default:
    """Stands in where a side had no training rows."""

    margin: float

    def apply(self, rows: Rows) -> np.ndarray:
        return np.full(len(rows), self.margin)


@stored("node")
@dataclass
class Node:
    model: Model
    view: str | None  # None means X as it was given
    columns: np.ndarray | None = None

    def apply(self, rows: Rows) -> np.ndarray:
        return self.scores(self.input(rows))

    def input(self, rows: Rows) -> Any:
        return rows.X if self.view is None else rows[self.view]

    def scores(self, X: Any) -> np.ndarray:
        return self.model.scores(X if self.columns is None else X[:, self.columns])


def to_left(node: Part, rows: Rows) -> Any:
    """A node's probability of its left side, as an array or as something NumPy takes for one."""
    match node:
        case Node(Stump() as stump, str(view), None):
            return stump.proba(rows.by_column(view))
        case Node(TreeSum(floor=0) as tree, str(view), None) if isinstance(rows[view], np.ndarray):
            return cart.shares(tree, rows[view])
    return margins.sigmoid(node.apply(rows))


def foreign_name(node: Any) -> str | None:
    """The name of a node's model, if only its own library can run it."""
    match model := getattr(node, "model", None):
        case Wrapped(estimator):
            return type(estimator).__name__
        case Shares():
            return "the stand-in for an estimator of your own"
        case Booster():
            return "boosting with linear leaves, category splits or zeros as gaps"
    return model and foreign_name(model)


def count_leaves(node: Part) -> int:
    """Of a node made of decision trees, and otherwise 0."""
    match getattr(node, "model", None):
        case TreeSum(trees) | Forest(trees):
            return (len(trees.feature) + len(trees.roots)) // 2
        case Wrapped(DecisionTreeClassifier() as tree):
            return tree.get_n_leaves()
    return 0


@stored("flat")
@dataclass
class Flat:
    """A multi-class model. It gives log-probabilities of shape (k, n)."""

    node: Node | None  # None where only one class had rows
    present: np.ndarray

    def apply(self, rows: Rows) -> np.ndarray:
        scores = np.zeros((len(rows), 1)) if self.node is None else self.node.apply(rows)
        logits = np.full((len(self.present), len(rows)), -np.inf)
        logits[self.present] = scores.T if scores.ndim == 2 else [-scores / 2, scores / 2]
        return margins.normalise(logits)


@stored("pooled")
@dataclass
class Pooled:
    terms: list[tuple[str, float]]

    def apply(self, rows: Rows) -> np.ndarray:
        return margins.pooled([(rows[key], weight) for key, weight in self.terms])


@stored("node of flat")
@dataclass
class FromFlat:
    """A node that sums a flat model's probabilities on each side."""

    key: str
    split: Split

    def apply(self, rows: Rows) -> np.ndarray:
        return margins.of_split(rows[self.key], self.split)


@stored("blended node")
@dataclass
class Blended:
    terms: list[tuple[Part, float]]
    bias: float

    def apply(self, rows: Rows) -> np.ndarray:
        return margins.blended([(node.apply(rows), w) for node, w in self.terms], self.bias)
