"""A node answers with a margin: the log-odds of its left side."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from nd_automl.learners.specs import MARGIN_LIMIT
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, members

TINY = 1e-18


@stored("linear")
@dataclass
class Linear:
    coef: np.ndarray  # (d,) or (d, k)
    intercept: Any

    def scores(self, X: Any) -> np.ndarray:
        return X @ self.coef.astype(X.dtype, copy=False) + np.asarray(self.intercept, float)


def logit(p: float) -> float:
    return math.log(max(p, TINY) / max(1 - p, TINY))


def sigmoid(margins: np.ndarray) -> np.ndarray:
    """Several times as fast as SciPy's, as NumPy's exponential is vectorised."""
    out = np.negative(margins)
    with np.errstate(over="ignore"):
        np.exp(out, out=out)
    out += 1
    return np.reciprocal(out, out=out)


def as_scores(logits: np.ndarray) -> np.ndarray:
    """Logits of shape (n, k) in the form that a model returns."""
    return logits[:, 1] - logits[:, 0] if logits.shape[1] == 2 else logits


def from_proba(proba: np.ndarray, floor: float = 0.0) -> np.ndarray:
    """`floor` is added to vote shares, whose zeros mean only that no vote fell there."""
    return as_scores(np.log(np.maximum(proba.astype(float) + floor, TINY)))


def normalise(logits: np.ndarray) -> np.ndarray:
    """Log-probabilities from logits, with classes on axis 0."""
    shifted = logits - logits.max(axis=0)
    return shifted - np.log(np.exp(shifted).sum(axis=0))


def of_split(log_proba: np.ndarray, split: Split) -> np.ndarray:
    """A flat model's margin at a node, from its log-probabilities of shape (k, n)."""
    left, right = (np.exp(log_proba[members(side)].clip(-600)).sum(axis=0) for side in split)
    return np.log(left) - np.log(right)


def softened(log_proba: np.ndarray) -> np.ndarray:
    """A flat model's voice in a pool. Classes that it never saw stay impossible."""
    return np.where(np.isinf(log_proba), log_proba, log_proba.clip(-2 * MARGIN_LIMIT))


def pooled(terms: list[tuple[np.ndarray, float]]) -> np.ndarray:
    return normalise(np.sum([weight * softened(log_proba) for log_proba, weight in terms], axis=0))


def blended(terms: list[tuple[np.ndarray, float]], bias: float) -> np.ndarray:
    if len(terms) == 1:
        return terms[0][0] * terms[0][1] + bias
    return np.sum([w * m.clip(-MARGIN_LIMIT, MARGIN_LIMIT) for m, w in terms], axis=0) + bias
