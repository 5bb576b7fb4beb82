"""A tree's probabilities for some rows, and every answer that follows from them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from nd_automl.hierarchy import Hierarchy
from nd_automl.model import inference
from nd_automl.model.calibration import Calibration
from nd_automl.model.costs import cheapest
from nd_automl.tree import Tree
from nd_automl.tree.splits import group_of, members, subtrees


def class_proba(leaf_proba: np.ndarray, class_leaves: np.ndarray) -> np.ndarray:
    """Of shape (rows, classes)."""
    return leaf_proba.T.take(class_leaves, axis=1)


@dataclass
class Prediction:
    proba: np.ndarray  # (leaves, rows)
    tree: Tree
    hierarchy: Hierarchy  # over the leaves, of which some may be no class
    classes: np.ndarray
    class_leaves: np.ndarray
    leaf_rows: np.ndarray
    tilt: np.ndarray

    def class_proba(self) -> np.ndarray:
        return class_proba(self.proba, self.class_leaves)

    def leaves(self) -> np.ndarray:
        """The leaf that is decided on for each row."""
        return (self.proba * self.tilt).argmax(axis=0)

    def decisions(self, costs: Any = None) -> np.ndarray:
        if costs is not None:
            return cheapest(self.class_proba(), costs, self.classes)
        return self.classes[(self.proba * self.tilt)[self.class_leaves].argmax(axis=0)]

    def levels(self, decisions: np.ndarray) -> pd.DataFrame:
        """The groups of each decision. One that is no class is in none."""
        chosen, labels, columns = [*map(str, decisions.tolist())], self.hierarchy.labels, {}
        for level, groups in self.hierarchy.levels.items():
            name_of = {str(labels[i]): name for name, own in groups.items() for i in members(own)}
            columns[level] = [name_of.get(label, "") for label in chosen]
        return pd.DataFrame(columns)

    def level_proba(self, level: str | int) -> pd.DataFrame:
        levels = self.hierarchy.levels
        if (groups := (levels | dict(enumerate(levels.values()))).get(level)) is None:
            raise ValueError(f"The taxonomy's levels are {[*levels]}; got {level!r}.")
        return pd.DataFrame({n: self.proba[members(own)].sum(axis=0) for n, own in groups.items()})

    def groups(self, confidence: float) -> list[tuple[Any, ...]]:
        if not 0 < confidence <= 1:
            raise ValueError(f"confidence must be above 0 and at most 1, got {confidence}.")
        groups = inference.smallest_groups(self.tree, self.proba, confidence)
        named = {own: tuple(self.hierarchy.labels[i] for i in members(own)) for own in set(groups)}
        return [named[group] for group in groups]

    def sets(self, calibration: Calibration, coverage: float, most: int | None) -> np.ndarray:
        """Whether each leaf is in each row's set."""
        return calibration.sets(self.tree, self.proba, coverage, most)

    def labels_in(self, sets: np.ndarray) -> list[tuple[Any, ...]]:
        found = []
        for own, has in zip(self.proba.T, sets.T, strict=True):
            leaves = np.flatnonzero(has)[np.argsort(-own[has], kind="stable")]
            found.append(tuple(self.hierarchy.labels[index] for index in leaves))
        return found

    def subtrees_in(self, sets: np.ndarray) -> list[tuple[str, ...]]:
        """By name, and likeliest first."""
        groups = [group_of(np.flatnonzero(has)) for has in sets.T]
        parts = {group: subtrees(self.tree, group) for group in set(groups)}
        leaves = {part: members(part) for own in parts.values() for part in own}
        names = {part: self.hierarchy.name(part, self.leaf_rows) for part in leaves}
        return [
            tuple(names[p] for p in sorted(parts[group], key=lambda p: -own[leaves[p]].sum()))
            for own, group in zip(self.proba.T, groups, strict=True)
        ]
