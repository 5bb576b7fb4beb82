"""Logistic nodes by Newton's method, from a start that the class moments give for free."""

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from sklearn.linear_model import LogisticRegression

from nd_automl.learners.margins import Linear, sigmoid
from nd_automl.learners.training import Problem, subsample
from nd_automl.tree.splits import Split, members

_MAX_WIDTH = 300  # a Newton step is cubic in the columns
_TOLERANCE = 1e-3  # the loss that a step expects to remove; the last step takes nearly all of it


class Newton:
    """Each class's rows as one block, so that a node gathers its own by joining blocks."""

    def __init__(self, problem: Problem) -> None:
        rows = [np.flatnonzero(problem.y == c) for c in range(problem.n_classes)]
        self.blocks = [np.vstack([problem.X[r].T, np.ones(len(r))]) for r in rows]
        self.weights = None if problem.weights is None else [problem.w[r] for r in rows]

    @classmethod
    def of(cls, problem: Problem) -> "Newton | None":
        suits = not sparse.issparse(problem.X) and problem.X.shape[1] <= _MAX_WIDTH
        return cls(problem) if suits else None

    def fit(self, split: Split, C: float = 1.0, penalise_intercept: bool = False) -> Linear:
        left, right = members(split[0]), members(split[1])
        # With the right side's rows negated, every row wants a large margin.
        Z = np.concatenate([self.blocks[c] for c in left + right], axis=1)
        Z[:, sum(self.blocks[c].shape[1] for c in left) :] *= -1
        w = None if self.weights is None else np.concatenate([self.weights[c] for c in left + right])
        ridge = np.full(len(Z), 1 / C)
        ridge[-1] = 1 / C if penalise_intercept else 1e-10
        coef = _minimise(Z, w, ridge)
        return Linear(coef[:-1], float(coef[-1]))


def _minimise(Z: np.ndarray, w: np.ndarray | None, ridge: np.ndarray) -> np.ndarray:
    coef, margin = np.zeros(len(Z)), np.zeros(Z.shape[1])
    penalty = np.diag(ridge)
    for _ in range(100):
        miss = sigmoid(-margin)
        pull = miss if w is None else miss * w
        curvature = pull * (1 - miss)
        descent = Z @ pull - ridge * coef
        scaled = Z * np.sqrt(curvature)
        hessian = scaled @ scaled.T + penalty
        _, step, failed = lapack.dposv(hessian, descent)
        if failed:
            step = np.linalg.lstsq(hessian, descent)[0]
        gain = step @ descent
        if gain < _TOLERANCE:
            return coef + step
        change = step @ Z
        length = _step_length(margin, change, w, step @ (ridge * coef), step @ (ridge * step), gain)
        coef = coef + length * step
        margin += length * change
    return coef


def _step_length(
    margin: np.ndarray,
    change: np.ndarray,
    w: np.ndarray | None,
    ridge_slope: float,
    ridge_curve: float,
    gain: float,
) -> float:
    """Near the minimum along a step. Long steps save most of Newton's slow first iterations."""
    weighted = change if w is None else change * w
    length, low, high = 1.0, 0.0, np.inf
    for _ in range(30):
        miss = sigmoid(-length * change - margin)
        descent = weighted @ miss - ridge_slope - length * ridge_curve
        if abs(descent) < 0.03 * gain:
            break
        low, high = (length, high) if descent > 0 else (low, length)
        guess = length + descent / ((miss * (1 - miss) * change) @ weighted + ridge_curve + 1e-300)
        length = min(guess, 4 * length) if low < guess < high else (low + high) / 2
    return length


def fit_logistic(problem: Problem, C: float = 1.0, penalise_intercept: bool = False) -> Linear:
    """Any problem that the shared solver does not take: flat, wide, sparse or a subset."""
    binary = problem.n_classes == 2
    if binary and (solver := Newton.of(problem)):
        return solver.fit((0b10, 0b01), C, penalise_intercept)
    method = "liblinear" if binary and penalise_intercept else "lbfgs"
    model = LogisticRegression(C=C, solver=method, max_iter=150, random_state=problem.seed)
    if len(problem.y) > 100_000 and method == "lbfgs":
        # A tenth of the rows gets close, and a few passes over all of them finish the job.
        few = problem.take(subsample(problem.y, len(problem.y) // 10, problem.seed))
        few = replace(few, weights=few.w * problem.w.sum() / few.w.sum())
        model.fit(few.X, few.y, few.weights).set_params(warm_start=True, max_iter=25)
    model.fit(problem.X, problem.y, problem.weights)
    if binary:
        return Linear(model.coef_[0], float(model.intercept_[0]))
    return Linear(np.ascontiguousarray(model.coef_.T), model.intercept_)
