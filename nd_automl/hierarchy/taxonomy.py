"""A taxonomy as a plain value, from each form that users have it in."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

import pandas as pd

from nd_automl.hierarchy.spelling import places
from nd_automl.tables.sources import read_rows, read_text
from nd_automl.tags import stored
from nd_automl.tree import NestedDichotomy, newick

Lineage = tuple[str | int, ...]
"""The groups above a class, coarsest first: a name, a number if it has none, or "" for a gap."""

_NEWICK_FILES = (".nwk", ".newick", ".tre", ".tree")


@stored("group")
class Group(NamedTuple):
    level: int
    name: str
    classes: tuple[str, ...]


@stored("taxonomy")
@dataclass(frozen=True, repr=False)
class Taxonomy:
    levels: tuple[str, ...]
    groups: tuple[Group, ...]  # each before those inside it
    classes: tuple[str, ...]  # also those in no group

    @classmethod
    def of(cls, given: Any, labels: Sequence[Any]) -> Self:
        """From any form. `labels` tell whether a file begins with a header."""
        if isinstance(given, cls):
            return given
        if isinstance(given, NestedDichotomy) or (isinstance(given, str) and _is_newick(given)):
            return cls._of_lineages(_in_newick(str(given)))
        if isinstance(given, str | os.PathLike):
            return cls.of(_read(Path(given), labels), labels)
        if isinstance(given, pd.DataFrame):
            frame = given.iloc[:, 1:] if _has_row_numbers(given) else given
            return cls._of_lineages(_in_frame(frame), [*map(str, frame.columns[:-1])])
        if isinstance(given, Mapping | list | tuple):
            return cls._of_lineages(_in_mapping(given, ()))
        raise ValueError(
            "taxonomy must be a data frame, a file's path, a nested mapping or Newick text; got "
            f"{type(given).__name__}."
        )

    @classmethod
    def _of_lineages(cls, found: Iterable[tuple[str, Lineage]], levels: Sequence[str] = ()) -> Self:
        lineages: dict[str, Lineage] = {}
        for name, lineage in found:
            while lineage[-1:] == ("",):
                lineage = lineage[:-1]
            if lineages.setdefault(name, lineage) != lineage:
                first, second = map(_shown, (lineages[name], lineage))
                raise ValueError(
                    f"The taxonomy has the class {name!r} under two parents: {first} and {second}. "
                    "Groups come first, and their classes last."
                )
        under: dict[Lineage, list[str]] = defaultdict(list)
        for name, lineage in lineages.items():
            for level in (level for level, step in enumerate(lineage) if step != ""):
                under[lineage[: level + 1]].append(name)
        spellings: dict[Lineage, Lineage] = {}
        for path in under:
            if (other := spellings.setdefault((*path[:-1], _folded(path[-1])), path)) != path:
                raise ValueError(
                    f"The taxonomy spells a group both {_shown(other)} and {_shown(path)}."
                )
        groups = (
            Group(len(path) - 1, path[-1] if isinstance(path[-1], str) else "", tuple(classes))
            for path, classes in under.items()
        )
        depth = max(map(len, lineages.values()), default=0)
        levels = levels or [f"level {number + 1}" for number in range(depth)]
        return cls(tuple(levels), tuple(groups), tuple(lineages))

    def renamed(self, names: Mapping[str, str]) -> Self:
        """With other names for these classes, and without the rest."""

        def own(classes: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(names[name] for name in classes if name in names)

        groups = tuple(group._replace(classes=own(group.classes)) for group in self.groups)
        return type(self)(self.levels, groups, own(self.classes))

    def to_json(self) -> dict[str, Any]:
        return {"levels": self.levels, "groups": [*map(list, self.groups)], "classes": self.classes}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Self:
        groups = tuple(Group(level, name, tuple(own)) for level, name, own in data["groups"])
        return cls(tuple(data["levels"]), groups, tuple(data["classes"]))

    def __repr__(self) -> str:
        return f"<Taxonomy of {len(self.classes):,} classes in {len(self.groups):,} groups>"


def _is_newick(text: str) -> bool:
    return text.lstrip().startswith(("(", "["))


def _folded(step: str | int) -> str | int:
    return " ".join(step.casefold().split()) if isinstance(step, str) else step


def _shown(lineage: Lineage) -> str:
    steps = (step if isinstance(step, str) else f"group {step + 1}" for step in lineage)
    return repr(" / ".join(filter(None, steps)) or "the root")


def _read(path: Path, labels: Sequence[Any]) -> Any:
    if not os.path.isfile(path):  # noqa: PTH113 (pathlib raises on a long text)
        raise ValueError(f"taxonomy is neither a file nor Newick text: {str(path)[:200]!r}.")
    if path.suffix.lower() == ".json":  # a key that repeats must not be lost
        return json.loads(read_text(path), object_pairs_hook=_Pairs)
    if path.suffix.lower() in _NEWICK_FILES:
        return Taxonomy._of_lineages(_in_newick(read_text(path)))
    rows = read_rows(path)
    first, *_ = cells = rows.iloc[0]
    recurs = first and first in set(rows.iloc[1:, 0])
    if recurs or places([cell for cell in cells if cell][-1:], labels):
        return rows.set_axis([f"level {j + 1}" for j in range(rows.shape[1])], axis=1)
    return rows.iloc[1:].set_axis(rows.iloc[0], axis=1)


class _Pairs(dict[Any, Any]):
    def __init__(self, pairs: list[tuple[Any, Any]]) -> None:
        super().__init__(pairs)
        if len(self) < len(pairs):
            keys = [key for key, _ in pairs]
            raise ValueError(f"The taxonomy has {max(keys, key=keys.count)!r} twice in one group.")


def _in_frame(frame: pd.DataFrame) -> Iterator[tuple[str, Lineage]]:
    if frame.shape[1] < 2:
        raise ValueError(
            "A taxonomy's table needs a column for each level, coarsest first, and then one for "
            f"the class. This has only {[*frame.columns]}."
        )
    rows = [["" if pd.isna(cell) else str(cell) for cell in row] for row in frame.to_numpy(object)]
    # Merged cells, and outlines, name each group once and leave the cells below it empty.
    tops = [row[0] for row in rows if row[0]]
    is_outline = len(tops) == len(set(tops))
    above: list[str] = []
    for row in filter(any, rows):
        filled = [j for j, cell in enumerate(row) if cell]
        above = [*above, *[""] * len(row)][: filled[0]] if is_outline else row[: filled[0]]
        above += row[filled[0] : filled[-1] + 1]
        yield above[-1], tuple(above[:-1])  # a short path ends in its class too


def _has_row_numbers(frame: pd.DataFrame) -> bool:
    """As pandas and R write them, under no name."""
    return (
        frame.shape[1] > 2 and frame.columns[0] in ("", "Unnamed: 0") and frame.iloc[:, 0].is_unique
    )


def _in_mapping(node: Any, lineage: Lineage) -> Iterator[tuple[str, Lineage]]:
    """A key with nothing under it is a class, and a list within a list is a group with no name."""
    if isinstance(node, Mapping):
        for key, below in node.items():
            if below is None or (_is_many(below) and not len(below)):
                yield str(key), lineage
            else:
                yield from _in_mapping(below, (*lineage, str(key)))
    elif _is_many(node):
        items = sorted(node, key=str) if isinstance(node, set | frozenset) else node
        for number, item in enumerate(items):
            is_group = _is_many(item) and not isinstance(item, Mapping)
            yield from _in_mapping(item, (*lineage, number) if is_group else lineage)
    else:
        yield str(node), lineage


def _is_many(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


def _in_newick(text: str) -> Iterator[tuple[str, Lineage]]:
    """The outer bracket only holds the others together, unless it has a name or is the only one."""
    names, brackets = newick.read_brackets(text)
    is_group = len(brackets) == 1 or any(root.name for root in brackets[-1:])
    waiting: list[tuple[int, Lineage]] = [(-len(brackets), ())]
    while waiting:
        node, lineage = waiting.pop()
        if node >= 0:
            yield names[node], lineage
            continue
        if is_group or node != -len(brackets):
            lineage += (brackets[~node].name or ~node,)
        waiting += [(child, lineage) for child in reversed(brackets[~node].children)]
