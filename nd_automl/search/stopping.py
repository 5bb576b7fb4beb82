"""SIGTERM stops a search as Ctrl-C does."""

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
