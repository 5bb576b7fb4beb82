"""A model's findings, arranged so that a page of a thousand classes can still be read."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.tree import NestedDichotomy, drawing
from nd_automl.tree.drawing import Note, group_name
from nd_automl.tree.splits import children, is_leaf, members, walk

_OPEN_ROWS = 60  # of the tree, at first
_MOST_GROUPS = 12  # in a matrix, which then fits a phone
_MOST_TROUBLE, _MOST_MISTAKES = 5, 10


@dataclass
class Matrix:
    """The confusions within one group, between its parts."""

    group: int
    above: "Matrix | None"
    number: int
    parts: list[int]
    counts: list[list[int]]  # below the root, a last column has the predictions outside the group
    below: dict[int, int] = field(default_factory=dict)  # the number of each part's own matrix


class Layout:
    def __init__(self, found: dict[str, Any]) -> None:
        self.found, self.labels = found, list(found["class_rows"])
        self.tree = NestedDichotomy.parse(found["tree"]).to_splits(self.labels)
        self.below = children(self.tree)
        inner = (group for group, _ in walk(self.tree) if not is_leaf(group))
        self.nodes = dict(zip(inner, found["nodes"], strict=True))
        true, predicted, counts = np.array(found["confusion"]).T
        self.confusion = sparse.csr_array((counts, (true, predicted)), (len(self.labels),) * 2)

    def name(self, group: int) -> str:
        if is_leaf(group):
            return self.labels[group.bit_length() - 1]
        return self.nodes[group].get("name") or group_name(group, self.labels)

    @cached_property
    def classes(self) -> list[dict[str, Any]]:
        """How each did on the test rows."""
        found, matrix = [], self.confusion
        for index, label in enumerate(self.labels):
            own = slice(*matrix.indptr[index : index + 2])
            counts = dict(zip(matrix.indices[own].tolist(), matrix.data[own].tolist(), strict=True))
            right, rival = counts.pop(index, 0), max(counts, key=counts.__getitem__, default=None)
            wrong = sum(counts.values())
            found.append({"index": index, "label": label, "tested": right + wrong, "wrong": wrong})
            if rival is not None:
                found[-1].update(rival=self.labels[rival], to_rival=counts[rival])
        return found

    @property
    def trouble(self) -> list[dict[str, Any]]:
        missed = (own for own in self.classes if own["wrong"])
        return sorted(missed, key=lambda own: (-own["wrong"], own["tested"]))[:_MOST_TROUBLE]

    @property
    def mistakes(self) -> list[list[int]]:
        wrong = (cell for cell in self.found["confusion"] if cell[0] != cell[1])
        return sorted(wrong, key=lambda cell: -cell[2])[:_MOST_MISTAKES]

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """The tree in reading order, with each row's depth also where weak groups are collapsed."""
        notes = {
            group: Note(support=node.get("support"), is_given=node.get("given", False))
            for group, node in self.nodes.items()
        }
        firm = drawing.lines(self.tree, self.labels, notes, drawing.WEAK)
        depths = {line.group: line.depth for line in firm}
        opened = set(sorted(self.nodes, key=lambda group: -group.bit_count())[: _OPEN_ROWS // 2])
        if len(self.labels) > _OPEN_ROWS // 2 and self._given:  # down to the user's own groups
            opened = {
                own for own in opened if any(g & own == g != own for g in self._given)
            } or opened
        rows = []
        for group, depth in walk(self.tree):
            row = {"name": self.name(group), "depth": depth, "firm_depth": depths.get(group)}
            if is_leaf(group):
                row |= self.classes[group.bit_length() - 1]
                row["note"] = self.found.get("leaf_notes", {}).get(row["name"])
            else:
                node = self.nodes[group]
                row |= {"node": node, "size": group.bit_count(), "is_open": group in opened}
                row["note"] = node["note"].removeprefix(f"{node.get('name')} · ")
                # Format 1 listed a category once for each of its telling levels.
                columns = {
                    clue["name"].partition(" = ")[0]: clue for clue in node["features"][::-1]
                }
                row["clues"] = [clue for clue in node["features"] if clue in columns.values()]
            rows.append(row)
        return rows

    @cached_property
    def matrices(self) -> list[Matrix]:
        """The root's first. Each part that is a group opens into one of its own."""
        waiting: list[tuple[int, Matrix | None]] = [(sum(self.tree[0]), None)]
        found = []
        for number, (group, above) in enumerate(waiting):
            parts = self._parts(group)
            home = np.full(len(self.labels), len(parts))
            for place, part in enumerate(parts):
                home[members(part)] = place
            cells = self.confusion[own := members(group)].tocoo()
            counts = np.zeros((len(parts), len(parts) + (above is not None)), int)
            np.add.at(counts, (home[own][cells.row], home[cells.col]), cells.data)
            found.append(matrix := Matrix(group, above, number, parts, counts.tolist()))
            for part in (part for part in parts if not is_leaf(part)):
                matrix.below[part] = len(waiting)
                waiting.append((part, matrix))
        return found

    def _parts(self, group: int) -> list[int]:
        """In the tree's order: the user's own groups if they are few, or else the evenest cut."""
        parts = list(self.below[group])
        given = [own for own in self._given if own & group == own != group]
        while len(parts) < _MOST_GROUPS:
            closed = [part for part in parts if not is_leaf(part)]
            if given and group.bit_count() > _MOST_GROUPS:
                closed = [part for part in closed if part not in given]
            if not closed:
                break
            place = parts.index(largest := max(closed, key=int.bit_count))
            parts[place : place + 1] = self.below[largest]
        return parts

    @cached_property
    def _given(self) -> set[int]:
        return {group for group, node in self.nodes.items() if node.get("given")}
