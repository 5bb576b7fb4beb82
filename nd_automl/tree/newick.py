"""Newick text, read and written without recursion."""

import re
from collections.abc import Sequence

from nd_automl.tree.encoding import Merges

MAX_CHARACTERS = 2_000_000

_BARE = r"[^\s()\[\],:;']+"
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
            pieces.append(
                name if re.fullmatch(_BARE, name) else "'" + name.replace("'", "''") + "'"
            )
        else:
            left, right = merges[item - len(names)]
            waiting += [")", right, ",", left, "("]
    return "".join(pieces)


def read(text: str) -> tuple[list[str], Merges]:
    """Leaf names and merges. Branch lengths, comments and inner nodes' names are passed over."""
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"Tree text is limited to {MAX_CHARACTERS:,} characters: {len(text):,}.")
    names: list[str] = []
    merges: list[tuple[int, int]] = []  # merge m is ~m here, until the leaves are counted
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
        elif kind == "(" and wants_node:
            opened.append((len(nodes), token.start()))
        elif kind == ")" and opened and not wants_node:
            before, start = opened.pop()
            if len(nodes) - before != 2:
                raise ValueError(
                    f"Each node needs two children, but {text[start : token.end()][:80]} "
                    f"has {len(nodes) - before}."
                )
            merges.append((nodes.pop(), nodes.pop()))
            nodes.append(-len(merges))
        elif not (
            (kind == "," and opened and not wants_node)
            or (kind in ("bare", "quoted") and last == ")")
        ):
            raise ValueError(
                f"Not a Newick tree: unexpected {token[0][:20]!r} at character {token.start() + 1}."
            )
        last = kind
    if opened or not nodes:
        raise ValueError("Not a Newick tree: the text ends before the tree does.")

    def number(node: int) -> int:
        return node if node >= 0 else len(names) + ~node

    return names, [(number(a), number(b)) for a, b in merges]
