"""The learners that have names.

Each module here is one, and declares its `KIND`. Its ranges are in the file of the same name in
`search_spaces/learners/`.
"""

import importlib
import pkgutil
from collections.abc import Callable
from typing import Any

from nd_automl.learners.kind import Kind
from nd_automl.learners.specs import Learner
from nd_automl.learners.views.layouts import VIEWS

CATALOGUE: dict[str, Kind] = {
    module.name: importlib.import_module(f"{__name__}.{module.name}").KIND
    for module in pkgutil.iter_modules(__path__)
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
        None,
        scaling=scaling if view == "dense" else "none",
        view=view,
        factory=factory,
        space=space,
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
