"""Nearest neighbours by cosine."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import neighbours


def cost(size: Size, _: Settings) -> float:
    n, m, d = size.n, size.m, size.d
    return 2e-3 + n * m * (1e-8 + d * 2e-10)


KIND = Kind(
    neighbours.fit_cosine_knn,
    view="sparse",
    most_rows=20_000,
    turn=2,
    cost=cost,
)
