"""The nested dichotomy as a node of TPOT's search spaces."""

from functools import partial, update_wrapper
from typing import Any

import numpy as np
from ConfigSpace import ConfigurationSpace

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.extras import require
from nd_automl.plugins.numbering import numbered
from nd_automl.space import bridge, configuration_space, from_configuration


def nested_dichotomy(
    labels: range | None, steering: dict[str, Any], /, **configuration: Any
) -> NestedDichotomyClassifier:
    return from_configuration(configuration, labels, **steering)


def node(
    n_classes: int | None = None,
    space: Any = "default",
    *,
    labels: Any = None,
    taxonomy: Any = None,
    order: Any = None,
) -> Any:
    """An `EstimatorNode`. With `n_classes` or `labels`, it searches the tree itself too.

    A `taxonomy` or an `order` needs `labels`, such as `y`.
    """
    nodes = require("tpot.search_spaces.nodes", "tpot")
    labels = None if labels is None else np.unique(labels).tolist()
    numbers = None if not (count := len(labels) if labels else n_classes) else range(count)
    steering = numbered(labels, taxonomy, order)
    method = update_wrapper(partial(nested_dichotomy, numbers, steering), nested_dichotomy)
    ranges = configuration_space(numbers, space, **steering)
    return nodes.EstimatorNode(method, ranges, partial(_mended, ranges))


def _mended(space: ConfigurationSpace, crossed: dict[str, Any]) -> dict[str, Any]:
    """TPOT's crossover knows no conditions and no forbidden clauses. What it left out gets its
    default, and so does what is forbidden, the later values first."""
    kept = dict(crossed)
    for name in [None, *reversed([*space])]:
        kept.pop(name or "", None)
        found = bridge.walk(space, lambda p: kept.get(p.name, p.default_value), lambda _: True)
        if not bridge.is_forbidden(space, found):
            break
    return found
