"""Ways to read a fitted tree: as text, a table, and one row's path."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from nd_automl.classifiers.deciding import DecidingClassifier
from nd_automl.classifiers.structure import labels_of
from nd_automl.hierarchy import disagreement
from nd_automl.hierarchy.notes import notes_of
from nd_automl.model import clues, inference
from nd_automl.tree import drawing
from nd_automl.tree.drawing import Note
from nd_automl.tree.splits import children, in_reading_order, members, walk


class TreeClassifier(DecidingClassifier):
    """A classifier with one tree."""

    node_scores_: list[dict[str, float]]  # for each split; empty unless it was validated
    support_: list[float]  # for each split; empty unless it was measured
    clues_: clues.Clues | None = None  # only a table of named or typed columns has them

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
        proba = (found := self.prediction(row)).proba
        if proba.shape[1] != 1:
            raise ValueError(f"explain takes one row, got {proba.shape[1]}.")
        row = self._as_in_training(row)
        masses = inference.group_masses(self.recipe_.tree, proba)
        leaf = 1 << int(found.leaves()[0])
        return pd.DataFrame([
            {
                "name": self.hierarchy_.name(side, self.leaf_rows_),
                "chosen": labels_of(side, self.leaves_),
                "other": labels_of(sum(split) - side, self.leaves_),
                "probability": masses[side][0] / masses[sum(split)][0],
                "cumulative": masses[side][0],
            }
            | ({"clues": self.clues_.of_row(row, side, sum(split) - side)} if self.clues_ else {})
            for split, side in inference.path_to(self.recipe_.tree, leaf)
        ])  # fmt: skip

    def node_table(self) -> pd.DataFrame:
        """A row for each node, from the root down: its name, sides, support, learner and so on."""
        table = pd.DataFrame(self.node_records().values())
        return table.assign(clues=[*self._clue_texts().values()]) if self.clues_ else table

    def node_notes(self) -> dict[int, Note]:
        """A few words on each node, by its group, for the drawings."""
        return notes_of(self.node_records(), self.hierarchy_)

    def describe(self, collapse: float = 0.0) -> str:
        """The tree as text, with each node's name, support, learner, validation scores and clues.

        Nodes with less support than `collapse` are left out, unless the taxonomy gave them.
        """
        notes = self.node_notes()
        for group, text in self._clue_texts().items():
            notes[group] = notes[group]._replace(text=notes[group].text + (text and f" · {text}"))
        return drawing.text(self.recipe_.tree, self.leaves_, notes, collapse)

    def disagreements(self) -> pd.DataFrame:
        """The classes that are confused more with another group than with their own, worst first.

        `to_own` and `to_rival` are the mean probabilities that a class's calibration rows give to
        the rest of its group and to the other one.
        """
        found = disagreement.disagreements(self.hierarchy_, *self._calibrated().known_rows())
        return pd.DataFrame(found, columns=disagreement.COLUMNS)

    def _clue_texts(self) -> dict[int, str]:
        if (found := self.clues_) is None:
            return {}
        return {sum(s): clues.as_text(found.at(s)) for s in in_reading_order(self.recipe_.tree)}

    def node_records(self) -> dict[int, dict[str, Any]]:
        """The rows of `node_table` without their clues, by group."""
        check_is_fitted(self)
        tree, specs = self.recipe_.tree, self.recipe_.assignment
        below, scores = children(tree), dict(zip(tree, self.node_scores_, strict=False))
        support = dict(zip(tree, self.support_, strict=False))
        words = {spec: (spec.family, str(spec)) for spec in set(specs.values())}
        return {
            group: {
                "name": self.hierarchy_.name(group, self.leaf_rows_),
                "depth": depth,
                "left": labels_of(below[group][0], self.leaves_),
                "right": labels_of(below[group][1], self.leaves_),
                "support": support.get(below[group], np.nan),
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
        picture = drawing.svg(self.recipe_.tree, self.leaves_, self.node_notes())
        return {"text/plain": repr(self), "image/svg+xml": picture}
