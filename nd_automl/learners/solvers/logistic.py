"""Logistic nodes by Newton's method, from a start that the class moments give for free."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.linalg import lapack, solve_triangular
from sklearn.linear_model import LogisticRegression

from nd_automl.learners.margins import Linear
from nd_automl.learners.solvers.sparse_linear import Dual, SparseLinear, fit_sparse_linear
from nd_automl.learners.training import Problem, subsample
from nd_automl.tree.splits import Split, members

_MAX_WIDTH = 300  # a Newton step is cubic in the columns
_FEW_ROWS = 500  # or in the rows, where they are fewer
MANY_WEIGHTS = 100_000
_MANY_ROWS = 2000
_FAR = 30.0  # after a step that gains more, a rough Hessian will do
_TRACE = 0.01
_MAX_CELLS = 20_000_000
_SETTLED = 1.0  # after a step that gains less, the Hessian has hardly changed
_TOLERANCE = 1e-3  # the loss that a step expects to remove; the last step takes nearly all of it


class Newton:
    """Each class's rows as one block, so that a node gathers its own by joining blocks."""

    def __init__(self, problem: Problem) -> None:
        rows = [np.flatnonzero(problem.y == c) for c in range(problem.n_classes)]

        def block(own: np.ndarray, dtype: type) -> np.ndarray:
            made: np.ndarray = np.ones((problem.X.shape[1] + 1, len(own)), dtype)
            made[:-1] = problem.X[own].T
            return made

        self.grams = None
        dtype: type = np.float64
        n, d = problem.X.shape
        if d <= _MAX_WIDTH and d < n and problem.n_classes * d**2 <= _MAX_CELLS:
            scaled = (block(own, np.float64) * np.sqrt(problem.w[own]) for own in rows)
            self.grams = np.array([part @ part.T for part in scaled])
            # Single precision is twice as fast, and enough where the columns are well scaled.
            scales = np.linalg.eigvalsh(self.grams.sum(axis=0)) / problem.w.sum()
            if len(problem.y) > _MANY_ROWS and 0.01 < scales[0] <= scales[-1] < 100:
                dtype = np.float32
        self.blocks = [block(own, dtype) for own in rows]
        weighted = [] if problem.weights is None else rows
        self.weights: list[np.ndarray] = [problem.w[own].astype(dtype) for own in weighted]

    def fit(self, split: Split, C: float = 1.0, penalise_intercept: bool = False) -> Linear:
        left, right = members(split[0]), members(split[1])
        # With the right side's rows negated, every row wants a large margin.
        Z = np.concatenate([self.blocks[c] for c in left + right], axis=1)
        Z[:, sum(self.blocks[c].shape[1] for c in left) :] *= -1
        w = np.concatenate([self.weights[c] for c in left + right]) if self.weights else None

        def solve(Z: np.ndarray, first: np.ndarray | None) -> np.ndarray:
            ridge = np.full(len(Z), 1 / C)
            ridge[-1] = 1 / C if penalise_intercept else 1e-10
            return _minimise(Z, w, ridge, first)

        if len(Z) > max(1.2 * Z.shape[1], 40) or len(Z) > _MAX_WIDTH + 1:
            coef = _within_rows(Z, partial(solve, first=None))
        else:
            # At the start every row has curvature 1/4, so the first Hessian is a sum over classes.
            coef = solve(Z, None if self.grams is None else self.grams[left + right].sum(0) / 4)
        return Linear(coef[:-1], float(coef[-1]))


def solver_for(problem: Problem) -> Newton | Dual | None:
    n, d = problem.X.shape
    if sparse.issparse(problem.X):
        return Dual(problem)
    return Newton(problem) if d <= _MAX_WIDTH or n <= _FEW_ROWS else None


def fit_split(
    solver: Newton | Dual, split: Split, C: float = 1.0, penalise_intercept: bool = False
) -> Linear | SparseLinear:
    if isinstance(solver, Dual):
        return solver.fit(split, C, "logistic")
    return solver.fit(split, C, penalise_intercept)


def _within_rows(Z: np.ndarray, solve: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """The penalty keeps the weights in the span of the rows, so solve in a basis of that span."""
    factor, order, rank, _ = lapack.dpstrf(Z[:-1].T @ Z[:-1])
    order, factor = order - 1, np.triu(factor[:rank])
    reduced = solve(np.vstack([factor[:, np.argsort(order)], Z[-1]]))
    mixture = solve_triangular(factor[:, :rank], reduced[:-1], check_finite=False)
    return np.append(Z[:-1, order[:rank]] @ mixture, reduced[-1])


def _minimise(
    Z: np.ndarray, w: np.ndarray | None, ridge: np.ndarray, hessian: np.ndarray | None
) -> np.ndarray:
    d, n = Z.shape
    coef, margin, miss = np.zeros(d), np.zeros(n, Z.dtype), np.full(n, 0.5, Z.dtype)
    # With many rows, the same gain is a far smaller change in any one probability.
    tolerance = _TOLERANCE * (10 if Z.dtype == np.float32 else 1)
    penalty, last_gain, exact = np.diag(ridge), np.inf, False
    for _ in range(100):
        pull = miss if w is None else miss * w
        descent = Z @ pull - ridge * coef
        if hessian is None:
            curvature = pull * (1 - miss)
            rough = last_gain > _FAR and w is None and curvature.sum() > 8 * d
            if exact:
                hessian = _hessian(Z, curvature, 1)
            else:
                hessian = _hessian(*_telling_rows(Z, curvature), 4 if rough else 1)
        _, step, failed = lapack.dposv(hessian + penalty, descent)
        if failed:
            step = np.linalg.lstsq(hessian + penalty, descent)[0]
        gain = float(step @ descent)
        if gain < tolerance:
            return coef + step
        change = step.astype(Z.dtype) @ Z
        ridge_terms = float(step @ (ridge * coef)), float(step @ (ridge * step))
        length, margin, miss = _line_search(margin, change, w, ridge_terms, gain)
        coef = coef + length * step
        # A step that was far too long shows that the rows left out matter, as outliers do.
        exact |= length < 0.2
        if gain > min(_SETTLED, last_gain / 10):
            hessian = None
        last_gain = gain
    return coef


def _telling_rows(Z: np.ndarray, curvature: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where the sides are nearly separable, a few rows hold all but a trace of the curvature."""
    if len(Z) > 24 and (tells := curvature > _TRACE * curvature.mean()).mean() < 0.5:
        return Z.compress(tells, axis=1), curvature[tells]
    return Z, curvature


def _hessian(Z: np.ndarray, curvature: np.ndarray, stride: int) -> np.ndarray:
    """From every `stride`th row, in pieces that stay in the processor's cache."""
    hessian, piece = np.zeros((len(Z), len(Z))), stride * max(1024, 32768 // len(Z))
    for start in range(0, len(curvature), piece):
        rows = slice(start, start + piece, stride)
        scaled = Z[:, rows] * np.sqrt(curvature[rows])
        hessian += scaled @ scaled.T
    return stride * hessian


def _line_search(
    margin: np.ndarray,
    change: np.ndarray,
    w: np.ndarray | None,
    ridge_terms: tuple[float, float],
    gain: float,
) -> tuple[float, np.ndarray, np.ndarray]:
    """Near the minimum along a step. Long steps save most of Newton's slow first iterations."""
    weighted = change if w is None else change * w
    slope, curve = ridge_terms
    length, low, high = 1.0 if gain < 20 else 1.5, 0.0, np.inf
    for tries_left in reversed(range(30)):
        moved = margin + float(length) * change
        miss = np.exp(moved.clip(-40, 80))
        miss += 1
        np.reciprocal(miss, out=miss)
        descent = float(weighted @ miss) - slope - length * curve
        if abs(descent) < 0.05 * gain or not tries_left:
            break
        low, high = (length, high) if descent > 0 else (low, length)
        guess = length + descent / ((miss * (1 - miss) * change) @ weighted + curve + 1e-300)
        length = min(guess, 4 * length) if low < guess < high else (low + high) / 2
    return length, moved, miss


def fit_logistic(
    problem: Problem, C: float = 1.0, penalise_intercept: bool = False
) -> Linear | SparseLinear:
    """Any problem that the shared solver does not take: flat, wide or a subset."""
    if sparse.issparse(problem.X):
        return fit_sparse_linear(problem, C, "logistic")
    binary = problem.n_classes == 2
    if binary and (solver := solver_for(problem)):
        return fit_split(solver, (0b10, 0b01), C, penalise_intercept)
    if binary and penalise_intercept:  # as the weight of a constant column
        problem = replace(problem, X=np.hstack([problem.X, np.ones((len(problem.y), 1))]))
    # With many weights, L-BFGS would spend its time and memory on its history.
    method = "newton-cg" if problem.X.shape[1] * problem.n_classes > MANY_WEIGHTS else "lbfgs"
    model = LogisticRegression(
        solver=method,
        max_iter=15 if method == "newton-cg" else 150,
        fit_intercept=not (binary and penalise_intercept),
    )
    # scikit-learn 1.10 replaces C with its inverse.
    model.set_params(**({"alpha": 1 / C} if hasattr(model, "alpha") else {"C": C}))
    if len(problem.y) > 100_000 and method == "lbfgs":
        # A tenth of the rows gets close, and a few passes over all of them finish the job.
        few = problem.take(subsample(problem.y, len(problem.y) // 10, problem.seed))
        few = replace(few, weights=few.w * problem.w.sum() / few.w.sum())
        model.fit(few.X, few.y, few.weights).set_params(warm_start=True, max_iter=25)
    model.fit(problem.X, problem.y, problem.weights)
    if binary and penalise_intercept:
        return Linear(model.coef_[0, :-1], float(model.coef_[0, -1]))
    if binary:
        return Linear(model.coef_[0], float(model.intercept_[0]))
    return Linear(np.ascontiguousarray(model.coef_.T), model.intercept_)
