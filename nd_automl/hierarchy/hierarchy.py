"""A taxonomy and an order, checked against a dataset's classes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from nd_automl.hierarchy import checks, spelling
from nd_automl.hierarchy.taxonomy import Group, Taxonomy
from nd_automl.tags import stored
from nd_automl.tree import Constraint, NestedDichotomy, Tree, drawing, encoding
from nd_automl.tree.dichotomy import natural
from nd_automl.tree.splits import everything, group_of, is_leaf, members


@stored("hierarchy")
@dataclass(frozen=True)
class Hierarchy:
    """Class i is `labels[i]`. With neither a taxonomy nor an order, any tree will do."""

    labels: list[Any]
    taxonomy: Taxonomy | None = None
    order: tuple[str, ...] | None = None

    @classmethod
    def check(cls, labels: Sequence[Any], taxonomy: Any = None, order: Any = None) -> Self:
        labels = list(labels)
        if taxonomy is not None:
            taxonomy = Taxonomy.of(taxonomy, labels)
            checks.check_taxonomy(taxonomy, labels)
        made = cls(labels, taxonomy, None if order is None else checks.checked_order(order, labels))
        for group in made.constraint.groups if order is not None else ():
            if not made.constraint.allows_group(group):
                raise ValueError(f"The group {made.name(group)!r} is not a run of the order.")
        return made

    @property
    def options(self) -> dict[str, Any]:
        """What a classifier takes to have this hierarchy."""
        return {"taxonomy": self.taxonomy, "order": self.order and list(self.order)}

    @cached_property
    def constraint(self) -> Constraint:
        order = None if self.grades is None else tuple(np.argsort(self.grades).tolist())
        return Constraint(len(self.labels), frozenset(mask for _, mask in self._groups), order)

    @cached_property
    def grades(self) -> np.ndarray | None:
        """Each class's place in the order, in which classes without rows count too."""
        if self.order is None:
            return None
        places = spelling.places(self.order, self.labels)
        grade = {places[name]: rank for rank, name in enumerate(self.order) if name in places}
        return np.array([grade[index] for index in range(len(self.labels))])

    @cached_property
    def _groups(self) -> list[tuple[Group, int]]:
        """Those that have any of the classes."""
        if self.taxonomy is None:
            return []
        places = spelling.places(self.taxonomy.classes, self.labels)
        groups = self.taxonomy.groups
        masks = (group_of(places[name] for name in g.classes if name in places) for g in groups)
        return [(group, mask) for group, mask in zip(groups, masks, strict=True) if mask]

    def check_tree(self, tree: Tree) -> Tree:
        if lacking := self.constraint.polytomies.keys() - map(sum, tree):
            raise ValueError(
                f"The tree breaks up the taxonomy's group {self.name(min(lacking))!r}."
            )
        for group in map(sum, tree) if self.order else ():
            if not self.constraint.allows_group(group):
                shown = drawing.group_name(group, self.labels)
                raise ValueError(f"The tree's group {shown!r} is not a run of the order.")
        return tree

    # Names

    @cached_property
    def _names(self) -> list[str]:
        """Of each of `_groups`. Namesakes, such as each department's "Other", and groups that are
        called like a class, are told apart by what is above them, or else by a star."""
        owners = {str(label): {1 << index} for index, label in enumerate(self.labels)}
        for group, mask in self._groups:
            owners.setdefault(group.name, set()).add(mask)
        names, taken = [], {str(label): 1 << index for index, label in enumerate(self.labels)}
        for group, mask in self._groups:
            if (name := group.name) and len(owners[name]) > 1:
                path = (g.name for g, own in self._groups if g.level <= group.level and own & mask)
                name = " / ".join(filter(None, path))
            while name and taken.setdefault(name, mask) != mask:
                name += "*"
            names.append(name)
        return names

    @cached_property
    def given_names(self) -> dict[int, str]:
        """By group. A family of one genus has both names."""
        names: dict[int, list[str]] = {}
        for name, (_, mask) in zip(self._names, self._groups, strict=True):
            if name:
                above = (own for own in names.get(mask, []) if own not in name.split(" / "))
                names[mask] = [*above, name]
        return {mask: " / ".join(own) for mask, own in names.items()}

    def name(self, group: int, sizes: np.ndarray | None = None) -> str:
        """A short one: the taxonomy's, a run's ends, or the group's largest classes by `sizes`."""
        classes = members(group)
        if is_leaf(group):
            return str(self.labels[classes[0]])
        if group in self.given_names:
            return self.given_names[group]
        if len(classes) == len(self.labels):
            return f"all {len(classes):,} classes"
        if self.grades is not None and self.constraint.allows_group(group) and not self.taxonomy:
            return self._ends(classes)
        if sizes is not None:
            classes.sort(key=lambda index: -sizes[index])
        shown = ", ".join(drawing.printable(self.labels[index], 24) for index in classes[:2])
        return f"{shown} +{len(classes) - 2}" if classes[2:] else shown

    def _ends(self, classes: list[int]) -> str:
        assert self.grades is not None
        ends = (end(classes, key=self.grades.__getitem__) for end in (min, max))
        return " to ".join(drawing.printable(self.labels[index], 24) for index in ends)

    @cached_property
    def levels(self) -> dict[str, dict[str, int]]:
        """For each level that has names, its groups by name. A class in none stands for itself."""
        found: dict[str, dict[str, int]] = {}
        if self.taxonomy is None:
            return found
        for level in sorted({group.level for group in self.taxonomy.groups if group.name}):
            named = zip(self._names, self._groups, strict=True)
            own = {name or self.name(mask): mask for name, (g, mask) in named if g.level == level}
            rest = everything(len(self.labels)) - sum(own.values())
            own |= {str(self.labels[index]): 1 << index for index in members(rest)}
            name = self.taxonomy.levels[level] or f"level {level + 1}"
            found[f"{name} {level + 1}" if name in found else name] = own
        return found

    # The encoding. It goes by the labels' natural order, so that every host means the same tree.

    @cached_property
    def _sorted(self) -> Self:
        return replace(self, labels=sorted(self.labels, key=natural))

    def code_sizes(self) -> list[int]:
        return encoding.allowed_sizes(self._sorted.constraint)

    def encode(self, tree: NestedDichotomy) -> list[int]:
        own = self._sorted
        return encoding.code_of(own.check_tree(tree.to_splits(own.labels)), own.constraint)

    def decode(self, code: Sequence[int]) -> NestedDichotomy:
        own = self._sorted
        return NestedDichotomy.from_splits(encoding.tree_of(code, own.constraint), own.labels)

    # For storage, and for hosts that number the classes

    def to_json(self) -> dict[str, Any]:
        return {"taxonomy": self.taxonomy and self.taxonomy.to_json(), "order": self.order}

    @classmethod
    def from_json(cls, labels: list[Any], data: Mapping[str, Any]) -> Self:
        taxonomy, order = data.get("taxonomy"), data.get("order")
        return cls(labels, taxonomy and Taxonomy.from_json(taxonomy), order and tuple(order))

    def essence(self) -> dict[str, Any]:
        """What it says of these classes, in whatever form and order of rows it was given."""
        groups = sorted((members(mask), group.name) for group, mask in self._groups)
        return {"taxonomy": groups, "order": self.grades is not None and self.grades.tolist()}

    def numbered(self) -> Self:
        """With class i called i."""

        def numbers(names: Sequence[str]) -> dict[str, str]:
            return {name: str(i) for name, i in spelling.places(names, self.labels).items()}

        taxonomy = self.taxonomy and self.taxonomy.renamed(numbers(self.taxonomy.classes))
        order = self.order and tuple(numbers(self.order).values())
        return type(self)(list(range(len(self.labels))), taxonomy, order)
