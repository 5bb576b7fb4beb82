"""A deadline that long fits look at between their steps, and the limit on threads."""

import functools
import math
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from threadpoolctl import ThreadpoolController

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)


class OutOfTime(Exception):
    """The deadline passed, or would pass, before the work was done."""


def remaining() -> float:
    return _deadline.get() - time.monotonic()


def check(needed: float = 0.0) -> None:
    if remaining() < needed:
        raise OutOfTime


@contextmanager
def limit(seconds: float) -> Iterator[None]:
    token = _deadline.set(min(_deadline.get(), time.monotonic() + seconds))
    try:
        yield
    finally:
        _deadline.reset(token)


@functools.cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[object]:
    """One job means one core. It also keeps sums in one order, whatever `n_jobs` is."""
    return _controller().limit(limits=1)
