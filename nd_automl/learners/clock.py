"""A deadline that long fits look at between their steps, and the limit on threads."""

import functools
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from threadpoolctl import ThreadpoolController

_deadline: ContextVar[float] = ContextVar("deadline", default=math.inf)
_start: ContextVar[float | None] = ContextVar("start", default=None)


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


@contextmanager
def counting() -> Iterator[None]:
    """A time budget that begins inside this block counts from the block's start."""
    token = _start.set(time.monotonic())
    try:
        yield
    finally:
        _start.reset(token)


def start() -> float:
    return _start.get() or time.monotonic()


@functools.cache
def _pools(api: str) -> ThreadpoolController:
    return ThreadpoolController().select(user_api=api)


_lock = threading.Lock()
_blas_limits: list[Any] = []  # the first is real, and the others stand for later holders


@contextmanager
def one_thread() -> Iterator[None]:
    """One job means one core. It also keeps sums in one order, whatever `n_jobs` is."""
    # BLAS has one setting for the process, so only the last thread to leave may restore it.
    with _lock:
        _blas_limits.append(None if _blas_limits else _pools("blas").limit(limits=1))
    try:
        with _pools("openmp").limit(limits=1):
            yield
    finally:
        with _lock:
            if (limit := _blas_limits.pop()) is not None:
                limit.restore_original_limits()
