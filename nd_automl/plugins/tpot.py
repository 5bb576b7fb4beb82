"""The nested dichotomy as a node of TPOT's search spaces."""

from typing import Any

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.plugins import require
from nd_automl.space import configuration_space, from_configuration
from nd_automl.space.configuration import LEAF


def nested_dichotomy(**configuration: Any) -> NestedDichotomyClassifier:
    # TPOT turns the labels into 0, 1, ..., and the encoding has an entry for all but two of them.
    n_classes = 2 + sum(name.startswith(LEAF) for name in configuration)
    return from_configuration(configuration, range(n_classes))


def node(n_classes: int | None = None, space: Any = "default") -> Any:
    """An `EstimatorNode`. With `n_classes`, it searches the tree itself too."""
    nodes = require("tpot.search_spaces.nodes", "tpot")
    labels = None if n_classes is None else range(n_classes)
    return nodes.EstimatorNode(method=nested_dichotomy, space=configuration_space(labels, space))
