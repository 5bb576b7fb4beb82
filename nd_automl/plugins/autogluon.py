"""The nested dichotomy as an AutoGluon model."""

import json
import math
from typing import Any

import pandas as pd

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.evaluation.cache import CACHE_BYTES
from nd_automl.extras import require
from nd_automl.learners import clock
from nd_automl.model import Recipe
from nd_automl.plugins import flat_space
from nd_automl.plugins.numbering import numbered
from nd_automl.search.auto import AutoNDClassifier
from nd_automl.space import configuration_space

require("autogluon.core", "autogluon")

from autogluon.common import space as ranges  # noqa: E402
from autogluon.core.models import AbstractModel  # noqa: E402
from autogluon.core.utils.exceptions import TimeLimitExceeded  # noqa: E402
from autogluon.features.generators import AutoMLPipelineFeatureGenerator  # noqa: E402

_RECIPE = "recipe"  # of the search, for `refit_full`
_OF_TEXT = ["text_ngram", "text_special", "text_as_category"]
_CELL_BYTES, _ANSWER_BYTES = 60, 200  # for a cell or a letter; for a row and class, in the cache


def with_text() -> Any:
    """Pass this as `feature_generator`, for the model to read texts and not AutoGluon's n-grams."""
    return AutoMLPipelineFeatureGenerator(enable_raw_text_features=True)


class NDModel(AbstractModel):
    """Use as `hyperparameters={NDModel: {}}`.

    By default the model runs its own search, in `time_share` of the time that AutoGluon offers
    and at most `max_seconds`. Under `hyperparameter_tune_kwargs`, AutoGluon chooses the structure,
    learner and settings instead. `space` is the search space for both.

    A `taxonomy` or an `order` needs `labels`: the training table's label column, whole.
    """

    ag_key = "ND"
    ag_name = "NestedDichotomy"
    seed_name = "random_state"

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
        options = steering | {"random_state": params["random_state"]}
        if (model := self._chosen(params, y, options)) is None:
            seconds = min(params["time_share"] * limit, params["max_seconds"])
            search = AutoNDClassifier(seconds, space=params["space"], **options)
            self.model = best = search.fit(X, y, sample_weight).best_estimator_
            found = best.recipe_.to_json(best.leaves_) | {"column_kinds": best.column_kinds_}
            self.params_trained[_RECIPE] = json.dumps(found)
            return
        try:
            with clock.limit(limit):
                self.model = model.fit(X, y, sample_weight)
        except clock.OutOfTime:
            raise TimeLimitExceeded from None

    def _chosen(self, params: dict[str, Any], y: Any, options: dict[str, Any]) -> Any:
        """The model that AutoGluon's tuning or, for a refit, an earlier search has settled on."""
        if any(name.startswith(flat_space.PREFIX) for name in params):
            return flat_space.classifier(
                configuration_space(None, params["space"]), params, **options
            )
        found, labels = json.loads(params.get(_RECIPE, "{}")), sorted(set(y.tolist()))
        if found.get("classes") != [*map(str, labels)]:
            return None
        return NestedDichotomyClassifier.from_recipe(
            Recipe.from_json(found), labels, column_kinds=found["column_kinds"], **options
        )

    def _get_valid_features(self, feature_metadata: Any = None) -> list[str]:
        """Beside raw text, AutoGluon's own n-grams and counts would only repeat it."""
        features = super()._get_valid_features(feature_metadata)
        if not feature_metadata.get_features(
            valid_special_types=["text"], valid_raw_types=["object"]
        ):
            return features
        kept = {*feature_metadata.get_features(invalid_special_types=_OF_TEXT)}
        return [name for name in features if name in kept]

    @classmethod
    def _estimate_memory_usage_static(cls, *, X: Any, num_classes: int | None = 1, **_: Any) -> int:
        letters = sum(X[name].str.len().sum() for name in X.select_dtypes(["object", "string"]))
        answers = min(CACHE_BYTES, _ANSWER_BYTES * len(X) * (num_classes or 2))
        return int(_CELL_BYTES * (X.size + letters) + answers)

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
        kinds = {"valid_raw_types": ["int", "float", "bool", "category", "object"]}
        return super()._get_default_auxiliary_params() | kinds

    @classmethod
    def supported_problem_types(cls) -> list[str]:
        return ["binary", "multiclass"]

    def _more_tags(self) -> dict[str, bool]:
        return {"can_refit_full": True}
