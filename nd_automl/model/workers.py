"""Run fits in other processes or on Dask, sending the data to each worker only once.

joblib's settings say where and on how many. Its own loop waits for a whole list of tasks, so the
tasks go to an executor.
"""

import contextlib
import functools
import math
import pickle
import shutil
import time
import uuid
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from nd_automl.learners import catalogue, clock
from nd_automl.model import processes

Function = Callable[[Any, Any], Any]

_BATCHES_PER_WORKER = 4
_CALL_SECONDS, _TASK_SECONDS = 0.002, 0.0002  # about twice what the pipes take
_DASK_CALL_SECONDS = 0.02
_RECOUNT_SECONDS = 2  # a cluster's size can change, and asking for it takes a round trip
_KEPT = 2  # datasets that one worker process holds at a time

_resident: dict[str, Any] = {}  # in a worker: what each coordinator has sent, by token
_shipped: ContextVar[set["Workers"]] = ContextVar("shipped")


class Workers:
    """Calls `function(state, task)` for tasks. Each process builds its own `state` once."""

    def __init__(self, build_state: Callable[[], Any], n_jobs: int | None) -> None:
        self.build_state = build_state
        self.state = build_state()
        self.n_jobs = n_jobs
        self._token = ""
        self._counted = -math.inf, 1  # when, and how many

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.build_state, self.n_jobs)

    @property
    def count(self) -> int:
        if time.monotonic() - self._counted[0] > _RECOUNT_SECONDS:
            self._counted = time.monotonic(), joblib.effective_n_jobs(self._jobs())
        return self._counted[1]

    def repays(self, n_tasks: int, seconds: float) -> bool:
        """Whether tasks that take so long in all are worth sending."""
        call = _CALL_SECONDS if _dask_client() is None else _DASK_CALL_SECONDS
        is_quick = seconds < call + _TASK_SECONDS * n_tasks
        return self.count > 1 and n_tasks > 0 and not is_quick

    def start(self) -> None:
        """Have the workers import and load their data, while the coordinator does the same."""
        for _ in range(self.count if self.count > 1 else 0):
            self.submit(_idle, [None])

    def submit(
        self, function: Function, tasks: Sequence[Any], seconds: float = math.inf
    ) -> Future[list[Any]]:
        """Start tasks on one worker or, if that would not repay, run them here and now.

        A task that raises gives its exception as its result.
        """
        if not self.repays(len(tasks), seconds):
            done: Future[list[Any]] = Future()
            done.set_result(_run(function, self.state, tasks))
            return done
        # Wall time, because the deadline crosses processes.
        call = function, tasks, time.time() + clock.remaining(), get_config()
        if (client := _dask_client()) is not None:
            executor = client.get_executor(pure=False)
            return executor.submit(_run_on_dask, self._ship(), cloudpickle.dumps(call))
        if getattr(get_active_backend()[0], "uses_threads", False):
            return _threads(self.count).submit(_run_until, self.state, *call)
        return processes.submit(self.count, _run_here, self._ship(), cloudpickle.dumps(call))

    def map(self, function: Function, tasks: Sequence[Any]) -> list[Any]:
        """Results in the tasks' order."""
        n = min(len(tasks), _BATCHES_PER_WORKER * self.count if self.count > 1 else 1)
        try:
            futures = [self.submit(function, tasks[i::n]) for i in range(n)]
            batches = [future.result() for future in futures]
        except KeyboardInterrupt:
            self.abort()
            raise
        return [batches[i % n][i // n] for i in range(len(tasks))]

    def abort(self) -> None:
        """End the tasks of this machine's worker processes."""
        if self._token and _dask_client() is None:
            processes.kill()

    def release(self) -> None:
        """Take the data back from the workers. A later task would send it again."""
        if self._token:
            self._token = ""
            self._finalizer.detach()
            self._withdraw(True)

    def _jobs(self) -> int | None:
        if self.n_jobs is not None or _dask_client() is None:
            return self.n_jobs
        # Inside a Dask task, such as one of a grid search, the cluster is already busy.
        return 1 if get_active_backend()[0].nesting_level else -1

    def _ship(self) -> str:
        """Put the data where the workers will find it, and return the token that names it."""
        if self._token:
            return self._token
        parcel = cloudpickle.dumps((self.build_state, catalogue.registered()))
        if (client := _dask_client()) is not None:
            from nd_automl.model.dask_parcel import deliver

            token = f"nd-automl-{uuid.uuid4().hex}"
            self._withdraw = deliver(client, token, parcel)
        else:
            folder = processes.new_folder()
            self._withdraw = lambda _: shutil.rmtree(folder, ignore_errors=True)
            Path(token := f"{folder}/data").write_bytes(parcel)
        self._token, self._finalizer = token, weakref.finalize(self, self._withdraw, False)
        _shipped.get(set()).add(self)
        return token


@contextlib.contextmanager
def releasing() -> Iterator[None]:
    """Data that is sent to workers within this block is taken back when it ends."""
    shipped: set[Workers] = set()
    token = _shipped.set(shipped)
    try:
        yield
    finally:
        _shipped.reset(token)
        for workers in shipped:
            workers.release()


@functools.lru_cache(1)
def _threads(count: int) -> Executor:
    return ThreadPoolExecutor(count)


def _idle(state: Any, task: None) -> None:
    return None


def _dask_client() -> Any:
    return getattr(get_active_backend()[0], "client", None)


def _run(function: Function, state: Any, tasks: Sequence[Any]) -> list[Any]:
    results: list[Any] = []
    with clock.one_thread():
        for task in tasks:
            try:
                results.append(function(state, task))
            except Exception as error:
                results.append(error)
    return results


def _run_until(
    state: Any, function: Function, tasks: Sequence[Any], deadline: float, config: dict[str, Any]
) -> list[Any]:
    with clock.limit(deadline - time.time()), config_context(**config):
        return _run(function, state, tasks)


def _unpack(parcel: bytes) -> Any:
    build_state, learners = pickle.loads(parcel)
    catalogue.CATALOGUE.update(learners)
    return build_state()


def _run_here(token: str, call: bytes) -> list[Any]:
    if token not in _resident:
        for old in list(_resident)[: 1 - _KEPT]:
            del _resident[old]
        _resident[token] = _unpack(Path(token).read_bytes())
    return _run_until(_resident[token], *pickle.loads(call))


def _run_on_dask(token: str, call: bytes) -> list[Any]:
    from nd_automl.model.dask_parcel import state_of

    return _run_until(state_of(token, _unpack), *pickle.loads(call))
