"""Configurations made from a space alone: its listed starts, and small steps."""

import itertools
import math
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace.hyperparameters import NumericalHyperparameter

from nd_automl.learners.specs import plain
from nd_automl.policy import rules
from nd_automl.space import bridge, priors
from nd_automl.space.bridge import Configuration
from nd_automl.space.configuration import is_structural
from nd_automl.space.files import choices


def complete(
    space: ConfigurationSpace, given: Configuration, structural: bool = False
) -> Configuration:
    """With defaults for what `given` leaves open. Without `structural`, only the learner's half."""

    def choose(parameter: Any) -> Any:
        value = bridge.from_param(parameter, given.get(parameter.name, parameter.default_value))
        is_own = parameter.name in given and parameter.legal_value(value)
        return value if is_own else parameter.default_value

    return bridge.walk(space, choose, lambda name: structural or not is_structural(name))


def prior(space: ConfigurationSpace, chosen: Configuration) -> float:
    """The space's weight on a configuration, to compare with that on a similar one."""
    if bridge.is_forbidden(space, chosen):
        return 0.0
    return math.prod(priors.density(space[n], v) for n, v in chosen.items() if n in space)


def listed(space: ConfigurationSpace, scope: str, mixed: bool) -> list[list[Configuration]]:
    """Rounds of starts, from the `meta` of the space's hyperparameters.

    Every learner begins at its defaults, or at its `mixed` values on such a table, and goes on to
    its `starts`. The nested scope has only the starts listed as `nested`.
    """
    metas = {name: parameter.meta or {} for name, parameter in space.items()}
    usual = {name: meta["mixed"] for name, meta in metas.items() if mixed and "mixed" in meta}
    key, first = ("nested", 0) if scope == "nested" else ("starts", -1)
    rounds: list[list[Configuration]] = []
    for number in itertools.count(first):
        own = {n: m[key][number] for n, m in metas.items() if 0 <= number < len(m.get(key, []))}
        found = [
            complete(space, usual | own | {"learner": learner, "scope": scope})
            for learner in choices(space, "learner")
            if number < 0 or any(name.startswith(f"{learner}:") for name in own)
        ]
        if not found:
            break
        rounds.append(found)
    return rounds


def step_from(
    space: ConfigurationSpace, start: Configuration, rng: np.random.Generator
) -> Configuration:
    """The same learner, with a few of its settings changed."""
    moved = complete(space, start)
    names = [name for name in moved if name not in ("learner", "scope") and space[name].size > 1]
    if not names:
        return moved
    odds = np.array([1 + isinstance(space[name], NumericalHyperparameter) for name in names])
    count = rng.integers(1, min(3, len(names)) + 1)
    for name in rng.choice(names, count, replace=False, p=odds / odds.sum()).tolist():
        parameter, now = space[name], moved[name]
        if isinstance(parameter, NumericalHyperparameter):
            place = np.clip(parameter.to_vector(now) + rng.normal(0, rules.STEP), 0, 1)
            value = plain(np.clip(parameter.to_value(place), parameter.lower, parameter.upper))
        else:
            others = [option for option in bridge.options(parameter) if option != now]
            value = others[rng.integers(len(others))]
        # Metropolis' rule keeps the steps where the prior is.
        if rng.random() * priors.density(parameter, now) < priors.density(parameter, value):
            moved[name] = value
    return moved
