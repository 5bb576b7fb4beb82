"""A random forest."""

from functools import partial

from nd_automl.learners.catalogue import extra_trees
from nd_automl.learners.kind import Kind
from nd_automl.learners.solvers import forests

KIND = Kind(
    partial(forests.fit_forest, extra=False),
    view="codes",
    scaling="none",
    thrift=("n_estimators", 20),
    cost=partial(extra_trees.cost, cuts=3),
)
