"""For hosts that know no conditions: they choose everything, and what is idle is ignored."""

from collections.abc import Callable, Mapping
from typing import Any

from ConfigSpace import ConfigurationSpace, Constant
from ConfigSpace.hyperparameters import FloatHyperparameter, IntegerHyperparameter

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.learners.specs import plain
from nd_automl.space import bridge, from_configuration

# Hosts keep plain names for themselves: FLAML drops a parameter called "learner" from its refit.
PREFIX = "nd:"


def domains(
    space: ConfigurationSpace,
    real: Callable[[float, float, bool, float], Any],
    integer: Callable[[int, int, bool, int], Any],
    choice: Callable[[list[Any], Any], Any],
) -> dict[str, Any]:
    """The host's own range for each hyperparameter, made from its bounds, scale and default."""
    if space.forbidden_clauses:
        raise ValueError("This host cannot honour forbidden clauses. Use a space without them.")
    found = {}
    for name, p in space.items():
        default = plain(p.default_value)
        if isinstance(p, IntegerHyperparameter):
            found[PREFIX + name] = integer(int(p.lower), int(p.upper), p.log, default)
        elif isinstance(p, FloatHyperparameter):
            found[PREFIX + name] = real(float(p.lower), float(p.upper), p.log, default)
        elif not isinstance(p, Constant):
            found[PREFIX + name] = choice(bridge.options(p), default)
    return found


def classifier(
    space: ConfigurationSpace, chosen: Mapping[str, Any], **options: Any
) -> NestedDichotomyClassifier:
    active = bridge.walk(
        space, lambda p: chosen.get(PREFIX + p.name, p.default_value), lambda _: True
    )
    return from_configuration(active, **options)
