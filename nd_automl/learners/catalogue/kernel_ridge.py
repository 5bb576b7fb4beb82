"""Kernel ridge regression on the class indicators."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import kernels


def cost(size: Size, _: Settings) -> float:
    n, m, k = size.n, size.m, size.k
    return 1e-3 + n**3 * 8e-12 + n * (n + m) * (8e-9 + (size.dense_equivalent + k) * 4e-11)


KIND = Kind(
    kernels.fit_kernel_ridge,
    probabilistic=False,
    most_rows=kernels.MAX_RIDGE_ROWS,
    unstoppable=True,
    cost=cost,
)
