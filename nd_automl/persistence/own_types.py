"""Users' own estimators and other values that have no tag. They go through skops, which is slow to
import and which most models do not need."""

import inspect
from collections.abc import Iterable
from typing import Any

from sklearn.base import BaseEstimator

from nd_automl import tags

# What scikit-learn's common estimators hold when fitted, beyond what skops trusts by itself.
_USUAL = [
    "numpy.dtype",
    "scipy.interpolate._bsplines.BSpline",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.compose._column_transformer.make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.feature_selection._mutual_info.mutual_info_classif",
    "sklearn.feature_selection._univariate_selection.chi2",
    "sklearn.feature_selection._univariate_selection.f_classif",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
]


class Untrusted(ValueError):
    """Its argument is the list of the types."""


def name_of(kind: str | type) -> str:
    return kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"


def dumps(value: Any) -> bytes:
    import skops.io

    content = skops.io.dumps(value)
    try:  # skops writes some things that it cannot read, such as a lambda
        skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    except Exception as error:
        raise TypeError(f"This model holds something that could not be loaded: {error}") from None
    return content


def loads(content: bytes, trusted: Iterable[str]) -> Any:
    import skops.io

    allowed = [*_USUAL, *map(name_of, tags.TAGS), *trusted]
    try:
        value = skops.io.loads(content, trusted=allowed)
    except skops.io.exceptions.UntrustedTypesFoundException:
        raise Untrusted(
            sorted({*skops.io.get_untrusted_types(data=content)} - {*allowed})
        ) from None
    _add_new_parameters(value, set())
    return value


def _add_new_parameters(value: Any, seen: set[int]) -> None:
    """An estimator from an earlier scikit-learn lacks the parameters added since: use defaults."""
    if id(value) in seen:
        return
    seen.add(id(value))
    if isinstance(value, BaseEstimator):
        for name, parameter in inspect.signature(type(value)).parameters.items():
            if parameter.default is not parameter.empty and not hasattr(value, name):
                setattr(value, name, parameter.default)
        value = vars(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            _add_new_parameters(item, seen)
