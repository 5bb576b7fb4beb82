"""Match the names in a user's taxonomy, order or costs to the classes."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from typing import Any

_SHORTEST = 3  # letters; shorter names are all one slip apart


def places(names: Iterable[Any], labels: Sequence[Any]) -> dict[str, int]:
    """The class of each name that has one, by text. pandas may have made 1 into 1.0, and a writer
    of Newick a space into _."""
    exact = {str(label): index for index, label in enumerate(labels)}
    whole = {_whole(text): index for text, index in exact.items()}
    whole = {text.replace(" ", "_"): index for text, index in exact.items()} | whole
    found = {name: exact.get(name, whole.get(_whole(name))) for name in map(str, names)}
    return {name: index for name, index in found.items() if index is not None}


def _whole(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def slips(unknown: Iterable[str], unlisted: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs that differ only in case and spacing, and by one letter at most.

    Another number is no slip: A01 and A02 are two codes.
    """
    near = defaultdict(list)
    for label in unlisted:
        for key in _keys(label):
            near[key].append(label)
    pairs = dict.fromkeys((a, b) for a in unknown for key in _keys(a) for b in near.get(key, ()))
    return [(a, b) for a, b in pairs if _is_one_edit(a, b) and not _is_another_code(a, b)]


def plain(name: str) -> str:
    return re.sub(r"[\s_]+|(?<!\d)0+(?=\d)", "", name.casefold())


def _keys(name: str) -> list[str]:
    """Names that are one edit apart share one, so not all pairs need be compared."""
    text = plain(name)
    return [text, *(text[:i] + text[i + 1 :] for i in range(len(text)) if len(text) >= _SHORTEST)]


def _is_one_edit(a: str, b: str) -> bool:
    """A letter changed, added or dropped, or two neighbours swapped."""
    a, b = plain(a), plain(b)
    for _ in range(2):  # from both ends
        same = len([*takewhile(bool, map(str.__eq__, a, b))])
        a, b = a[same:][::-1], b[same:][::-1]
    return max(len(a), len(b)) <= 1 or (len(a) == 2 and a == b[::-1])


def _is_another_code(a: str, b: str) -> bool:
    first, second = ([run.lstrip("0") for run in re.findall(r"\d+", name)] for name in (a, b))
    return bool(first and second) and first != second
