"""This machine's worker processes. One may die at any time, and none outlives its coordinator."""

import contextlib
import copy
import functools
import multiprocessing
import os
import shutil
import signal
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, InvalidStateError
from pathlib import Path
from typing import Any

from joblib.externals import loky

from nd_automl.signals import held

_IDLE_SECONDS = 300  # after which a worker ends, as joblib's do
_WATCH_SECONDS = 0.3
_TRIES = 3  # a task that is under way at so many deaths is taken to be their cause
_PREFIX = f"nd-automl-{uuid.uuid4().hex[:8]}-"

_lock = threading.RLock()
_pools: dict[int, Any] = {}  # the one in use, by its size
_kills = 0


class WorkerDied(RuntimeError):
    pass


def new_folder() -> str:
    """For data that the workers read. They remove it if the coordinator is killed."""
    return tempfile.mkdtemp(prefix=f"{_PREFIX}{os.getpid()}-")


@held()
def submit(count: int, function: Callable[..., Any], *args: Any) -> Future[Any]:
    """A death fails every task of the pool, so each is tried again in a new one."""
    result: Future[Any] = Future()
    kills = _kills

    def start(tries: int) -> None:
        pool = _pool(count)
        try:
            sent = pool.submit(function, *args)
        except RuntimeError as error:  # it is broken, or Python is ending
            (sent := Future()).set_exception(error)
        sent.add_done_callback(lambda _: finish(sent, pool, tries))

    def finish(sent: Future[Any], pool: Any, tries: int) -> None:
        error = sent.exception()
        if isinstance(error, BrokenExecutor):
            _forget(pool)
            if tries > 1 and kills == _kills:
                return start(tries - 1)
            error = WorkerDied(f"A worker died {_TRIES} times during this fit. Is memory short?")
        with contextlib.suppress(InvalidStateError):
            return result.set_exception(error) if error else result.set_result(sent.result())

    start(_TRIES)
    return result


def kill() -> None:
    """Not by loky's `kill_workers`, which fails with a traceback where tasks are waiting."""
    global _kills
    with _lock:
        _kills += 1
        _pools.clear()
        for child in multiprocessing.active_children():
            if child.name == _PREFIX:
                child.terminate()


def _pool(count: int) -> Any:
    with _lock:
        if count not in _pools:
            _pools.clear()
            own = os.getpid(), Path(tempfile.gettempdir()), f"{_PREFIX}{os.getpid()}-*"
            context = copy.copy(loky.backend.get_context())
            context.Process = functools.partial(context.Process, name=_PREFIX)
            _pools[count] = loky.ProcessPoolExecutor(
                count, context=context, timeout=_IDLE_SECONDS, initializer=_begin_work, initargs=own
            )
        return _pools[count]


def _forget(pool: Any) -> None:
    with _lock:
        if pool in _pools.values():
            _pools.clear()


def _begin_work(coordinator: int, temporary: Path, folders: str) -> None:
    def watch() -> None:
        while os.getppid() == coordinator:
            time.sleep(_WATCH_SECONDS)
        for folder in temporary.glob(folders):
            shutil.rmtree(folder, ignore_errors=True)
        os._exit(1)

    # Ctrl-C reaches the workers too, but what follows it is the coordinator's choice.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere, an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()
