"""Match the names in a user's taxonomy, order or costs to the classes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

_SHORTEST = 3  # letters; shorter names are all one slip apart


def places(names: Iterable[Any], labels: Sequence[Any]) -> dict[str, int]:
    """The class of each name that has one, by text. 1.0 is 1, as pandas may have made it so."""
    exact = {str(label): index for index, label in enumerate(labels)}
    whole = {_whole(text): index for text, index in exact.items()}
    found = {name: exact.get(name, whole.get(_whole(name))) for name in map(str, names)}
    return {name: index for name, index in found.items() if index is not None}


def _whole(text: str) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", text)


def slips(unknown: Iterable[str], unlisted: Iterable[str]) -> list[tuple[str, str]]:
    """Pairs that differ only in case and spacing, and by one letter at most.

    Another number is no slip: A01 and A02 are two codes.
    """
    near = {key: label for label in unlisted for key in _keys(label)}
    pairs = ((name, near.get(key)) for name in unknown for key in _keys(name))
    return list(dict.fromkeys((a, b) for a, b in pairs if b and not _is_another_code(a, b)))


def _keys(name: str) -> list[str]:
    """Two names that share one are a letter changed, added, dropped or swapped apart."""
    plain = re.sub(r"[\s_]+|(?<!\d)0+(?=\d)", "", name.casefold())
    gaps = range(len(plain) if len(plain) >= _SHORTEST else 0)
    return [plain, *(plain[:i] + plain[i + 1 :] for i in gaps)]


def _is_another_code(a: str, b: str) -> bool:
    first, second = ([run.lstrip("0") for run in re.findall(r"\d+", name)] for name in (a, b))
    return bool(first and second) and first != second
