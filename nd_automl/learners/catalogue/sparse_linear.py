"""A linear SVM or logistic regression on sparse rows."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers.sparse_linear import (
    PASSES,
    Dual,
    fit_sparse_linear,
    loops,
)

_MAX_WEIGHTS = 100_000_000  # classes times rows and columns, in a flat fit


def warm_up(view: str) -> None:
    if view != "dense":
        loops()


def cost(size: Size, _: Settings) -> float:
    n, m, k, d, width = size.n, size.m, size.k, size.d, size.width
    if k == 2:
        return 2e-4 + PASSES * n * (5e-8 + d * 7e-10) + (m * d + width) * 1e-9
    if (n + width) * k > _MAX_WEIGHTS:
        return 1e6  # it would not fit in memory
    return 2e-3 + k * ((PASSES * n + m) * (3e-9 + d * 2e-10) + width * 2e-9)


KIND = Kind(
    fit_sparse_linear,
    probabilistic=False,
    solver=(Dual, Dual.fit),
    view="sparse",
    warm_up=warm_up,
    turn=0,
    cost=cost,
)
