"""Linear discriminant analysis."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import gaussian


def cost(size: Size, _: Settings) -> float:
    n, m, k = size.n, size.m, size.k
    narrow = size.narrow
    return 1e-3 + n * narrow * (1e-8 + narrow * 5e-11) + m * k * 3e-8 + narrow**3 * 1e-10


KIND = Kind(
    gaussian.fit_lda,
    solver=(gaussian.Moments.of, gaussian.Moments.lda),
    narrow=True,
    cost=cost,
)
