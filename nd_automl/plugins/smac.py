"""A configuration space and a target function for SMAC, or for any host that minimises."""

from collections.abc import Mapping
from typing import Any

from optuna.trial import FixedTrial, create_trial

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.search.candidate import Candidate
from nd_automl.search.objective import NDObjective
from nd_automl.space import configuration_space


class NDProblem:
    """Give SMAC `configspace` and `target`, then `build` its incumbent.

    The options are those of `NDObjective`.
    """

    def __init__(self, X: Any, y: Any, *, space: Any = "default", **options: Any) -> None:
        self.objective = NDObjective(X, y, space=space, **options)
        self.hierarchy = hierarchy = self.objective.dataset.hierarchy
        self.configspace = configuration_space(hierarchy.labels, space, **hierarchy.options)

    def target(self, config: Mapping[str, Any], seed: int = 0) -> float:
        """Minus the cross-validated score. It is deterministic, so `seed` is unused."""
        return -self._trial(config).value

    def build(self, config: Mapping[str, Any]) -> NestedDichotomyClassifier:
        """The unfitted model that `target` scores."""
        return self.objective.build(self._trial(config))

    def _trial(self, config: Mapping[str, Any]) -> Any:
        trial = FixedTrial({})
        values = self.objective.evaluate(trial, Candidate.of(dict(config), self.hierarchy))
        return create_trial(value=values[0], user_attrs=trial.user_attrs)
