"""The learners that have names. Their ranges are in `search_spaces/learners/`."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from nd_automl.learners import cart, gaussian, kernels, logistic, network, stump, trees, tuned_svm
from nd_automl.learners.specs import Learner
from nd_automl.learners.training import Model, Problem


@dataclass(frozen=True)
class Kind:
    """How to fit one kind of learner."""

    fit: Callable[..., Model] | None  # takes a problem and the settings
    scaling: str = "standard"
    narrow: bool = False  # needs dense rows with few columns
    probabilistic: bool = True
    # Builds what all nodes share, and fits a split from that.
    solver: tuple[Callable[[Problem], Any], Callable[..., Model]] | None = None
    growth: float = 1.1  # time grows as rows to this power
    most_rows: float = math.inf
    # A registered learner has these in place of `fit`.
    factory: Callable[..., Any] | None = None
    space: Any = None


_MOMENTS = gaussian.Moments

CATALOGUE: dict[str, Kind] = {
    "stump": Kind(trees.fit_stump, "none", solver=(stump.Histograms.of, stump.Histograms.fit)),
    "cart": Kind(trees.fit_cart, "none", solver=(cart.Sorted.of, cart.Sorted.fit)),
    "logistic": Kind(
        logistic.fit_logistic, solver=(logistic.Newton.of, logistic.Newton.fit), growth=1.0
    ),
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
    "extra_trees": Kind(partial(trees.fit_forest, extra=True), "none", growth=1.2),
    "random_forest": Kind(partial(trees.fit_forest, extra=False), "none", growth=1.2),
    "boosting": Kind(trees.fit_boosting, "none", growth=1.0),
    "mlp": Kind(network.fit_mlp, narrow=True, growth=1.0),
}
_BUILT_IN = frozenset(CATALOGUE)


def register_learner(
    name: str, factory: Callable[..., Any], space: Any = None, *, scaling: str = "standard"
) -> None:
    """Add a learner of your own, to use by name in estimators and search spaces.

    `factory(**settings)` returns a scikit-learn classifier; a class will do. `space` is a
    `ConfigurationSpace` of its settings, or a file that holds one. The classifier gets numbers,
    with gaps filled, categories one-hot, and `scaling` applied.
    """
    if name in _BUILT_IN or not name.isidentifier():
        raise ValueError(f"A learner's name must be an identifier and not built in, got {name!r}.")
    CATALOGUE[name] = Kind(None, scaling, factory=factory, space=space)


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
