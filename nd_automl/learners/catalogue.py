"""The learners that have names. Their ranges are in `search_spaces/learners/`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from nd_automl.learners import (
    cart,
    gaussian,
    kernels,
    logistic,
    network,
    sparse_linear,
    stump,
    trees,
    tuned_svm,
)
from nd_automl.learners.layouts import VIEWS
from nd_automl.learners.specs import Learner
from nd_automl.learners.training import Model, Problem

LATE = 4  # the turn of a learner that is not made for text and codes


@dataclass(frozen=True)
class Kind:
    """How to fit one kind of learner."""

    fit: Callable[..., Model] | None  # takes a problem and the settings
    scaling: str = "standard"
    view: str = "dense"
    mixed_view: str | None = None  # in place of `view`, on a table with text or large codes
    turn: int = LATE  # the round of starts that it joins on such a table
    narrow: bool = False  # needs dense rows with few columns
    probabilistic: bool = True
    # Builds what all nodes share, and fits a split from that.
    solver: tuple[Callable[[Problem], Any], Callable[..., Model]] | None = None
    growth: float = 1.1  # time grows as rows to this power
    most_rows: float = math.inf
    # A setting that buys time more cheaply than fewer rows do, and its lowest useful value.
    thrift: tuple[str, int] | None = None
    # A registered learner has these in place of `fit`.
    factory: Callable[..., Any] | None = None
    space: Any = None


_MOMENTS = gaussian.Moments
_FOREST = partial(Kind, scaling="none", view="codes", growth=1.2, thrift=("n_estimators", 20))

CATALOGUE: dict[str, Kind] = {
    "stump": Kind(trees.fit_stump, "none", solver=(stump.Histograms.of, stump.Histograms.fit)),
    "cart": Kind(trees.fit_cart, "none", solver=(cart.Sorted.of, cart.Sorted.fit)),
    "logistic": Kind(
        logistic.fit_logistic,
        mixed_view="sparse",
        turn=0,
        solver=(logistic.solver_for, logistic.fit_split),
        growth=1.0,
    ),
    "sparse_linear": Kind(
        sparse_linear.fit_sparse_linear,
        view="sparse",
        turn=0,
        probabilistic=False,
        solver=(sparse_linear.Dual, sparse_linear.Dual.fit),
        growth=1.0,
    ),
    "naive_bayes": Kind(
        sparse_linear.fit_naive_bayes, view="sparse", turn=0, probabilistic=False, growth=1.0
    ),
    "cosine_knn": Kind(kernels.fit_cosine_knn, view="sparse", turn=2, growth=1.0, most_rows=20_000),
    "lda": Kind(gaussian.fit_lda, narrow=True, solver=(_MOMENTS.of, _MOMENTS.lda), growth=1.0),
    "fisher": Kind(
        gaussian.fit_fisher, narrow=True, solver=(_MOMENTS.of, _MOMENTS.fisher), growth=1.0
    ),
    "qda": Kind(gaussian.fit_qda, narrow=True, growth=1.0),
    "knn": Kind(kernels.fit_knn, growth=1.0),
    "svm": Kind(kernels.fit_svm, probabilistic=False, growth=2.0),
    "tuned_svm": Kind(tuned_svm.fit_tuned_svm, growth=2.0),
    "kernel_ridge": Kind(
        kernels.fit_kernel_ridge, probabilistic=False, growth=2.6, most_rows=kernels.MAX_RIDGE_ROWS
    ),
    "extra_trees": _FOREST(partial(trees.fit_forest, extra=True), turn=1),
    "random_forest": _FOREST(partial(trees.fit_forest, extra=False)),
    "boosting": Kind(
        trees.fit_boosting, "none", "codes", turn=1, growth=1.0, thrift=("n_estimators", 40)
    ),
    "mlp": Kind(network.fit_mlp, turn=3, narrow=True, growth=1.0),
}
_BUILT_IN = frozenset(CATALOGUE)


def register_learner(
    name: str,
    factory: Callable[..., Any],
    space: Any = None,
    *,
    scaling: str = "standard",
    view: str = "dense",
) -> None:
    """Add a learner of your own, to use by name in estimators and search spaces.

    `factory(**settings)` returns a scikit-learn classifier; a class will do. `space` is a
    `ConfigurationSpace` of its settings, or a file that holds one. The classifier gets a `view`
    of the table, with no gaps: "dense", a compact array with `scaling` applied; "codes", an array
    with categories as integers, for trees; or "sparse" or "crossed", a CSR matrix.
    """
    if name in _BUILT_IN or not name.isidentifier():
        raise ValueError(f"A learner's name must be an identifier and not built in, got {name!r}.")
    if view not in VIEWS:
        raise ValueError(f"view must be one of {VIEWS}, got {view!r}.")
    CATALOGUE[name] = Kind(
        None, scaling if view == "dense" else "none", view, factory=factory, space=space
    )


def registered() -> dict[str, Kind]:
    return {name: kind for name, kind in CATALOGUE.items() if name not in _BUILT_IN}


def kind_of(name: str) -> Kind:
    if name not in CATALOGUE:
        raise ValueError(f"Unknown learner {name!r}. The catalogue has: {', '.join(CATALOGUE)}.")
    return CATALOGUE[name]


def as_learner(estimator: Any) -> Learner:
    if isinstance(estimator, Learner):
        return estimator
    if isinstance(estimator, str):
        kind_of(estimator)
        return Learner(estimator)
    if hasattr(estimator, "fit"):
        return Learner.wrap(estimator)
    raise ValueError(f"Expected a learner's name or a scikit-learn classifier, got {estimator!r}.")
