"""Multinomial naive Bayes."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers.sparse_linear import fit_naive_bayes


def cost(size: Size, _: Settings) -> float:
    n, m, k, d = size.n, size.m, size.k, size.d
    return 2e-3 + n * d * 2e-8 + m * k * (2e-8 + d * 3e-10)


KIND = Kind(fit_naive_bayes, probabilistic=False, view="sparse", turn=0, cost=cost)
