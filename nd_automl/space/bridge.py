"""Walk any ConfigSpace with an Optuna trial."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import optuna
from ConfigSpace import ConfigurationSpace, Constant
from ConfigSpace.hyperparameters import (
    FloatHyperparameter,
    IntegerHyperparameter,
    NumericalHyperparameter,
)
from optuna import samplers
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from nd_automl.learners.specs import plain
from nd_automl.space import priors
from nd_automl.space.files import choices

Configuration = dict[str, Any]

QUANTILE = ":quantile"
# These take every range to be uniform. Others, such as a grid, mean the values that they name.
_DRAWING = (
    samplers.RandomSampler,
    samplers.TPESampler,
    samplers.QMCSampler,
    samplers.BaseGASampler,
    samplers.CmaEsSampler,
    samplers.GPSampler,
)


def options(parameter: Any) -> list[Any]:
    return [plain(v) for v in getattr(parameter, "choices", None) or parameter.sequence]


def as_param(value: Any) -> Any:
    """A choice as Optuna can store it."""
    return value if value is None or isinstance(value, str | int | float) else repr(value)


def from_param(parameter: Any, value: Any) -> Any:
    """The choice that Optuna stores as `value`."""
    if isinstance(parameter, NumericalHyperparameter):
        return value
    own = getattr(parameter, "choices", None) or parameter.sequence
    return next((option for option in own if as_param(plain(option)) == as_param(value)), value)


def distribution_of(parameter: Any) -> BaseDistribution:
    if isinstance(parameter, IntegerHyperparameter):
        return IntDistribution(int(parameter.lower), int(parameter.upper), log=parameter.log)
    if isinstance(parameter, FloatHyperparameter):
        return FloatDistribution(float(parameter.lower), float(parameter.upper), log=parameter.log)
    return CategoricalDistribution([as_param(value) for value in options(parameter)])


def walk(
    space: ConfigurationSpace, choose: Callable[[Any], Any], wanted: Callable[[str], bool]
) -> Configuration:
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


def offers(space: ConfigurationSpace, name: str, value: Any, beside: Mapping[str, Any]) -> bool:
    """Whether the space has this choice, with a weight, and allows it beside these others."""
    has_it = value in choices(space, name) and priors.density(space[name], value) > 0
    return has_it and not is_forbidden(space, {**beside, name: value})


def enqueued(trial: Any) -> Mapping[str, Any]:
    """What `enqueue_trial` or a `PartialFixedSampler` fixed, names of no parameter included."""
    # Optuna has no public way to read either.
    holders = (trial.study.sampler, trial) if isinstance(trial, optuna.Trial) else ()
    return {n: v for holder in holders for n, v in getattr(holder, "_fixed_params", {}).items()}


def grid_of(trial: Any) -> Mapping[str, Any] | None:
    sampler = _sampler_of(trial)
    return sampler._search_space if isinstance(sampler, samplers.GridSampler) else None


def ask(trial: Any, name: str, distribution: BaseDistribution) -> Any:
    if isinstance(distribution, CategoricalDistribution):
        return trial.suggest_categorical(name, distribution.choices)
    assert isinstance(distribution, IntDistribution | FloatDistribution)
    suggest = (
        trial.suggest_int if isinstance(distribution, IntDistribution) else trial.suggest_float
    )
    return suggest(name, distribution.low, distribution.high, log=distribution.log)


def impose(trial: Any, name: str, distribution: BaseDistribution, value: Any) -> Any:
    """Make `value` the trial's parameter, unless another was enqueued or chosen before."""
    if not isinstance(trial, optuna.Trial):
        return trial.params.get(name, value)
    if isinstance(_sampler_of(trial), samplers.BruteForceSampler):
        return value  # it would take the other choices for work that is left
    trial.relative_params[name] = value
    trial.relative_search_space = (trial.relative_search_space or {}) | {name: distribution}
    return ask(trial, name, distribution)


def choose(
    trial: Any, name: str, distribution: BaseDistribution, default: Any, imposed: bool = False
) -> Any:
    """The sampler's value, unless `default` is imposed. A grid gets it for what it leaves out."""
    if (grid := grid_of(trial)) is not None:
        imposed = name not in grid or bool(getattr(trial, "_fixed_params", None))
    if not imposed or name in enqueued(trial):
        return ask(trial, name, distribution)
    return impose(trial, name, distribution, default)


def suggest(
    trial: Any,
    space: ConfigurationSpace,
    prefix: str = "",
    wanted: Callable[[str], bool] = lambda _: True,
    imposed: Mapping[str, Any] | None = None,
) -> Configuration:
    """A configuration chosen by the trial, but for the values that are `imposed`.

    Optuna cannot take a choice back, so a forbidden one prunes the trial.
    """

    def value_of(parameter: Any) -> Any:
        name, given = prefix + parameter.name, dict(imposed or {})
        if (
            parameter.name not in given
            and name not in enqueued(trial)
            and isinstance(_sampler_of(trial), _DRAWING)
            and priors.has_prior(parameter)
        ):
            quantile = trial.suggest_float(name + QUANTILE, 0, 1)
            given[parameter.name] = priors.at_quantile(parameter, quantile)
        default = as_param(plain(given.get(parameter.name, parameter.default_value)))
        value = choose(trial, name, distribution_of(parameter), default, parameter.name in given)
        return from_param(parameter, value)

    values = walk(space, value_of, wanted)
    if is_forbidden(space, values):
        raise optuna.TrialPruned("The space forbids this configuration.")
    return values


def _sampler_of(trial: Any) -> samplers.BaseSampler | None:
    sampler = trial.study.sampler if isinstance(trial, optuna.Trial) else None
    return getattr(sampler, "_base_sampler", sampler)  # inside a PartialFixedSampler
