"""The SVM node of Rajan and Ghosh (2004), which tunes itself on a tenth of its rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn import config_context

from nd_automl.learners.calibration import Calibrated, platt
from nd_automl.learners.folds import make_folds
from nd_automl.learners.solvers.kernels import fit_svm
from nd_automl.learners.training import Model, Problem, subsample
from nd_automl.learners.views.screening import best_columns
from nd_automl.tags import stored

_TUNING_ROWS = 5000
_ENOUGH_HELD_OUT = 1500  # the tenth rotates until this many rows were held out, as one is noisy
_ROWS_PER_FEATURE = 5
_CANDIDATE_FEATURES = 24


@stored("on columns")
@dataclass
class OnColumns:
    columns: np.ndarray
    model: Model

    def scores(self, X: Any) -> np.ndarray:
        return self.model.scores(X[:, self.columns])


class _Validation:
    def __init__(self, problem: Problem, C: float) -> None:
        problem = problem.take(subsample(problem.y, _TUNING_ROWS, problem.seed))
        self.C = C
        self.folds: list[tuple[Problem, Problem]] = []
        for train, test in make_folds(problem, 10, problem.seed):
            seen = sum(len(held.y) for _, held in self.folds)
            if seen < _ENOUGH_HELD_OUT and problem.take(train).totals.all():
                self.folds.append((problem.take(train), problem.take(test)))

    def scores(self, columns: Any, gamma: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        with config_context(skip_parameter_validation=True, assume_finite=True):
            scores = [
                fit_svm(replace(train, X=train.X[:, columns]), self.C, gamma).scores(
                    held.X[:, columns]
                )
                for train, held in self.folds
            ]
        y, w = zip(*((held.y, held.w) for _, held in self.folds), strict=True)
        return np.concatenate(scores), np.concatenate(y), np.concatenate(w)

    def loss(self, columns: Any, gamma: float) -> float:
        """The error rate, smoothed: on so few rows, plain counts are mostly ties."""
        scores, y, w = self.scores(columns, gamma)
        if scores.ndim == 2:
            return float(w @ (scores.argmax(axis=1) != y))
        return float(w @ (1 - np.tanh(2 * scores * (2 * y - 1))))


def _tune_width(validation: _Validation, columns: Any) -> float:
    gamma, best = 1.0, validation.loss(columns, 1.0)
    for factor in (2.0, 0.5):
        while 2**-6 < gamma < 2**6 and (loss := validation.loss(columns, gamma * factor)) < best:
            gamma, best = gamma * factor, loss
        if gamma != 1.0:
            break
    return gamma


def _select_forward(validation: _Validation, problem: Problem) -> np.ndarray:
    left, best = best_columns(problem, _CANDIDATE_FEATURES).tolist(), np.inf
    chosen: list[int] = []
    while left:
        loss, column = min((validation.loss([*chosen, j], 1.0), j) for j in left)
        if loss >= best:
            break
        best = loss
        chosen.append(column)
        left.remove(column)
    return np.array(chosen)


def fit_tuned_svm(problem: Problem, C: float = 10.0) -> Calibrated:
    n, d = problem.X.shape
    validation, columns = _Validation(problem, C), np.arange(d)
    if not validation.folds:
        return Calibrated(fit_svm(problem, C), 1.0, 0.0)
    if n < _ROWS_PER_FEATURE * d:
        columns = _select_forward(validation, problem)
    gamma = _tune_width(validation, columns)
    model = OnColumns(columns, fit_svm(replace(problem, X=problem.X[:, columns]), C, gamma))
    return Calibrated(model, *platt(*validation.scores(columns, gamma)))
