"""Mistakes in a taxonomy or an order, each by name."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from nd_automl.hierarchy import spelling
from nd_automl.hierarchy.taxonomy import Taxonomy


def _mismatch(what: str, names: Sequence[str], labels: list[Any]) -> tuple[list[str], list[str]]:
    """The names that are no class, and the classes that are not named. A misspelling is refused."""
    places = spelling.places(names, labels)
    named = Counter(places.values())
    if twice := [labels[index] for index, count in named.items() if count > 1]:
        raise ValueError(f"The {what} has these classes twice: {twice[:10]}.")
    unknown = [name for name in names if name not in places]
    unlisted = [str(label) for index, label in enumerate(labels) if index not in named]
    if slips := spelling.slips(unknown, unlisted):
        shown = ", ".join(f"{name!r} for {label!r}" for name, label in slips[:10])
        raise ValueError(
            f"The {what} seems to misspell classes: {shown}. If those are other classes, list the "
            "data's own too."
        )
    return unknown, unlisted


def check_taxonomy(taxonomy: Taxonomy, labels: list[Any]) -> None:
    unknown, unlisted = _mismatch("taxonomy", taxonomy.classes, labels)
    if len(unlisted) == len(labels):
        raise ValueError(
            f"The taxonomy names none of the classes. It has {unknown[:5]}, and they are "
            f"{unlisted[:5]}. In a table, the class is the last column."
        )
    if all(len(group.classes) < 2 for group in taxonomy.groups):
        raise ValueError(
            "No group of the taxonomy has two classes. In a table, each row has its groups, "
            "coarsest first, and then its class."
        )
    if unknown and unlisted:
        warnings.warn(
            f"The taxonomy lists {unknown[:10]}, which no row has, and leaves out {unlisted[:10]}, "
            "which stay outside its groups.",
            stacklevel=5,
        )


def checked_order(order: Any, labels: list[Any]) -> tuple[str, ...]:
    if isinstance(order, str | set | frozenset | Mapping) or not hasattr(order, "__len__"):
        raise ValueError(f"order must be a list of the classes, lowest first; got {order!r}.")
    names = tuple(map(str, order))
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The order has these classes twice: {twice[:10]}.")
    unknown, unlisted = _mismatch("order", names, labels)
    if unlisted:
        others = f" It has {unknown[:10]}, which no row has." if unknown else ""
        raise ValueError(f"The order must have every class, but lacks {unlisted[:10]}.{others}")
    return names
