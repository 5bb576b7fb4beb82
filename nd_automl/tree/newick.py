"""Newick text, read and written without recursion."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from nd_automl.tree.splits import Merges

MAX_CHARACTERS = 2_000_000

_BARE = r"[^\s()\[\],:;']+"
# Other readers take a bare _ for a space, and some stop at Nexus' marks.
_WRITTEN_BARE = re.compile(r"""[^\s()\[\],:;'_"={}\\]+""")
_TOKEN = re.compile(
    rf"(?P<skip>\s+|\[[^\]]*\]|:\s*[-+.\deE]+)|(?P<mark>[(),])|(?P<bare>{_BARE}(?: +{_BARE})*)"
    r"|'(?P<quoted>(?:[^']|'')*+)'|(?P<end>;\s*\Z)|(?P<stray>.)",
    re.DOTALL,
)


def write(names: Sequence[str], merges: Merges) -> str:
    pieces: list[str] = []
    waiting: list[int | str] = [len(names) + len(merges) - 1]
    while waiting:
        item = waiting.pop()
        if isinstance(item, str):
            pieces.append(item)
        elif item < len(names):
            name = names[item]
            is_bare = _WRITTEN_BARE.fullmatch(name)
            pieces.append(name if is_bare else "'" + name.replace("'", "''") + "'")
        else:
            left, right = merges[item - len(names)]
            waiting += [")", right, ",", left, "("]
    return "".join(pieces)


def as_meant(names: Iterable[str], labels: Collection[str]) -> list[str]:
    """Other writers put _ for a space. A name is read so if only that makes it a label."""
    spaced = {label.replace(" ", "_"): label for label in labels}
    return [name if name in labels else spaced.get(name, name) for name in names]


class Bracket(NamedTuple):
    """An inner node. Its children are leaves' numbers, or ~m for the mth bracket to close."""

    children: list[int]
    name: str
    span: slice  # of the text


def read(text: str) -> tuple[list[str], Merges]:
    """A binary tree's leaf names and merges."""
    names, brackets = read_brackets(text)
    for children, _, span in brackets:
        if len(children) != 2:
            raise ValueError(
                f"Each node needs two children, but {text[span][:80]} has {len(children)}. "
                "For groups of any size, pass the text as taxonomy."
            )
    numbered = ([c if c >= 0 else len(names) + ~c for c in own.children] for own in brackets)
    return names, [(a, b) for a, b in numbered]


def read_brackets(text: str) -> tuple[list[str], list[Bracket]]:
    """Leaf names and inner nodes. Branch lengths and comments are passed over."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"Tree text is limited to {MAX_CHARACTERS:,} characters: {len(text):,}.")
    names: list[str] = []
    brackets: list[Bracket] = []
    nodes: list[int] = []
    opened: list[tuple[int, int]] = []  # for each open bracket: nodes before it, and its position
    last = ","
    for token in _TOKEN.finditer(text):
        kind = token["mark"] or token.lastgroup or ""
        wants_node = last in ("(", ",")
        if kind in ("skip", "end"):
            continue
        if kind in ("bare", "quoted") and wants_node:
            nodes.append(len(names))
            names.append(token[kind].replace("''", "'"))
        elif kind in ("bare", "quoted") and last == ")":
            brackets[-1] = brackets[-1]._replace(name=token[kind].replace("''", "'"))
        elif kind == "(" and wants_node:
            opened.append((len(nodes), token.start()))
        elif kind == ")" and opened and not wants_node:
            before, start = opened.pop()
            brackets.append(Bracket(nodes[before:], "", slice(start, token.end())))
            nodes[before:] = [-len(brackets)]
        elif not (kind == "," and opened and not wants_node):
            raise ValueError(
                f"Not a Newick tree: unexpected {token[0][:20]!r} at character {token.start() + 1}."
            )
        last = kind
    if opened or not nodes:
        raise ValueError("Not a Newick tree: the text ends before the tree does.")
    return names, brackets
