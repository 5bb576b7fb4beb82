"""From a tree's probabilities to decisions: a class, a group, a set, or the cheapest action."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.validation import check_is_fitted

from nd_automl.classifiers.base import ProbabilisticClassifier
from nd_automl.classifiers.structure import labels_of
from nd_automl.hierarchy import Hierarchy, spelling
from nd_automl.model import Recipe, inference
from nd_automl.model.calibration import Calibration
from nd_automl.model.costs import checked_costs
from nd_automl.tree.splits import group_of, members, subtrees


class DecidingClassifier(ProbabilisticClassifier):
    recipe_: Recipe
    hierarchy_: Hierarchy  # over the leaves
    leaves_: list[Any]  # `classes_`, and any leaf of a given tree that had no rows
    leaf_rows_: np.ndarray
    leaf_weights_: np.ndarray
    calibration_: Calibration | None = None

    def _leaf_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (leaves, rows)."""
        raise NotImplementedError

    def _class_places(self) -> list[int]:
        place = {str(label): index for index, label in enumerate(self.leaves_)}
        return [place[str(label)] for label in self.classes_.tolist()]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (rows, classes), with columns in the order of `classes_`."""
        proba = self._leaf_proba(X)
        return np.ascontiguousarray(proba[self._class_places()].T)

    def predict(self, X: Any, *, costs: Any = None) -> np.ndarray:
        """Each row's likeliest class, after `prior_power`; or its decision of least expected cost.

        `costs` is a data frame with a row for each true class and a column for each decision,
        which need not be a class.
        """
        return self._decisions(self._leaf_proba(X), costs)

    def _decisions(self, proba: np.ndarray, costs: Any = None) -> np.ndarray:
        places = self._class_places()
        if costs is None:
            return self.classes_[self._tilted(proba)[places].argmax(axis=0)]
        matrix, decisions = checked_costs(costs, self.classes_)
        return decisions[(matrix.T @ proba[places]).argmin(axis=0)]

    def _tilted(self, proba: np.ndarray) -> np.ndarray:
        return proba * inference.tilt(self.leaf_weights_, self.recipe_.prior_power)

    def predict_levels(self, X: Any) -> pd.DataFrame:
        """The groups of each row's predicted class: a column for each level of the taxonomy."""
        found = self._levels_of(self.predict(X))
        if found.columns.empty:
            raise ValueError("This model has no taxonomy with named groups.")
        return found.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else found

    def _levels_of(self, decisions: np.ndarray) -> pd.DataFrame:
        """A decision that is no class is in no group."""
        chosen, columns = [*map(str, decisions.tolist())], {}
        for level, groups in self.hierarchy_.levels.items():
            name_of = {str(self.leaves_[i]): n for n, own in groups.items() for i in members(own)}
            columns[level] = [name_of.get(label, "") for label in chosen]
        return pd.DataFrame(columns)

    def predict_level_proba(self, X: Any, level: str | int) -> pd.DataFrame:
        """The probability of each group at a level, given by its name or from 0, the coarsest."""
        found = self._level_proba(self._leaf_proba(X), level)
        return found.set_axis(X.index) if isinstance(X, pd.DataFrame | pd.Series) else found

    def _level_proba(self, proba: np.ndarray, level: str | int) -> pd.DataFrame:
        levels = self.hierarchy_.levels
        groups = (levels | dict(enumerate(levels.values()))).get(level)
        if groups is None:
            raise ValueError(f"The taxonomy's levels are {[*levels]}; got {level!r}.")
        return pd.DataFrame({name: proba[members(own)].sum(axis=0) for name, own in groups.items()})

    def predict_group(self, X: Any, confidence: float = 0.9) -> list[tuple[Any, ...]]:
        """For each row, the labels of the smallest subtree that holds this much probability."""
        if not 0 < confidence <= 1:
            raise ValueError(f"confidence must be above 0 and at most 1, got {confidence}.")
        proba = self._leaf_proba(X)
        groups = inference.smallest_groups(self.recipe_.tree, proba, confidence)
        named = {group: labels_of(group, self.leaves_) for group in set(groups)}
        return [named[group] for group in groups]

    def calibrate(self, X: Any, y: Any) -> Self:
        """Calibrate `predict_set` on rows that neither fitted nor chose this model."""
        check_consistent_length(X, y := column_or_1d(y))
        if pd.isna(y).any():
            raise ValueError(f"{pd.isna(y).sum()} rows have no label. Drop them first.")
        proba, labels = self._leaf_proba(X), y.tolist()
        if not (places := spelling.places(set(labels), self.leaves_)):
            raise ValueError(f"No label is one of the model's classes, {self.leaves_[:10]}.")
        codes = np.array([places.get(str(label), -1) for label in labels])
        self.calibration_ = Calibration.of(proba, codes)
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
        proba = self._leaf_proba(X)
        sets = self._sets(proba, coverage, max_groups)
        return self._set_names(proba, sets) if named else self._set_labels(proba, sets)

    def _calibrated(self) -> Calibration:
        check_is_fitted(self)
        if self.calibration_ is None:
            raise ValueError(
                "This needs rows that did not fit the model. Call calibrate(X, y) with some, or "
                "fit an AutoNDClassifier, which keeps its validation rows' answers."
            )
        return self.calibration_

    def _sets(self, proba: np.ndarray, coverage: float, max_groups: int | None) -> np.ndarray:
        return self._calibrated().sets(self.recipe_.tree, proba, coverage, max_groups)

    def _set_labels(self, proba: np.ndarray, sets: np.ndarray) -> list[tuple[Any, ...]]:
        found = []
        for own, has in zip(proba.T, sets.T, strict=True):
            classes = np.flatnonzero(has)[np.argsort(-own[has], kind="stable")]
            found.append(tuple(self.leaves_[index] for index in classes))
        return found

    def _set_names(self, proba: np.ndarray, sets: np.ndarray) -> list[tuple[str, ...]]:
        groups = [group_of(np.flatnonzero(has)) for has in sets.T]
        parts = {group: subtrees(self.recipe_.tree, group) for group in set(groups)}
        classes = {part: members(part) for own in parts.values() for part in own}
        names = {part: self.hierarchy_.name(part, self.leaf_rows_) for part in classes}
        return [
            tuple(
                names[part] for part in sorted(parts[group], key=lambda p: -own[classes[p]].sum())
            )
            for own, group in zip(proba.T, groups, strict=True)
        ]
