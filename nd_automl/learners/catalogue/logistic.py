"""L2-penalised logistic regression."""

from nd_automl.learners.catalogue import sparse_linear
from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import logistic


def cost(size: Size, settings: Settings) -> float:
    n, k, width = size.n, size.k, size.width
    if size.is_sparse:
        return sparse_linear.cost(size, settings)
    if k == 2 and width <= 300:
        return 5e-4 + 8 * n * width * (3e-9 + width * 3e-11)
    if width * k > logistic.MANY_WEIGHTS:
        return 40 * size.outputs * (n * (1e-8 + width * 1e-10) + width * 1e-8)
    steps = 80 if n <= 100_000 else 36
    return steps * (2e-4 + size.outputs * (n * (1e-8 + width * 1e-10) + width * 6e-8))


KIND = Kind(
    logistic.fit_logistic,
    solver=(logistic.solver_for, logistic.fit_split),
    mixed_view="sparse",
    warm_up=sparse_linear.warm_up,
    turn=0,
    baseline=True,
    cost=cost,
)
