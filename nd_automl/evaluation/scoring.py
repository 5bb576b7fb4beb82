"""Any scikit-learn scorer, applied to probabilities that are already known."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import get_scorer, roc_auc_score

from nd_automl.learners.training import Problem, count_rows, subsample
from nd_automl.model.dataset import check_features, places_when_sorted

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


def _auc_against_rest(proba: np.ndarray, held: Problem, weighted: bool) -> float:
    seen = np.flatnonzero(held.totals)
    areas = [
        roc_auc_score(held.y == c, proba[c], sample_weight=held.w) for c in seen if seen[1:].size
    ]
    return (
        float(np.average(areas, weights=held.totals[seen] if weighted else None)) if areas else 0.5
    )


def _auc_of_pairs(proba: np.ndarray, held: Problem, weighted: bool) -> float:
    """Hand and Till's (2001)."""
    areas, sizes = [], []
    for a, b in itertools.combinations(np.flatnonzero(held.totals), 2):
        rows = np.isin(held.y, (a, b))
        y, w = held.y[rows], held.w[rows]
        areas.append(
            np.mean([roc_auc_score(y == c, proba[c, rows], sample_weight=w) for c in (a, b)])
        )
        sizes.append(w.sum())
    return float(np.average(areas, weights=sizes if weighted else None)) if areas else 0.5


# Unlike scikit-learn's, these still work when a fold lacks a class.
_OWN: dict[str, Callable[[np.ndarray, Problem], float]] = {
    "accuracy": lambda proba, held: _mean(row_correct(proba, held.y), held),
    "neg_log_loss": lambda proba, held: -_mean(row_log_loss(proba, held.y), held),
    "neg_brier_score": lambda proba, held: -_mean(row_brier(proba, held.y), held),
    "balanced_accuracy": _balanced_accuracy,
    "f1_macro": _f1_macro,
    "roc_auc_ovr": partial(_auc_against_rest, weighted=False),
    "roc_auc_ovr_weighted": partial(_auc_against_rest, weighted=True),
    "roc_auc_ovo": partial(_auc_of_pairs, weighted=False),
    "roc_auc_ovo_weighted": partial(_auc_of_pairs, weighted=True),
    "top_k_accuracy": lambda proba, held: _mean(
        (proba > true_proba(proba, held.y)).sum(axis=0) < 2, held
    ),
}
_OF_DECISIONS = ("accuracy", "balanced_accuracy", "f1_macro")

Predict = Callable[[Any], np.ndarray]


class _Replay(ClassifierMixin, BaseEstimator):
    """Looks like a fitted classifier to a scorer. Only for other rows than X is one `fitted`."""

    def __init__(
        self,
        X: Any,
        proba: np.ndarray,
        classes: np.ndarray,
        tilt: Any,
        fitted: Callable[[], Predict],
    ) -> None:
        self.X, self.proba, self.tilt, self.fitted = X, proba, tilt, fitted
        self.order = np.argsort(places_when_sorted(classes))  # scikit-learn's metrics assume it
        self.classes = self.classes_ = classes[self.order]

    def predict_proba(self, X: Any) -> np.ndarray:
        if X is self.X:
            return self.proba[self.order].T
        if isinstance(X, pd.DataFrame) and isinstance(self.X, pd.DataFrame):
            X = X if X.columns.equals(self.X.columns) else X[self.X.columns]
        return self.fitted()(check_features(X))[self.order].T

    def predict(self, X: Any) -> np.ndarray:
        tilt = self.tilt[self.order] if np.ndim(self.tilt) else self.tilt
        return self.classes_[(self.predict_proba(X).T * tilt).argmax(axis=0)]

    def __sklearn_is_fitted__(self) -> bool:
        return True


class Scorer:
    def __init__(self, scoring: Any, classes: np.ndarray) -> None:
        self.scoring = "accuracy" if scoring is None else scoring
        self.name = getattr(self.scoring, "__name__", str(self.scoring))
        self.classes = classes
        self._other = None if self.is_own else get_scorer(self.scoring)
        # Of equally likely classes, `predict` takes the first label.
        places = places_when_sorted(classes)
        has_ties = self.name in _OF_DECISIONS and (np.diff(places) < 0).any()
        self._places = places if has_ties else None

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

        def made_up(X: Any) -> np.ndarray:
            return rng.dirichlet(np.ones(problem.n_classes), count_rows(X)).T

        proba = made_up(held.X)
        proba[held.y, np.arange(len(held.y))] += rng.random(len(held.y)) ** 3
        try:
            return f"{self(proba / proba.sum(axis=0), held, None, lambda: made_up):.7g}"
        except Exception as error:  # the trials will show it
            return type(error).__name__

    def __call__(
        self, proba: np.ndarray, held: Problem, tilt: np.ndarray | None, fit: Callable[[], Predict]
    ) -> float:
        """The score of probabilities, shape (k, n), on held-out rows. Higher is better.

        A metric that `evens_classes` may have a `tilt` for the decisions.
        """
        if self._other is None:
            proba = proba if tilt is None else proba * tilt
            if self._places is not None:
                proba, held = proba[np.argsort(self._places)], replace(held, y=self._places[held.y])
            return _OWN[self.scoring](proba, held)
        # As in scikit-learn, a scorer of the user's own gets the rows' weights, and no class's.
        given = held.weights if isinstance(self.scoring, str) else held.sample_weights
        weights = {} if given is None else {"sample_weight": given}
        replay = _Replay(held.X, proba, self.classes, 1 if tilt is None else tilt, cache(fit))
        score = float(self._other(replay, held.X, self.classes[held.y], **weights))
        if np.isnan(score):
            raise ValueError(f"The scorer {self.name} gave NaN. Does a fold lack a class?")
        return score
