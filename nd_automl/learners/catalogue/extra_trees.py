"""Extremely randomised trees."""

import math
from functools import partial

from nd_automl.learners.kind import Kind, Settings, Size, always
from nd_automl.learners.solvers import forests


def cost(size: Size, settings: Settings, cuts: int = 1) -> float:
    """`cuts` is the work of trying a column, in random cuts."""
    n, m, k, width = size.n, size.m, size.k, size.width
    tried = cuts * width ** settings.get("max_features", 0.5)
    logs = tried * k / 100 if settings.get("criterion") == "entropy" else 0
    each = 4e-4 + n * math.log2(n + 2) * (tried + logs + k / 4) * 3e-9 + m * (1e-7 + k * 1e-9)
    return settings.get("n_estimators", 100) * each


KIND = Kind(
    partial(forests.fit_forest, extra=True),
    view="codes",
    scaling="none",
    draws_columns=always,
    thrift=("n_estimators", 20),
    turn=1,
    cost=cost,
)
