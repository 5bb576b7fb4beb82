"""A configuration space and a target function for SMAC, or for any host that minimises."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.model import Recipe
from nd_automl.search import NDObjective
from nd_automl.space import configuration_space
from nd_automl.space.configuration import learner_of


class NDProblem:
    """Give SMAC `configspace` and `target`, then `build` its incumbent.

    The options are those of `NDObjective`.
    """

    def __init__(self, X: Any, y: Any, *, space: Any = "default", **options: Any) -> None:
        self.objective = NDObjective(X, y, space=space, **options)
        self.configspace = configuration_space(self.objective.dataset.labels, space)

    def target(self, config: Mapping[str, Any], seed: int = 0) -> float:
        """Minus the cross-validated score. It is deterministic, so `seed` is unused."""
        recipe, evaluator = self._recipe(config), self.objective.evaluator
        return -float(
            np.mean([evaluator.score(recipe, fold) for fold in range(len(evaluator.folds))])
        )

    def build(self, config: Mapping[str, Any]) -> NestedDichotomyClassifier:
        """The unfitted model that `target` scores."""
        return self.objective.classifier(self._recipe(config))

    def _recipe(self, config: Mapping[str, Any]) -> Recipe:
        learner = learner_of(chosen := dict(config))
        return Recipe.shared(self.objective.proposer.tree(chosen, learner), learner)
