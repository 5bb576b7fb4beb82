"""The nested dichotomy as an AutoGluon model."""

import math
from typing import Any

import pandas as pd

from nd_automl.extras import require
from nd_automl.learners import clock
from nd_automl.plugins import flat_space
from nd_automl.plugins.numbering import numbered
from nd_automl.search.auto import AutoNDClassifier
from nd_automl.space import configuration_space

require("autogluon.core", "autogluon")

from autogluon.common import space as ranges  # noqa: E402
from autogluon.core.models import AbstractModel  # noqa: E402
from autogluon.core.utils.exceptions import TimeLimitExceeded  # noqa: E402


class NDModel(AbstractModel):
    """Use as `hyperparameters={NDModel: {}}`.

    By default the model runs its own search, in `time_share` of the time that AutoGluon offers
    and at most `max_seconds`. Under `hyperparameter_tune_kwargs`, AutoGluon chooses the structure,
    learner and settings instead. `space` is the search space for both.

    A `taxonomy` or an `order` needs `labels`: the training table's label column, whole.
    """

    ag_key = "ND"
    ag_name = "NestedDichotomy"

    @classmethod
    def _get_default_ag_args(cls) -> dict[str, Any]:
        # Before LightGBM. A custom model otherwise comes last, often with no time left.
        return super()._get_default_ag_args() | {"priority": 95}

    def _set_default_params(self) -> None:
        for name, value in {"space": "default", "time_share": 0.4, "max_seconds": 60}.items():
            self._set_default_param_value(name, value)

    def _get_default_searchspace(self) -> dict[str, Any]:
        return flat_space.domains(
            configuration_space(None, self.params["space"]),
            lambda low, high, log, default: ranges.Real(low, high, default=default, log=log),
            lambda low, high, _, default: ranges.Int(low, high, default=default),
            lambda options, default: ranges.Categorical(
                default, *(o for o in options if o != default)
            ),
        )

    def _fit(
        self, X: Any, y: Any, time_limit: float | None = None, sample_weight: Any = None, **_: Any
    ) -> None:
        X, params = self.preprocess(X), self._get_model_params()
        steering = numbered(self._labels(params), params.get("taxonomy"), params.get("order"))
        limit = math.inf if time_limit is None else time_limit
        if limit <= 0:
            raise TimeLimitExceeded
        if any(name.startswith(flat_space.PREFIX) for name in params):
            space = configuration_space(None, params["space"])
            model = flat_space.classifier(space, params, **steering)
            try:
                with clock.limit(limit):
                    self.model = model.fit(X, y, sample_weight)
            except clock.OutOfTime:
                raise TimeLimitExceeded from None
        else:
            seconds = min(params["time_share"] * limit, params["max_seconds"])
            search = AutoNDClassifier(seconds, space=params["space"], random_state=0, **steering)
            self.model = search.fit(X, y, sample_weight).best_estimator_

    def _labels(self, params: dict[str, Any]) -> list[Any] | None:
        """The classes as AutoGluon numbers them, after it has dropped the rarest."""
        if params.get("labels") is None:
            return None
        counts = pd.Series(params["labels"]).astype(object).value_counts().sort_index()
        kept = counts[counts >= counts.nlargest(self.num_classes).min()].index.tolist()
        if len(kept) != self.num_classes:
            raise ValueError("labels must be the training table's label column, whole.")
        return kept

    def _get_default_auxiliary_params(self) -> dict[str, Any]:
        kinds = {"valid_raw_types": ["int", "float", "bool", "category"]}
        return super()._get_default_auxiliary_params() | kinds

    @classmethod
    def supported_problem_types(cls) -> list[str]:
        return ["binary", "multiclass"]

    def _more_tags(self) -> dict[str, bool]:
        return {"can_refit_full": True}
