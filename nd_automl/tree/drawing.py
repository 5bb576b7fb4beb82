"""A tree as text and as SVG. One line for each node keeps both legible at any size."""

import html
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from nd_automl.tree.splits import Tree, children, is_leaf, members, walk

_INDENT, _LINE, _CHARACTER = 22, 22, 7.6  # pixels


class Line(NamedTuple):
    group: int
    depth: int
    parent: int  # the number of the parent's line; the root names its own
    text: str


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


def lines(tree: Tree, labels: Sequence[Any], notes: Mapping[int, str] | None = None) -> list[Line]:
    """The nodes in reading order. `notes` holds the words for inner nodes, by group."""
    found: list[Line] = []
    latest = {-1: 0}
    for group, depth in walk(tree):
        if is_leaf(group):
            words = printable(labels[group.bit_length() - 1], 80)
        else:
            words = printable((notes or {}).get(group, f"{group.bit_count()} classes"))
        latest[depth] = len(found)
        found.append(Line(group, depth, latest[depth - 1], words))
    return found


def text(tree: Tree, labels: Sequence[Any], notes: Mapping[int, str] | None = None) -> str:
    last_children = {right for _, right in children(tree).values()}
    out, margins = [], {0: ""}
    for number, line in enumerate(lines(tree, labels, notes)):
        words = line.text if is_leaf(line.group) else f"● {line.text}"
        if number:
            branch, below = ("└─ ", "   ") if line.group in last_children else ("├─ ", "│  ")
            words = margins[line.parent] + branch + words
            margins[number] = margins[line.parent] + below
        out.append(words)
    return "\n".join(out)


def svg(
    tree: Tree,
    labels: Sequence[Any],
    notes: Mapping[int, str] | None = None,
    hard: frozenset[int] = frozenset(),
) -> str:
    """A picture with the `hard` groups marked in red."""
    rows = lines(tree, labels, notes)
    parts = []
    for number, line in enumerate(rows):
        x, y = 14 + line.depth * _INDENT, 16 + number * _LINE
        if number:
            top = 16 + line.parent * _LINE + 5
            parts.append(
                f'<path d="M{x - _INDENT} {top}V{y}H{x - 4}" fill="none" stroke="#98a2b0"/>'
            )
        if is_leaf(line.group):
            style = 'fill="#14202e" font-weight="bold"'
            parts.append(f'<rect x="{x - 4}" y="{y - 4}" width="8" height="8" fill="#14202e"/>')
        else:
            style = f'fill="{"#c0341d" if line.group in hard else "#34618f"}"'
            parts.append(
                f'<circle cx="{x}" cy="{y}" r="{7 if line.group in hard else 5}" {style}/>'
            )
        parts.append(f'<text x="{x + 12}" y="{y + 4}" {style}>{html.escape(line.text)}</text>')
    width = round(40 + max(r.depth * _INDENT + columns(r.text) * _CHARACTER for r in rows))
    height = 10 + len(rows) * _LINE
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="13" role="img">'
        f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
    )
