"""Quadratic discriminant analysis."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import gaussian


def cost(size: Size, _: Settings) -> float:
    n, m, k = size.n, size.m, size.k
    narrow = size.narrow
    return 1e-3 + n * narrow * 1e-8 + k * (1e-4 + narrow**2 * (m + 4 * narrow) * 6e-11)


KIND = Kind(gaussian.fit_qda, narrow=True, cost=cost)
