"""Any scikit-learn classifier or pipeline at a node."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn import clone, get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from nd_automl.learners.calibration import fit_calibrated
from nd_automl.learners.margins import from_proba
from nd_automl.learners.training import Model, Problem, count_rows, subsample, take
from nd_automl.tags import stored

_SMALL_SIDE = 10


@stored("own estimator")
@dataclass
class Wrapped:
    estimator: Any

    def scores(self, X: Any) -> np.ndarray:
        if hasattr(self.estimator, "predict_proba"):
            return from_proba(np.asarray(self.estimator.predict_proba(X)))
        if hasattr(self.estimator, "decision_function"):
            return np.asarray(self.estimator.decision_function(X), dtype=float)
        return from_proba(self.estimator.predict(X)[:, None] == self.estimator.classes_, floor=0.5)


@stored("shares")
@dataclass
class Shares:
    """The classes' shares of the training rows, whatever the row."""

    totals: np.ndarray

    def scores(self, X: Any) -> np.ndarray:
        return from_proba(np.tile(self.totals / self.totals.sum(), (count_rows(X), 1)))


def _weight_keyword(estimator: Any) -> str:
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = estimator.steps[-1]
        return f"{name}__{_weight_keyword(last)}"
    # Meta-estimators take weights through **params, and raise by themselves if they cannot.
    if isinstance(estimator, Pipeline) or any(
        has_fit_parameter(estimator, name) for name in ("sample_weight", "params", "fit_params")
    ):
        return "sample_weight"
    raise TypeError(
        f"{type(estimator).__name__} takes no sample_weight, so it cannot honour the sample or "
        "class weights. Drop the weights, or use a learner that takes them."
    )


def _takes_groups(cv: Any) -> bool:
    return hasattr(cv, "split") and bool(get_routing_for_object(cv).consumes("split", ["groups"]))


def _groups_keyword(estimator: Any, path: str) -> str:
    """Without metadata routing, a pipeline needs its step named."""
    step, _, rest = path.partition("__")
    if isinstance(estimator, Pipeline) and not get_config()["enable_metadata_routing"]:
        return f"{step}__{_groups_keyword(estimator[step], rest)}"
    return "groups"


def _fit(estimator: Any, problem: Problem) -> Wrapped:
    estimator = clone(estimator)
    params = estimator.get_params()
    unseeded = [k for k, v in params.items() if k.endswith("random_state") and v is None]
    estimator.set_params(**dict.fromkeys(unseeded, problem.seed))
    extras = {} if problem.weights is None else {_weight_keyword(estimator): problem.weights}
    for name, cv in params.items():
        if name.rpartition("__")[2] == "cv" and _takes_groups(cv):
            # With no groups, each row is one of its own.
            groups = np.arange(len(problem.y)) if problem.groups is None else problem.groups
            extras[_groups_keyword(estimator, name)] = groups
    estimator.fit(problem.X, problem.y, **extras)
    return Wrapped(estimator)


def fit_foreign(estimator: Any, problem: Problem, whole: Problem, raw: bool) -> Model:
    """Fit at a node. `whole` is the training set that the node's rows come from."""
    width = problem.X.shape[-1] if hasattr(problem.X, "shape") else 1
    small = np.bincount(problem.y).min() <= max(_SMALL_SIDE, width)
    try:
        if raw or hasattr(estimator, "predict_proba"):
            model: Model = _fit(estimator, problem)
        else:
            model = fit_calibrated(partial(_fit, estimator), problem)
        if small:
            model.scores(take(problem.X, [0]))  # k-NN complains only here
    except (ValueError, np.linalg.LinAlgError) as error:
        if not small or not _works_on_more_rows(estimator, whole):
            raise
        warnings.warn(
            f"{type(estimator).__name__} cannot fit a node with so few rows on one side, so that "
            f"node predicts its sides' shares. It said: {error}",
            stacklevel=2,
        )
        return Shares(problem.totals)
    return model


def _works_on_more_rows(estimator: Any, whole: Problem) -> bool:
    """Tells a node that is too small from a mistake in the estimator or the data."""
    some = whole.take(subsample(whole.y, 2000, 0))
    try:
        _fit(estimator, replace(some, y=np.arange(len(some.y)) % 2)).scores(take(some.X, [0]))
    except (ValueError, np.linalg.LinAlgError):
        return False
    return True
