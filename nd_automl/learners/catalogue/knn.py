"""Nearest neighbours, weighted by distance."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import neighbours


def cost(size: Size, _: Settings) -> float:
    n, m, k = size.n, size.m, size.k
    return 2e-3 + n * m * (2e-9 + size.dense_equivalent * 5e-11) + m * k * 4e-8


KIND = Kind(neighbours.fit_knn, cost=cost)
