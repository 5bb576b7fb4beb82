"""The tags under which model files hold our types. A tag names no module, so a class may move.

A stored object is its constructor's arguments. To change a tag or one of those names takes a new
format and a migration; a new argument takes only a default.
"""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T", bound=type)

TYPES: dict[str, type] = {}
TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Let `save` write this class, whose attributes must give back its arguments."""

    def register(cls: T) -> T:
        if TYPES.setdefault(tag, cls).__qualname__ != cls.__qualname__:
            raise ValueError(f"The tag {tag!r} is taken.")
        TAGS[cls] = tag
        if dataclasses.is_dataclass(cls):
            setattr(cls, "__getstate__", arguments)  # noqa: B010  (a pickle needs no caches)
        return cls

    return register


def arguments(value: Any) -> dict[str, Any]:
    return {name: getattr(value, name) for name in _names(value.__class__)}


@functools.cache
def _names(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)
