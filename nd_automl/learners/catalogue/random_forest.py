"""A random forest."""

from functools import partial

from nd_automl.learners.catalogue import extra_trees
from nd_automl.learners.kind import Kind, always
from nd_automl.learners.solvers import forests

KIND = Kind(
    partial(forests.fit_forest, extra=False),
    view="codes",
    scaling="none",
    draws_columns=always,
    thrift=("n_estimators", 20),
    cost=partial(extra_trees.cost, cuts=3),
)
