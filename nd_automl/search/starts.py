"""Configurations that the search proposes by itself: where to start, and small steps from there."""

import itertools
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace
from ConfigSpace.hyperparameters import NumericalHyperparameter

from nd_automl.learners.specs import plain
from nd_automl.space import bridge
from nd_automl.space.configuration import is_structural
from nd_automl.space.files import choices

Configuration = dict[str, Any]

_STEP = 0.17  # of a setting's range


def complete(space: ConfigurationSpace, given: Configuration) -> Configuration:
    """The learner's half of a configuration, with defaults for whatever `given` leaves open."""

    def choose(parameter: Any) -> Any:
        value = given.get(parameter.name, parameter.default_value)
        return value if parameter.legal_value(value) else parameter.default_value

    return bridge.walk(space, choose, lambda name: not is_structural(name))


def portfolio(space: ConfigurationSpace, scope: str, mixed: bool) -> list[list[Configuration]]:
    """Rounds of starts, from the `meta` of the space's hyperparameters.

    Every learner begins at its defaults, or at its `mixed` values on such a table, and goes on to
    its `starts`. The nested scope has only the starts listed as `nested`.
    """
    metas = {name: parameter.meta or {} for name, parameter in space.items()}
    usual = {name: meta["mixed"] for name, meta in metas.items() if mixed and "mixed" in meta}
    key, first = ("nested", 0) if scope == "nested" else ("starts", -1)
    rounds: list[list[Configuration]] = []
    for number in itertools.count(first):
        listed = {
            n: meta[key][number]
            for n, meta in metas.items()
            if 0 <= number < len(meta.get(key, []))
        }
        found = [
            complete(space, usual | listed | {"learner": learner, "scope": scope})
            for learner in choices(space, "learner")
            if number < 0 or any(name.startswith(f"{learner}:") for name in listed)
        ]
        if not found:
            break
        rounds.append([start for start in found if not bridge.is_forbidden(space, start)])
    return rounds


def step_from(
    space: ConfigurationSpace, start: Configuration, rng: np.random.Generator
) -> Configuration:
    """The same learner, with a few of its settings changed."""
    names = [n for n in start if n in space and n not in ("learner", "scope") and space[n].size > 1]
    names = [name for name in names if not is_structural(name)]
    moved = dict(start)
    if names:
        odds = np.array(
            [1.0 if isinstance(space[n], NumericalHyperparameter) else 0.5 for n in names]
        )
        count = rng.integers(1, min(3, len(names)) + 1)
        for name in rng.choice(names, count, replace=False, p=odds / odds.sum()).tolist():
            parameter = space[name]
            if isinstance(parameter, NumericalHyperparameter):
                place = parameter.to_vector(start[name]) + rng.normal(0, _STEP)
                value = parameter.to_value(np.clip(place, 0, 1))
                moved[name] = plain(np.clip(value, parameter.lower, parameter.upper))
            else:
                others = [option for option in bridge.options(parameter) if option != start[name]]
                moved[name] = others[rng.integers(len(others))]
    return complete(space, moved)


def as_params(configuration: Configuration) -> dict[str, Any]:
    return {name: bridge.as_param(value) for name, value in configuration.items()}
