"""ConfigSpace's weights, and its normal and beta distributions."""

from typing import Any

import numpy as np
from ConfigSpace import UniformFloatHyperparameter, UniformIntegerHyperparameter
from ConfigSpace.hyperparameters import NumericalHyperparameter

from nd_automl.learners.specs import plain

_DRAWS = 4000  # stand for a distribution, as ConfigSpace gives no quantiles


def has_prior(parameter: Any) -> bool:
    if isinstance(parameter, NumericalHyperparameter):
        return not isinstance(parameter, UniformFloatHyperparameter | UniformIntegerHyperparameter)
    return len(set(getattr(parameter, "weights", None) or ())) > 1


def at_quantile(parameter: Any, quantile: float) -> Any:
    """A uniform quantile gives a draw from the prior."""
    quantile = min(quantile, 1 - 1e-9)
    if isinstance(parameter, NumericalHyperparameter):
        draws = np.sort(parameter.sample_value(_DRAWS, seed=np.random.RandomState(0)))
        return plain(draws[int(quantile * _DRAWS)])
    place = np.searchsorted(np.cumsum(parameter.probabilities), quantile, side="right")
    return parameter.choices[place]


def density(parameter: Any, value: Any) -> float:
    """The prior's weight on a value, to compare with that on another."""
    if not has_prior(parameter):
        return 1.0
    if isinstance(parameter, NumericalHyperparameter):
        return float(parameter.pdf_values(np.array([value]))[0])
    return float(parameter.probabilities[parameter.choices.index(value)])
