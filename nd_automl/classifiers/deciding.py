"""From a tree's probabilities to decisions: a class, a group, a set, or the cheapest action."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from nd_automl.classifiers.base import ProbabilisticClassifier
from nd_automl.classifiers.prediction import Prediction, class_proba
from nd_automl.hierarchy import Hierarchy, spelling
from nd_automl.model import Recipe, inference
from nd_automl.model.calibration import Calibration


class DecidingClassifier(ProbabilisticClassifier):
    recipe_: Recipe
    hierarchy_: Hierarchy  # over the leaves
    leaves_: list[Any]  # `classes_`, and any leaf of a given tree that had no rows
    class_leaves_: np.ndarray  # the place of each class among those
    leaf_rows_: np.ndarray
    leaf_weights_: np.ndarray
    calibration_: Calibration | None = None

    def _leaf_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (leaves, rows)."""
        raise NotImplementedError

    def _likeliest_leaves(self, X: Any) -> np.ndarray:
        """It may take fewer nodes than the probabilities do."""
        raise NotImplementedError

    def prediction(self, X: Any) -> Prediction:
        """The rows' probabilities, from which several answers can be had with one pass."""
        return self.prediction_from(self._leaf_proba(X))

    def prediction_from(self, leaf_proba: np.ndarray) -> Prediction:
        tree, tilt = self.recipe_.tree, inference.tilt(self.leaf_weights_, self.recipe_.prior_power)
        return Prediction(
            leaf_proba,
            tree,
            self.hierarchy_,
            self.classes_,
            self.class_leaves_,
            self.leaf_rows_,
            tilt,
        )

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (rows, classes), with columns in the order of `classes_`."""
        return class_proba(self._leaf_proba(X), self.class_leaves_)

    def predict(self, X: Any, *, costs: Any = None) -> np.ndarray:
        """Each row's likeliest class, after `prior_power`; or its decision of least expected cost.

        `costs` is a data frame with a row for each true class and a column for each decision,
        which need not be a class.
        """
        if costs is not None or not self.__sklearn_is_fitted__() or self.recipe_.prior_power:
            return self.prediction(X).decisions(costs)
        classes = np.zeros(len(self.leaves_), int)
        classes[self.class_leaves_] = np.arange(len(self.classes_))
        return self.classes_[classes[self._likeliest_leaves(X)]]

    def predict_levels(self, X: Any) -> pd.DataFrame:
        """The groups of each row's predicted class: a column for each level of the taxonomy."""
        found = self.prediction(X)
        if not self.hierarchy_.levels:
            raise ValueError("This model has no taxonomy with named groups.")
        return _indexed_like(X, found.levels(found.decisions()))

    def predict_level_proba(self, X: Any, level: str | int) -> pd.DataFrame:
        """The probability of each group at a level, given by its name or from 0, the coarsest."""
        return _indexed_like(X, self.prediction(X).level_proba(level))

    def predict_group(self, X: Any, confidence: float = 0.9) -> list[tuple[Any, ...]]:
        """For each row, the labels of the smallest subtree that holds this much probability."""
        return self.prediction(X).groups(confidence)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Calibrate `predict_set` on rows that neither fitted nor chose this model."""
        check_consistent_length(X, y := column_or_1d(y))
        if pd.isna(y).any():
            raise ValueError(f"{pd.isna(y).sum()} rows have no label. Drop them first.")
        proba, labels = self._leaf_proba(X), y.tolist()
        if not (places := spelling.places(set(labels), self.leaves_)):
            raise ValueError(f"No label is one of the model's classes, {self.leaves_[:10]}.")
        codes = np.array([places.get(str(label), -1) for label in labels])
        self.calibration_ = Calibration.of(self.recipe_.tree, proba, codes)
        return self

    def predict_set(
        self, X: Any, coverage: float = 0.9, max_groups: int | None = None, *, named: bool = False
    ) -> list[tuple[Any, ...]]:
        """For each row, a conformal set of labels, likeliest first.

        After `calibrate`, a new row that is exchangeable with those has its class in its set with
        probability `coverage` or more, on average over both. That is no promise for each class or
        each row. A search calibrates by itself on its validation rows, for which it holds nearly.

        With `max_groups`, a set is at most that many subtrees. `named` gives the subtrees' names
        in place of their labels.
        """
        found = self.prediction(X)
        sets = found.sets(self._calibrated(), coverage, max_groups)
        return found.subtrees_in(sets) if named else found.labels_in(sets)

    def _calibrated(self) -> Calibration:
        check_is_fitted(self)
        if self.calibration_ is None:
            raise ValueError(
                "This needs rows that did not fit the model. Call calibrate(X, y) with some, or "
                "fit an AutoNDClassifier, which keeps its validation rows' answers."
            )
        return self.calibration_


def _indexed_like(X: Any, table: pd.DataFrame) -> pd.DataFrame:
    return table.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else table
