"""A tree as text and as SVG. One line for each node keeps both legible at any size."""

import html
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nd_automl.tree.splits import Tree, is_leaf, members, walk

BLUE, RED, GREY, FAINT, INK = "#34618f", "#c0341d", "#98a2b0", "#707b8a", "#14202e"
_INDENT, _LINE, _CHARACTER = 22, 22, 7.6  # pixels
WEAK = 0.5  # a group with less support is drawn as weak


class Note(NamedTuple):
    """What is said of a node or, after its label, of a leaf."""

    text: str = ""
    support: float | None = None
    is_hard: bool = False
    is_given: bool = False  # by the user's taxonomy, and so never collapsed

    @property
    def is_weak(self) -> bool:
        return self.support is not None and self.support < WEAK


Notes = Mapping[int, Note]


class Line(NamedTuple):
    group: int
    depth: int
    parent: int  # the number of the parent's line; the root names its own
    text: str
    note: Note


def printable(text: Any, limit: int = 10_000) -> str:
    """Text that cannot move a cursor or break a line, cut to `limit` characters."""
    shown = "".join(
        repr(c)[1:-1] if unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") else c
        for c in str(text)
    )
    return (
        shown
        if len(shown) <= limit
        else shown[: limit - limit // 3 - 1] + "…" + shown[-(limit // 3) :]
    )


def columns(text: str) -> int:
    """The width of text, with East Asian characters counted twice."""
    return sum(2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def group_name(group: int, labels: Sequence[Any], most: int = 3) -> str:
    classes = members(group)
    shown = ", ".join(printable(labels[index], 24) for index in classes[:most])
    return shown if len(classes) <= most else f"{shown} +{len(classes) - most}"


def split_name(split: tuple[int, int], labels: Sequence[Any]) -> str:
    return " vs ".join(group_name(side, labels) for side in split)


def lines(
    tree: Tree, labels: Sequence[Any], notes: Notes | None = None, collapse: float = 0.0
) -> list[Line]:
    """The nodes in reading order. One with less support than `collapse` gives way to its sides."""
    if not 0 <= collapse <= 1:
        raise ValueError(f"collapse must be a support from 0 to 1, got {collapse}.")
    found: list[Line] = []
    above = {-1: 0}  # the line that the nodes below each depth hang from
    for group, depth in walk(tree):
        note, parent = (notes or {}).get(group, Note()), above[depth - 1]
        if note.support is not None and note.support < collapse and not note.is_given:
            above[depth] = parent
            continue
        words = printable(note.text)
        if is_leaf(group):
            words = printable(labels[group.bit_length() - 1], 80) + (words and f" ({words})")
        above[depth], indent = len(found), found[parent].depth + 1 if found else 0
        found.append(Line(group, indent, parent, words or _count(group), note))
    return found


def _count(group: int) -> str:
    return "" if is_leaf(group) else f"{group.bit_count()} classes"


def text(
    tree: Tree, labels: Sequence[Any], notes: Notes | None = None, collapse: float = 0.0
) -> str:
    """A weak node has a hollow mark."""
    rows = lines(tree, labels, notes, collapse)
    last_child = {line.parent: number for number, line in enumerate(rows)}
    out, margins = [], {0: ""}
    for number, line in enumerate(rows):
        words = line.text if is_leaf(line.group) else f"{'●○'[line.note.is_weak]} {line.text}"
        if number:
            branch, below = ("└─ ", "   ") if last_child[line.parent] == number else ("├─ ", "│  ")
            words = margins[line.parent] + branch + words
            margins[number] = margins[line.parent] + below
        out.append(words)
    return "\n".join(out)


def colour(line: Line) -> str:
    if is_leaf(line.group):
        return INK
    return RED if line.note.is_hard else FAINT if line.note.is_weak else BLUE


def svg(
    tree: Tree, labels: Sequence[Any], notes: Notes | None = None, collapse: float = 0.0
) -> str:
    """Hard nodes are red. Weak ones are hollow and faint, and hold their sides by dashes."""
    rows = lines(tree, labels, notes, collapse)
    parts = []
    latest: dict[int, int] = {}  # where the stem below each line has reached
    for number, line in enumerate(rows):
        x, y = 14 + line.depth * _INDENT, 16 + number * _LINE
        if number:
            dashes = ' stroke-dasharray="3 3"' * rows[line.parent].note.is_weak
            path = f"M{x - _INDENT} {latest[line.parent]}V{y}H{x - 4}"
            parts.append(f'<path d="{path}" fill="none" stroke="{GREY}"{dashes}/>')
        latest[line.parent], latest[number] = y, y + 6
        style = f'fill="{colour(line)}"'
        if is_leaf(line.group):
            parts.append(f'<rect x="{x - 4}" y="{y - 4}" width="8" height="8" {style}/>')
            style += ' font-weight="bold"'
        else:
            paint = f'fill="white" stroke="{colour(line)}"' if line.note.is_weak else style
            parts.append(f'<circle cx="{x}" cy="{y}" r="{5 + 2 * line.note.is_hard}" {paint}/>')
        parts.append(f'<text x="{x + 12}" y="{y + 4}" {style}>{html.escape(line.text)}</text>')
    width = round(40 + max(r.depth * _INDENT + columns(r.text) * _CHARACTER for r in rows))
    height = 10 + len(rows) * _LINE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" role="img">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )
