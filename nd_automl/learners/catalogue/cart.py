"""One decision tree."""

from nd_automl.learners.kind import Kind
from nd_automl.learners.solvers import cart, forests

KIND = Kind(
    forests.fit_cart,
    solver=(cart.Sorted.of, cart.Sorted.fit),
    scaling="none",
    draws_columns=lambda settings: "monotonic_cst" not in settings,
)
