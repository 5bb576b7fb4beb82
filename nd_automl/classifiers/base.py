"""The checks on X and y that all our estimators share."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted, validate_data

from nd_automl.classifiers.new_rows import by_name, is_ready
from nd_automl.columns import kinds, values
from nd_automl.model.costs import cheapest
from nd_automl.model.dataset import Dataset, check_features, warn_of_left_out


class Classifier(ClassifierMixin, BaseEstimator):
    class_weight: Any
    column_kinds: Any
    random_state: Any
    # Groups that an outer splitter is given must reach the inner splits too.
    __metadata_request__fit: ClassVar = {"groups": True}
    _audits = False  # if so, its audit gives the warnings
    _zones: tuple[tuple[int, str], ...] = ()  # of the date columns that had one in training

    def _check_training(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Dataset:
        dataset = Dataset.check(
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            class_weight=self.class_weight,
            column_kinds=self.column_kinds,
            random_state=self.random_state,
            taxonomy=getattr(self, "taxonomy", None),
            order=getattr(self, "order", None),
        )
        X = dataset.problem.X
        validate_data(self, X, skip_check_array=True)
        self._columns = [str(name) for name in X.columns] if isinstance(X, pd.DataFrame) else None
        self.classes_, self.seed_ = dataset.classes, dataset.problem.seed
        self.column_kinds_ = dataset.named_kinds
        if self._reads_columns():
            if not self._audits:
                warn_of_left_out(dataset)
            dates = kinds.positions(dataset.problem.kinds, kinds.DATE)
            zones = ((j, values.zone_of(values.column_at(X, j))) for j in dates)
            self._zones = tuple((j, zone) for j, zone in zones if zone and zone != "UTC")
        return dataset

    def _reads_columns(self) -> bool:
        """Whether a catalogue learner is used. A user's estimator gets X as it is."""
        return not all(self._are_own())

    def _left_out(self) -> set[str]:
        """The columns that no node reads."""
        unread = (name for name, kind in self.column_kinds_.items() if kind in kinds.LEFT_OUT)
        return set() if any(self._are_own()) else {*map(str, unread)}

    def _are_own(self) -> list[bool]:
        given = getattr(self, "estimator", None)
        each = given.values() if isinstance(given, Mapping) else [given]
        return [hasattr(estimator, "fit") for estimator in each]

    def _check_rows(self, X: Any) -> Any:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._as_in_training(X)

    def _as_in_training(self, X: Any) -> Any:
        """scikit-learn's checks take longer than a linear model does, so the usual X skips them."""
        width = getattr(self, "n_features_in_", None)  # a list of texts has none
        if self._columns is not None and isinstance(X, pd.DataFrame):
            X = by_name(X, self._columns, self._left_out)
        elif self._columns is not None or not is_ready(X, width):
            X = validate_data(self, check_features(X), reset=False, skip_check_array=True)
        for j, zone in self._zones:
            X = pd.DataFrame(X).copy(deep=False)
            X.isetitem(j, values.in_zone(X.iloc[:, j], zone))
        return X

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "nodes_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        if isinstance(estimator := getattr(self, "estimator", None), BaseEstimator):
            inner = get_tags(estimator).input_tags
            tags.input_tags.allow_nan, tags.input_tags.sparse = inner.allow_nan, inner.sparse
        return tags


class ProbabilisticClassifier(Classifier):
    def predict_proba(self, X: Any) -> np.ndarray:
        raise NotImplementedError

    def predict(self, X: Any, *, costs: Any = None) -> np.ndarray:
        """Each row's likeliest class or, with a frame of `costs`, its cheapest decision."""
        proba = self.predict_proba(X)
        if costs is not None:
            return cheapest(proba, costs, self.classes_)
        return self.classes_[proba.argmax(axis=1)]
