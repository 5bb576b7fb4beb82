"""The nested dichotomy as a FLAML learner."""

import copyreg
import inspect
import math
import time
from functools import cache, partial
from typing import Any

import pandas as pd
from sklearn.dummy import DummyClassifier

from nd_automl.columns import kinds
from nd_automl.extras import require
from nd_automl.learners import clock
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.fitting import row_cap
from nd_automl.learners.kind import Size
from nd_automl.plugins import flat_space
from nd_automl.plugins.numbering import numbered
from nd_automl.space import configuration_space

require("flaml.automl.model", "flaml")

from flaml import tune  # noqa: E402
from flaml.automl.model import SKLearnEstimator  # noqa: E402
from flaml.automl.task.generic_task import GenericTask  # noqa: E402

_TEXT = "nd text: "  # begins the name of a column that only our learner sees
_FOR_TEXT = "sparse_linear"


class NDEstimator(SKLearnEstimator):
    def __init__(self, task: Any = "multiclass", **config: Any) -> None:
        super().__init__(task, **config)
        self.estimator_class = partial(
            _classifier, getattr(task, "space", "default"), getattr(task, "steering", {})
        )

    @classmethod
    def search_space(cls, task: Any = None, **_: Any) -> dict[str, Any]:
        def entry(domain: Any, default: Any) -> dict[str, Any]:
            return {"domain": domain, "init_value": default}

        def choice(options: list[Any], default: Any) -> dict[str, Any]:
            is_for_text = _FOR_TEXT in options and getattr(task, "texts", None)
            return entry(tune.choice(options), _FOR_TEXT if is_for_text else default)

        return flat_space.domains(
            configuration_space(None, getattr(task, "space", "default")),
            lambda low, high, log, d: entry(
                (tune.loguniform if log else tune.uniform)(low, high), d
            ),
            lambda low, high, log, d: entry(
                (tune.lograndint if log else tune.randint)(low, high + 1), d
            ),
            choice,
        )

    def fit(self, X_train: Any, y_train: Any, budget: float | None = None, **kwargs: Any) -> float:
        """A trial that outlasts FLAML's `budget` is stopped, and scores as the class shares.

        FLAML may keep any fit as its model. So the first is never stopped, nor is a refit.
        """
        start, finished = time.monotonic(), getattr(self._task, "finished", [])
        chosen = {k: v for k, v in self.params.items() if k.startswith(flat_space.PREFIX)}
        may_stop = finished and chosen not in finished
        try:
            with clock.limit(budget if may_stop and budget is not None else math.inf):
                clock.check(_unstoppable_seconds(self.estimator_class(**chosen), len(y_train)))
                super().fit(X_train, y_train, budget, **kwargs)
            finished.append(chosen)
        except clock.OutOfTime:
            self._model = DummyClassifier().fit(X_train, y_train)
        return time.monotonic() - start

    def _preprocess(self, X: Any) -> Any:
        """FLAML would turn categories into numbers with an order. A text comes only once."""
        texts = [name.removeprefix(_TEXT) for name in _texts_in(X)]
        return X.loc[:, [str(name) not in texts for name in X.columns]] if texts else X


def _unstoppable_seconds(model: Any, rows: int) -> float:
    """A low forecast for a learner that no deadline ends, so that a late one is not begun."""
    learner = model.estimator
    kind, root = kind_of(learner.name), Size(min(rows, row_cap(learner)), 0, 2, 1, 1)
    # The nodes below take as long again as the root, and the formulas are twice too hopeful.
    return 4 * kind.cost(root, dict(learner.settings)) if kind.unstoppable else 0.0


def _classifier(space: Any, steering: dict[str, Any], /, **params: Any) -> Any:
    return flat_space.classifier(configuration_space(None, space), params, **steering)


def register(
    automl: Any, space: Any = "default", *, taxonomy: Any = None, order: Any = None
) -> None:
    """Add the learner "nd" to a `flaml.AutoML`, and to those that it tries on classification."""
    options = {"space": space, "taxonomy": taxonomy, "order": order}
    automl.add_learner("nd", NDEstimator)
    automl.fit = partial(_fit, automl, options)
    automl.__sklearn_clone__ = partial(_clone, automl, options)


def _clone(automl: Any, options: dict[str, Any]) -> Any:
    register(twin := type(automl)(**automl.get_params()), **options)
    return twin


def _fit(automl: Any, options: dict[str, Any], /, *args: Any, **kwargs: Any) -> Any:
    call = inspect.signature(fit := type(automl).fit).bind(automl, *args, **kwargs)
    task = call.arguments.get("task") or automl.get_params()["task"]
    if task in ("classification", "binary", "multiclass"):
        call.arguments["task"] = _Task(task, **options)
    return fit(*call.args, **call.kwargs)


class _Task(GenericTask):
    """FLAML hands its task to every learner, so this carries our options and our columns."""

    def __init__(self, name: str, space: Any, taxonomy: Any, order: Any) -> None:
        super().__init__(name)
        self.space, self._given = space, (taxonomy, order)
        self.steering: dict[str, Any] = {}
        self.texts: list[Any] = []
        self.finished: list[dict[str, Any]] = []  # the configurations of our fits so far
        self._has_others = True

    def default_estimator_list(self, estimator_list: Any, *args: Any) -> list[str]:
        usual = super().default_estimator_list(estimator_list, *args)
        if estimator_list != "auto":
            return usual
        return ["nd", *usual * self._has_others] if self.texts else [*usual, "nd"]

    def estimator_class_from_str(self, name: str) -> Any:
        return (
            _hiding(own) if (own := super().estimator_class_from_str(name)) and self.texts else own
        )

    def validate_data(
        self,
        automl: Any,
        state: Any,
        X: Any,
        y: Any,
        frame: Any,
        label: Any,
        X_val: Any,
        *rest: Any,
    ) -> None:
        """FLAML drops a text, or keeps only whole values that it has seen. Ours goes around it."""
        super().validate_data(automl, state, X, y, frame, label, X_val, *rest)
        if not automl.feature_transformer:
            self.steering = dict(zip(("taxonomy", "order"), self._given, strict=True))
            return
        self.steering = numbered(automl.label_transformer.classes_.tolist(), *self._given)
        X = frame.drop(columns=label) if X is None else X
        if isinstance(X, pd.DataFrame):
            own = kinds.of_table(X)
            self.texts = X.columns[kinds.positions(own, kinds.TEXT)].tolist()
        if self.texts:
            self._has_others = automl._X_train_all.shape[1] > 0
            wider = automl._transformer = _WithTexts(automl._transformer, self.texts)
            automl._X_train_all = wider.joined(automl._X_train_all, X)
            state.X_val = None if X_val is None else wider.transform(X_val)
            for name, learner in state.learner_classes.items():
                if not issubclass(learner, NDEstimator):
                    state.learner_classes[name] = _hiding(learner)


class _WithTexts:
    def __init__(self, transformer: Any, names: list[Any]) -> None:
        self.transformer, self.names = transformer, names
        self.label_transformer = transformer.label_transformer

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return self.joined(self.transformer.transform(X), X)

    def joined(self, transformed: pd.DataFrame, X: pd.DataFrame) -> pd.DataFrame:
        return transformed.assign(**{f"{_TEXT}{n}": X[n].to_numpy(object) for n in self.names})


def _texts_in(X: Any) -> list[str]:
    return [name for name in getattr(X, "columns", ()) if str(name).startswith(_TEXT)]


class _Hiding(type):
    """Of the classes that `_hiding` makes, so that pickle makes them again."""


@cache
def _hiding(learner: Any) -> Any:
    """One of FLAML's learners, which gets the table that it would get without us."""

    def preprocess(self: Any, X: Any) -> Any:
        return learner._preprocess(self, X.drop(columns=own) if (own := _texts_in(X)) else X)

    is_made = isinstance(learner, _Hiding)
    return (
        learner if is_made else _Hiding(learner.__name__, (learner,), {"_preprocess": preprocess})
    )


copyreg.pickle(_Hiding, lambda made: (_hiding, made.__bases__))
