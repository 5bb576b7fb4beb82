"""A configuration is a flat dict of choices. Here it becomes a learner, a tree and a classifier."""

from collections.abc import Iterable, Mapping
from typing import Any

from ConfigSpace import Categorical, ConfigurationSpace, Constant, EqualsCondition
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.heuristics import Heuristic, as_heuristic
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import Learner
from nd_automl.learners.specs import plain
from nd_automl.space import bridge
from nd_automl.space.files import as_in_format_1, choices, load_space
from nd_automl.space.narrowing import narrowed
from nd_automl.tree import NestedDichotomy

ENCODING, WARD, CONFUSION, SEARCH = "encoding", "ward", "confusion", "search"  # structures
MULTI_CLASS = ("flat", "nested")  # the scopes whose one fit serves every node
SEED = "structure:seed"
LEAF = "tree:leaf_"
_MAX_CHOICES = 64  # beyond it an entry is an integer, as every trial stores its list of choices


def is_structural(name: str) -> bool:
    return name.partition(":")[0] in ("structure", "tree")


def scope_of(configuration: Mapping[str, Any]) -> str:
    return str(configuration.get("scope", "binary"))


def family_of(configuration: Mapping[str, Any]) -> tuple[Any, str]:
    """Trials of one family differ only in their settings and tree."""
    return configuration.get("learner"), scope_of(configuration)


def learner_of(configuration: Mapping[str, Any], raw: bool = False) -> Learner:
    name = str(configuration["learner"])
    settings = {
        key.partition(":")[2]: plain(value)
        for key, value in configuration.items()
        if key.startswith(f"{name}:")
    }
    if (share := configuration.get("features", 1.0)) != 1:
        settings["features"] = float(share)
    if configuration.get("scope") == "nested":
        settings["trees"] = int(configuration.get("trees", 1))
    return Learner.of(name, flat=configuration.get("scope") in MULTI_CLASS, raw=raw, **settings)


def structure_of(
    configuration: Mapping[str, Any], hierarchy: Hierarchy | None
) -> NestedDichotomy | Heuristic:
    name = str(configuration.get("structure", "ndc"))
    if name != ENCODING:
        settings = {
            key.partition(":")[2]: plain(value)
            for key, value in configuration.items()
            if key.startswith("structure:") and key != SEED
        }
        return as_heuristic(name, **settings)
    if hierarchy is None:
        raise ValueError("A configuration with an encoded tree needs the class labels.")
    leaves = range(1, len(hierarchy.labels))
    return hierarchy.decode([int(configuration.get(f"{LEAF}{leaf}", 0)) for leaf in leaves])


def hierarchy_of(labels: Iterable[Any] | None, taxonomy: Any, order: Any) -> Hierarchy | None:
    return None if labels is None else Hierarchy.check([*dict.fromkeys(labels)], taxonomy, order)


def _entries(hierarchy: Hierarchy) -> dict[int, int]:
    """The size of each entry that leaves a choice, by leaf. The first of a polytomy leaves none."""
    return {leaf: size for leaf, size in enumerate(hierarchy.code_sizes(), start=1) if size > 1}


def encoded(tree: NestedDichotomy, hierarchy: Hierarchy) -> dict[str, Any]:
    """The parameters that choose this tree."""
    code = hierarchy.encode(tree)
    return {"structure": ENCODING} | {f"{LEAF}{i}": code[i - 1] for i in _entries(hierarchy)}


def code_distributions(hierarchy: Hierarchy) -> dict[str, BaseDistribution]:
    return {
        f"{LEAF}{leaf}": CategoricalDistribution(range(size))
        if size <= _MAX_CHOICES
        else IntDistribution(0, size - 1)
        for leaf, size in _entries(hierarchy).items()
    }


def configuration_space(
    labels: Iterable[Any] | None = None,
    space: Any = "default",
    *,
    taxonomy: Any = None,
    order: Any = None,
) -> ConfigurationSpace:
    """The whole space for a ConfigSpace host, with the encoding of these labels' allowed trees.

    With no labels the tree comes from heuristics alone, and the space suits any dataset.
    """
    # A host has its own flat models, and its own search.
    loaded = narrowed(narrowed(load_space(space), "scope", *MULTI_CLASS), "structure", SEARCH)
    hierarchy = hierarchy_of(labels, taxonomy, order)
    if hierarchy is None or ENCODING not in choices(loaded, "structure"):
        return narrowed(loaded, "structure", ENCODING)
    for leaf, size in _entries(hierarchy).items():
        if f"{LEAF}{leaf}" not in loaded:
            place = Categorical(f"{LEAF}{leaf}", list(range(size)))
            loaded.add(place, EqualsCondition(place, loaded["structure"], ENCODING))
    return loaded


def from_configuration(
    configuration: Mapping[str, Any],
    labels: Iterable[Any] | None = None,
    *,
    prefix: str = "",
    **options: Any,
) -> NestedDichotomyClassifier:
    """The unfitted classifier for a configuration. Only names that start with `prefix` count.

    `options` go to `NestedDichotomyClassifier`. Its `taxonomy` and `order` must be those that
    `configuration_space` had.
    """
    own = {
        k.removeprefix(prefix): v for k, v in dict(configuration).items() if k.startswith(prefix)
    }
    options.setdefault("random_state", int(own.get(SEED, 0)))
    hierarchy = hierarchy_of(labels, options.get("taxonomy"), options.get("order"))
    return NestedDichotomyClassifier(learner_of(own), structure_of(own, hierarchy), **options)


def suggest_classifier(
    trial: Any,
    labels: Iterable[Any] | None = None,
    *,
    space: Any = "default",
    prefix: str = "nd:",
    **options: Any,
) -> NestedDichotomyClassifier:
    """An unfitted ND chosen by a trial of your own objective, its parameters under `prefix`.

    Pass `y`, or its labels, to search the tree itself as well as the heuristics.
    """
    labels = None if labels is None else list(dict.fromkeys(labels))
    steering = {name: options.get(name) for name in ("taxonomy", "order")}
    ranges = configuration_space(labels, space, **steering)
    if _began_otherwise(trial, ranges, prefix):
        ranges = configuration_space(labels, as_in_format_1(space), **steering)
    configuration = bridge.suggest(trial, ranges, prefix)
    return from_configuration(configuration, labels, **options)


def _began_otherwise(trial: Any, space: ConfigurationSpace, prefix: str) -> bool:
    """Whether the trial's study offers other choices, which Optuna lets no later trial change."""
    earlier = trial.study.get_trials(deepcopy=False) if hasattr(trial, "study") else []
    stored = {name: own for other in earlier for name, own in other.distributions.items()}
    return any(
        isinstance(own := stored.get(prefix + name), CategoricalDistribution)
        and own != bridge.distribution_of(parameter)
        for name, parameter in space.items()
        if not isinstance(parameter, Constant)
    )
