"""Fitted nodes. These classes are part of the saved format: see docs/formats.md."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from nd_automl.learners import margins
from nd_automl.learners.foreign import Wrapped
from nd_automl.learners.solvers.cart import Cart
from nd_automl.learners.solvers.stump import Stump
from nd_automl.learners.solvers.trees import Forest
from nd_automl.learners.training import Model, Part, Rows
from nd_automl.tree.splits import Split


@dataclass
class Default:
    """Stands in where a side had no training rows."""

    margin: float

    def apply(self, rows: Rows) -> np.ndarray:
        return np.full(len(rows), self.margin)


@dataclass
class Node:
    model: Model
    view: str | None  # None means X as it was given
    columns: np.ndarray | None = None

    def apply(self, rows: Rows) -> np.ndarray:
        X = rows.X if self.view is None else rows[self.view]
        return self.model.scores(X if self.columns is None else X[:, self.columns])


def to_left(node: Part, rows: Rows) -> Any:
    """A node's probability of its left side, as an array or as something NumPy takes for one."""
    if isinstance(node, Node) and isinstance(node.model, Stump) and node.view:
        return node.model.proba(rows.by_column(node.view))
    if isinstance(node, Node) and isinstance(node.model, Cart) and node.view:
        return node.model.proba(rows[node.view])
    return margins.sigmoid(node.apply(rows))


def count_leaves(node: Part) -> int:
    """Of a node made of decision trees, and otherwise 0."""
    match getattr(node, "model", None):
        case Cart(feature=feature) | Forest(feature=feature):
            return (len(feature) + 1) // 2
        case Wrapped(DecisionTreeClassifier() as tree):
            return tree.get_n_leaves()
    return 0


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


@dataclass
class Pooled:
    terms: list[tuple[str, float]]

    def apply(self, rows: Rows) -> np.ndarray:
        return margins.pooled([(rows[key], weight) for key, weight in self.terms])


@dataclass
class FromFlat:
    """A node that sums a flat model's probabilities on each side."""

    key: str
    split: Split

    def apply(self, rows: Rows) -> np.ndarray:
        return margins.of_split(rows[self.key], self.split)


@dataclass
class Blended:
    terms: list[tuple[Part, float]]
    bias: float

    def apply(self, rows: Rows) -> np.ndarray:
        return margins.blended([(node.apply(rows), w) for node, w in self.terms], self.bias)
