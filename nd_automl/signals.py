"""Ctrl-C and SIGTERM stop a search alike, and never in the middle of its bookkeeping."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from typing import Any


@contextlib.contextmanager
def handling(number: int, handler: Callable[[int, Any], Any]) -> Iterator[None]:
    """Only the main thread can have a handler."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler)
    try:
        yield
    finally:
        signal.signal(number, before)


def sigterm_as_ctrl_c() -> contextlib.AbstractContextManager[None]:
    """Unless the program has a handler of its own."""
    if signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        return contextlib.nullcontext()
    return handling(signal.SIGTERM, signal.default_int_handler)


@contextlib.contextmanager
def held() -> Iterator[None]:
    """A signal waits until this block has ended. A second one does not."""
    waiting: list[int] = []

    def wait(handler: Any) -> Callable[[int, Any], Any]:
        return lambda number, frame: handler(number, frame) if waiting else waiting.append(number)

    try:
        with contextlib.ExitStack() as stack:
            for number in signal.SIGINT, signal.SIGTERM:
                if callable(handler := signal.getsignal(number)):
                    stack.enter_context(handling(number, wait(handler)))
            yield
    finally:
        for caught in waiting:
            signal.raise_signal(caught)
