"""How much the class changes along each column, for learners that treat all columns alike.

This is the diagonal recursive feature machine of Radhakrishnan et al. (2024): fit a kernel model,
weigh each column by the model's mean slope along it, and repeat.
"""

import numpy as np
from scipy import linalg

from nd_automl.learners import clock
from nd_automl.learners.training import Problem, subsample

_ROWS, _SLOPE_ROWS = 1200, 400
_MOST_OUTPUTS = 24  # more classes are mixed into this many, which keeps the slopes' sizes
_ROUNDS = 2  # more help where few columns matter, and harm elsewhere
_RIDGE, _FLOOR = 0.05, 1e-3


def column_weights(problem: Problem) -> np.ndarray:
    rng = np.random.default_rng(0)
    problem = problem.take(rng.permutation(subsample(problem.y, _ROWS, 0))[: 2 * _ROWS])
    X, k = problem.X.astype(float), problem.n_classes
    codes = np.eye(k) if k <= _MOST_OUTPUTS else rng.normal(size=(k, _MOST_OUTPUTS))
    targets = codes[problem.y] - np.average(codes[problem.y], axis=0, weights=problem.w)
    weights = np.ones(X.shape[1])
    for _ in range(_ROUNDS):
        clock.check()
        Z = (X - X.mean(axis=0)) * weights
        Z /= np.sqrt(Z.var(axis=0).sum()) or 1.0
        squares = np.einsum("ij,ij->i", Z, Z)
        distances = np.sqrt((squares[:, None] + squares - 2 * Z @ Z.T).clip(0))
        decay = np.exp(-distances)
        gram = (1 + distances) * decay  # Matérn's 3/2 kernel, whose slope is -decay * (z - centre)
        gram[np.diag_indices_from(gram)] += _RIDGE * problem.w.mean() / problem.w
        coef = linalg.cho_solve(linalg.cho_factor(gram), targets)
        near, at = decay[:_SLOPE_ROWS], Z[:_SLOPE_ROWS]
        slopes = (near @ (own[:, None] * Z) - (near @ own)[:, None] * at for own in coef.T)
        energy = weights**2 * sum((slope**2).sum(axis=0) for slope in slopes)
        weights = np.sqrt(energy / (energy.mean() or 1.0) + _FLOOR)
    return weights
