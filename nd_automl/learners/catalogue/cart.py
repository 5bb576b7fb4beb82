"""One decision tree."""

from nd_automl.learners.kind import Kind
from nd_automl.learners.solvers import cart, trees

KIND = Kind(
    trees.fit_cart,
    (cart.Cart, trees.Forest),
    solver=(cart.Sorted.of, cart.Sorted.fit),
    scaling="none",
)
