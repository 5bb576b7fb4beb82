"""The nested dichotomy as a FLAML learner."""

from collections.abc import Callable
from typing import Any

from nd_automl.extras import require
from nd_automl.plugins import flat_space
from nd_automl.plugins.numbering import numbered
from nd_automl.space import configuration_space

require("flaml.automl.model", "flaml")

from flaml import tune  # noqa: E402
from flaml.automl.model import SKLearnEstimator  # noqa: E402
from flaml.automl.task.factory import task_factory  # noqa: E402


class NDEstimator(SKLearnEstimator):
    space: Any = "default"
    steering: Callable[[], dict[str, Any]] = dict

    def __init__(self, task: Any = "multiclass", **config: Any) -> None:
        super().__init__(task, **config)
        self.estimator_class = self._classifier

    @classmethod
    def search_space(cls, **_: Any) -> dict[str, Any]:
        def entry(domain: Any, default: Any) -> dict[str, Any]:
            return {"domain": domain, "init_value": default}

        return flat_space.domains(
            configuration_space(None, cls.space),
            lambda low, high, log, d: entry(
                (tune.loguniform if log else tune.uniform)(low, high), d
            ),
            lambda low, high, log, d: entry(
                (tune.lograndint if log else tune.randint)(low, high + 1), d
            ),
            lambda options, d: entry(tune.choice(options), d),
        )

    def _classifier(self, **params: Any) -> Any:
        return flat_space.classifier(
            configuration_space(None, self.space), params, **type(self).steering()
        )

    def _preprocess(self, X: Any) -> Any:
        return X  # FLAML would turn categories into numbers with an order


def register(
    automl: Any, space: Any = "default", *, taxonomy: Any = None, order: Any = None
) -> None:
    """Add the learner "nd" to a `flaml.AutoML`, and to the learners that it tries by default."""

    def steering() -> dict[str, Any]:
        if encoder := automl.label_transformer:  # which it has once its fit has begun
            return numbered(encoder.classes_.tolist(), taxonomy, order)
        return {"taxonomy": taxonomy, "order": order}

    own = {} if space == "default" else {"space": space}
    if taxonomy is not None or order is not None:
        own["steering"] = steering
    learner = type("NDEstimator", (NDEstimator,), own) if own else NDEstimator
    automl.add_learner("nd", learner)
    usual = task_factory("classification").default_estimator_list(
        automl._settings["estimator_list"]
    )
    automl._settings["estimator_list"] = list(dict.fromkeys([*usual, "nd"]))
