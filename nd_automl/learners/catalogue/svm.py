"""An RBF SVM."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import kernels


def cost(size: Size, _: Settings) -> float:
    n, m, k, width = size.n, size.m, size.k, size.width
    columns = size.dense_equivalent
    gram = kernels.uses_gram(n, width, size.is_sparse)
    each_pair = 4e-9 + (4e-9 + columns * 3e-11 if gram else columns * 2e-10)
    once = 2e-3 + n * n * each_pair + m * (n * (3e-9 + columns * 3e-11) + k * k * 2e-8)
    return once * (1 + k * k / 4000)


KIND = Kind(
    kernels.fit_svm,
    probabilistic=False,
    unstoppable=True,
    pairwise=True,
    cost=cost,
)
