"""Any scikit-learn scorer, applied to probabilities that are already known."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer

from nd_automl.learners.training import Problem, subsample

_EPS = np.finfo(float).eps  # where scikit-learn clips
_PROBED_ROWS = 300


def true_proba(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return proba.ravel().take(y * len(y) + np.arange(len(y)))


def row_log_loss(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    return -np.log(true_proba(proba, y).clip(_EPS))


def row_brier(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    scale = 0.5 if len(proba) == 2 else 1.0  # as scikit-learn does
    return scale * (np.einsum("kn,kn->n", proba, proba) - 2 * true_proba(proba, y) + 1)


def row_correct(proba: np.ndarray, y: np.ndarray) -> np.ndarray:
    # An argmax over the short axis is slow, and only ties need it.
    is_top = proba == proba.max(axis=0)
    return (
        true_proba(is_top, y) if np.count_nonzero(is_top) == len(y) else proba.argmax(axis=0) == y
    )


def _class_counts(proba: np.ndarray, held: Problem) -> tuple[np.ndarray, np.ndarray]:
    predicted = proba.argmax(axis=0)
    hits = np.bincount(held.y, held.w * (predicted == held.y), len(proba))
    return hits, np.bincount(predicted, held.w, len(proba))


def _balanced_accuracy(proba: np.ndarray, held: Problem) -> float:
    seen = held.totals > 0
    return float(np.mean(_class_counts(proba, held)[0][seen] / held.totals[seen]))


def _f1_macro(proba: np.ndarray, held: Problem) -> float:
    hits, predicted = _class_counts(proba, held)
    both = predicted + held.totals
    return float(np.mean(2 * hits[both > 0] / both[both > 0]))


def _mean(rows: np.ndarray, held: Problem) -> float:
    return float(rows.sum() / len(rows) if held.weights is None else rows @ held.w / held.w.sum())


# These are faster than scikit-learn's, and still work when a fold lacks a class.
_OWN: dict[str, Callable[[np.ndarray, Problem], float]] = {
    "accuracy": lambda proba, held: _mean(row_correct(proba, held.y), held),
    "neg_log_loss": lambda proba, held: -_mean(row_log_loss(proba, held.y), held),
    "neg_brier_score": lambda proba, held: -_mean(row_brier(proba, held.y), held),
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
}


class _Replay(ClassifierMixin, BaseEstimator):
    """Looks like a fitted classifier to a scorer."""

    def __init__(self, proba: np.ndarray, classes: np.ndarray, tilt: Any) -> None:
        self.proba = proba
        self.tilt = tilt
        self.classes = self.classes_ = classes

    def predict_proba(self, X: Any) -> np.ndarray:
        return self.proba.T

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[(self.proba * self.tilt).argmax(axis=0)]


class Scorer:
    def __init__(self, scoring: Any, classes: np.ndarray) -> None:
        self.scoring = "accuracy" if scoring is None else scoring
        self.name = getattr(self.scoring, "__name__", str(self.scoring))
        self.classes = classes
        self._other = None if self.is_own else get_scorer(self.scoring)

    @property
    def is_own(self) -> bool:
        return isinstance(self.scoring, str) and self.scoring in _OWN

    @property
    def evens_classes(self) -> bool:
        return "balanced" in self.name or "macro" in self.name

    def fingerprint(self, problem: Problem) -> str:
        """What a callable makes of some made-up answers. Its name may be just `<lambda>`."""
        if isinstance(self.scoring, str):
            return ""
        held, rng = problem.take(subsample(problem.y, _PROBED_ROWS, 0)), np.random.default_rng(0)
        proba = rng.dirichlet(np.ones(problem.n_classes), len(held.y)).T
        proba[held.y, np.arange(len(held.y))] += rng.random(len(held.y)) ** 3
        try:
            return f"{self(proba / proba.sum(axis=0), held):.7g}"
        except Exception as error:  # the trials will show it
            return type(error).__name__

    def __call__(self, proba: np.ndarray, held: Problem, tilt: np.ndarray | None = None) -> float:
        """The score of probabilities, shape (k, n), on held-out rows. Higher is better.

        A metric that `evens_classes` may have a `tilt` for the decisions.
        """
        if self._other is None:
            return _OWN[self.scoring](proba if tilt is None else proba * tilt, held)
        weights = {} if held.weights is None else {"sample_weight": held.weights}
        replay = _Replay(proba, self.classes, 1 if tilt is None else tilt)
        score = float(self._other(replay, held.X, self.classes[held.y], **weights))
        if np.isnan(score):
            raise ValueError(f"The scorer {self.name} gave NaN. Does a fold lack a class?")
        return score
