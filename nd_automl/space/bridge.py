"""Walk any ConfigSpace with an Optuna trial."""

from collections.abc import Callable
from typing import Any

import numpy as np
import optuna
from ConfigSpace import ConfigurationSpace, Constant
from ConfigSpace.hyperparameters import FloatHyperparameter, IntegerHyperparameter

from nd_automl.learners.specs import plain


def options(parameter: Any) -> list[Any]:
    return [plain(v) for v in getattr(parameter, "choices", None) or parameter.sequence]


def as_param(value: Any) -> Any:
    """A choice as Optuna can store it."""
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def walk(
    space: ConfigurationSpace, choose: Callable[[Any], Any], wanted: Callable[[str], bool]
) -> dict[str, Any]:
    """A value for each wanted hyperparameter whose conditions hold, parents first."""
    values: dict[str, Any] = {}
    vector = np.full(len(space), np.nan)
    for name, parameter in space.items():
        conditions = space.parent_conditions_of[name]
        if wanted(name) and all(c.satisfied_by_vector(vector) for c in conditions):
            value = parameter.value if isinstance(parameter, Constant) else choose(parameter)
            values[name] = plain(value)
            vector[space.index_of[name]] = parameter.to_vector(value)
    return values


def is_forbidden(space: ConfigurationSpace, values: dict[str, Any]) -> bool:
    return any(clause.is_forbidden_value(values) for clause in space.forbidden_clauses)


def suggest(
    trial: Any,
    space: ConfigurationSpace,
    prefix: str = "",
    wanted: Callable[[str], bool] = lambda _: True,
) -> dict[str, Any]:
    """A configuration chosen by the trial. Optuna cannot take a choice back, so a forbidden one
    prunes the trial."""

    def choose(parameter: Any) -> Any:
        name = prefix + parameter.name
        if isinstance(parameter, IntegerHyperparameter):
            low, high = int(parameter.lower), int(parameter.upper)
            return trial.suggest_int(name, low, high, log=parameter.log)
        if isinstance(parameter, FloatHyperparameter):
            bounds = float(parameter.lower), float(parameter.upper)
            return trial.suggest_float(name, *bounds, log=parameter.log)
        stored = [as_param(value) for value in options(parameter)]
        original = getattr(parameter, "choices", None) or parameter.sequence
        return original[stored.index(trial.suggest_categorical(name, stored))]

    values = walk(space, choose, wanted)
    if is_forbidden(space, values):
        raise optuna.TrialPruned("The space forbids this configuration.")
    return values
