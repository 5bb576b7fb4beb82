"""Gradient-boosted trees, by LightGBM."""

from nd_automl.learners.kind import Kind, Settings, Size
from nd_automl.learners.solvers import boosting


def cost(size: Size, settings: Settings) -> float:
    n, m, d, width = size.n, size.m, size.d, size.width
    leaves = min(settings.get("num_leaves", 31), n / 20 + 1)
    each = 2e-5 + n * (3e-8 + d * 1e-9) + leaves * min(width, 5000) * 2e-7 + m * 5e-8
    rounds = settings.get("n_estimators", 100)
    if settings.get("early_stopping"):
        rounds = min(rounds, 20 + n**0.5)
    return 1e-3 + n * d * 5e-8 + rounds * size.outputs * each


KIND = Kind(
    boosting.fit_boosting,
    view="codes",
    scaling="none",
    draws_columns=lambda settings: not boosting.names_columns(settings),
    thrift=("n_estimators", 40),
    turn=1,
    cost=cost,
)
