"""Weights that turn held-out margins and log-probabilities into calibrated probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, optimize

from nd_automl.learners.folds import make_folds
from nd_automl.learners.margins import sigmoid
from nd_automl.learners.training import Model, Problem, take
from nd_automl.tags import stored

Curve = Callable[[np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""Weights to a loss, its gradient and its Hessian."""


class Fitted(NamedTuple):
    """Weights at a minimum of the loss, and how sharply it rises from there."""

    weights: np.ndarray
    loss: float
    hessian: np.ndarray


def minimise(curve: Curve, prior: np.ndarray, pull: np.ndarray, lowest: np.ndarray) -> Fitted:
    """Newton's method on the loss plus a ridge toward `prior`, with weights kept above `lowest`."""

    def penalised(w: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        loss, gradient, hessian = curve(w)
        gap = w - prior
        return loss + pull @ gap**2 / 2, gradient + pull * gap, hessian + np.diag(pull)

    weights = np.maximum(prior, lowest)
    loss, gradient, hessian = penalised(weights)
    for _ in range(30):
        root = linalg.cholesky(hessian + 1e-9 * np.diag(np.diag(hessian)), check_finite=False)
        target = root @ (weights - lowest) - linalg.solve_triangular(root, gradient, trans="T")
        step = optimize.nnls(root, target, maxiter=100 * len(root))[0] + lowest - weights
        if -gradient @ step < 1e-3:
            return Fitted(weights + step, loss, hessian)
        for length in 0.4 ** np.arange(15):
            trial = penalised(weights + length * step)
            if trial[0] < loss:
                break
        else:
            break
        weights, (loss, gradient, hessian) = weights + length * step, trial
    return Fitted(weights, loss, hessian)


def binary_curve(margins: np.ndarray, target: np.ndarray, w: np.ndarray) -> Curve:
    """Log-loss of a weighted sum of `margins`, shape (terms, n), against soft targets."""

    def curve(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        z = weights @ margins
        p = sigmoid(z)
        loss = w @ (softplus(z) - target * z)
        return loss, margins @ (w * (p - target)), (margins * (w * p * (1 - p))) @ margins.T

    return curve


def softplus(z: np.ndarray) -> np.ndarray:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


def softmax_curve(logits: np.ndarray, y: np.ndarray, w: np.ndarray, doubt: float = 0.5) -> Curve:
    """Log-loss of a weighted sum of `logits`, shape (terms, k, n).

    So many rows' worth of `doubt` is spread over the classes, so that the weights stay finite
    when no held-out row is wrong.
    """
    doubt /= w.sum() + 1
    wanted = ((1 - doubt) * logits[:, y, np.arange(len(y))] + doubt * logits.mean(axis=1)) @ w
    flat = logits.reshape(len(logits), -1)

    def curve(weights: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        z = (weights @ flat).reshape(logits.shape[1:])
        top = z.max(axis=0)
        p = np.exp(z - top)
        total = p.sum(axis=0)
        p /= total
        expected = np.einsum("tkn,kn->tn", logits, p)
        hessian = (flat * (p * w).ravel()) @ flat.T - (expected * w) @ expected.T
        return w @ (top + np.log(total)) - weights @ wanted, expected @ w - wanted, hessian

    return curve


@stored("calibrated")
@dataclass
class Calibrated:
    model: Model
    slope: float
    bias: float

    def scores(self, X: Any) -> np.ndarray:
        return self.slope * self.model.scores(X) + self.bias


def platt(scores: np.ndarray, y: np.ndarray, w: np.ndarray) -> tuple[float, float]:
    """Platt's slope and bias from held-out scores or, for a flat model, a temperature."""
    if scores.ndim == 2:
        curve = softmax_curve(scores.T[None], y, w)
        return float(minimise(curve, np.ones(1), np.ones(1), np.full(1, 0.01)).weights[0]), 0.0
    ones, zeros = w @ y, w @ (1 - y)
    target = np.where(y == 1, (ones + 1) / (ones + 2), 1 / (zeros + 2))
    size = float(np.sqrt(np.average(scores**2, weights=w))) or 1.0
    curve = binary_curve(np.array([scores / size, np.ones(len(y))]), target, w)
    slope, bias = minimise(curve, np.array([2.0, 0]), np.full(2, 0.1), np.array([0.01, -30]))[0]
    return float(slope / size), float(bias)


def fit_calibrated(fit: Callable[[Problem], Model], problem: Problem) -> Calibrated:
    """Fit a learner that gives no probabilities, and calibrate it on three inner folds."""
    model = fit(problem)
    rows, scores = [], []
    for train, test in make_folds(problem, 3, problem.seed):
        if (inner := problem.take(train)).totals.all():
            rows.append(test)
            scores.append(fit(inner).scores(take(problem.X, test)))
    if not rows or len(np.unique(problem.y[np.concatenate(rows)])) < 2:
        # Too few rows to hold any out. Platt's soft targets keep the answer modest.
        rows, scores = [np.arange(len(problem.y))], [model.scores(problem.X)]
    held = np.concatenate(rows)
    return Calibrated(model, *platt(np.concatenate(scores), problem.y[held], problem.w[held]))
