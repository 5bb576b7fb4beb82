"""The nested dichotomy as a node of TPOT's search spaces."""

from functools import partial, update_wrapper
from typing import Any

import numpy as np

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.extras import require
from nd_automl.plugins.numbering import numbered
from nd_automl.space import configuration_space, from_configuration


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
    return nodes.EstimatorNode(method=method, space=configuration_space(numbers, space, **steering))
