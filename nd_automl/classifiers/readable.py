"""Ways to read a fitted tree: as text, a table, groups of classes and one row's path."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nd_automl.classifiers.base import ProbabilisticClassifier
from nd_automl.classifiers.structure import labels_of
from nd_automl.model import Recipe, clues, inference
from nd_automl.tree import drawing
from nd_automl.tree.splits import children, in_reading_order, members, walk


class TreeClassifier(ProbabilisticClassifier):
    """A classifier with one tree."""

    recipe_: Recipe
    leaves_: list[Any]  # `classes_`, and any leaf of a given tree that had no rows
    leaf_rows_: np.ndarray
    node_scores_: list[dict[str, float]]  # for each split; empty unless it was validated
    clues_: clues.Clues | None = None  # only a table of named or typed columns has them

    def _leaf_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (leaves, rows)."""
        raise NotImplementedError

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities of shape (rows, classes), with columns in the order of `classes_`."""
        proba = self._leaf_proba(X)
        place = {str(label): index for index, label in enumerate(self.leaves_)}
        return np.ascontiguousarray(proba[[place[str(c)] for c in self.classes_.tolist()]].T)

    def predict_group(self, X: Any, confidence: float = 0.9) -> list[tuple[Any, ...]]:
        """For each row, the labels of the smallest subtree that holds this much probability."""
        if not 0 < confidence <= 1:
            raise ValueError(f"confidence must be above 0 and at most 1, got {confidence}.")
        proba = self._leaf_proba(X)
        groups = inference.smallest_groups(self.recipe_.tree, proba, confidence)
        named = {group: labels_of(group, self.leaves_) for group in set(groups)}
        return [named[group] for group in groups]

    def explain(self, row: Any) -> pd.DataFrame:
        """One row's path to its predicted class, with each node's probability.

        `clues` holds the row's words and values that are most typical of the chosen side.
        """
        if isinstance(row, pd.Series):
            row = row.to_frame().T.infer_objects()
        elif isinstance(row, str):
            row = [row]
        elif self.clues_ and sparse.issparse(row):
            row = row.toarray()
        elif np.ndim(row) == 1:
            row = [list(row)]
        proba = self._leaf_proba(row)
        if proba.shape[1] != 1:
            raise ValueError(f"explain takes one row, got {proba.shape[1]}.")
        masses = inference.group_masses(self.recipe_.tree, proba)
        return pd.DataFrame([
            {
                "chosen": labels_of(side, self.leaves_),
                "other": labels_of(sum(split) - side, self.leaves_),
                "probability": masses[side][0] / masses[sum(split)][0],
                "cumulative": masses[side][0],
            }
            | ({"clues": self.clues_.of_row(row, side, sum(split) - side)} if self.clues_ else {})
            for split, side in inference.path_to(self.recipe_.tree, 1 << int(proba.argmax()))
        ])  # fmt: skip

    def node_table(self) -> pd.DataFrame:
        """A row for each node, from the root down: its sides, learner, rows, scores and clues."""
        table = pd.DataFrame(self.node_records().values())
        return table.assign(clues=[*self._clue_texts().values()]) if self.clues_ else table

    def node_notes(self) -> dict[int, str]:
        """A few words on each node, by its group, for the drawings."""
        notes = {}
        for group, node in self.node_records().items():
            notes[group] = f"{node['learner']} · {node['rows']:,} rows"
            if "accuracy" in node:
                notes[group] += (
                    f" · accuracy {node['accuracy']:.3f} · log-loss {node['log_loss']:.3f}"
                )
        return notes

    def hard_nodes(self) -> frozenset[int]:
        """The groups of the few nodes that hold well over their share of the validation loss."""
        shares = {g: node.get("loss_share", 0.0) for g, node in self.node_records().items()}
        worst = sorted(shares, key=shares.__getitem__, reverse=True)[: max(1, len(shares) // 5)]
        return frozenset(group for group in worst if shares[group] > 1.5 / len(shares))

    def describe(self) -> str:
        """The tree as text, with each node's learner, rows, validation score and clues."""
        notes = self.node_notes()
        notes |= {g: f"{notes[g]} · {text}" for g, text in self._clue_texts().items() if text}
        return drawing.text(self.recipe_.tree, self.leaves_, notes)

    def _clue_texts(self) -> dict[int, str]:
        if (found := self.clues_) is None:
            return {}
        return {sum(s): clues.as_text(found.at(s)) for s in in_reading_order(self.recipe_.tree)}

    def node_records(self) -> dict[int, dict[str, Any]]:
        """The rows of `node_table` without their clues, by group."""
        check_is_fitted(self)
        tree, specs = self.recipe_.tree, self.recipe_.assignment
        below, scores = children(tree), dict(zip(tree, self.node_scores_, strict=False))
        words = {spec: (spec.family, str(spec)) for spec in set(specs.values())}
        return {
            group: {
                "depth": depth,
                "left": labels_of(below[group][0], self.leaves_),
                "right": labels_of(below[group][1], self.leaves_),
                "learner": words[specs[below[group]]][0],
                "rows": int(self.leaf_rows_[members(group)].sum()),
                **scores.get(below[group], {}),
                "settings": words[specs[below[group]]][1],
            }
            for group, depth in walk(tree)
            if group in below
        }

    def _repr_mimebundle_(self, **kwargs: Any) -> dict[str, str]:
        if not self.__sklearn_is_fitted__():
            return {"text/plain": repr(self)}
        picture = drawing.svg(self.recipe_.tree, self.leaves_, self.node_notes(), self.hard_nodes())
        return {"text/plain": repr(self), "image/svg+xml": picture}
