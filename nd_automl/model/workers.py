"""Run fits in other processes through joblib, sending the data to each of them only once."""

import math
import shutil
import tempfile
import time
import uuid
import weakref
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cloudpickle
import joblib
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from nd_automl.learners import catalogue, clock

_BATCHES_PER_WORKER = 4
_CALL_SECONDS, _TASK_SECONDS = 0.02, 0.0002  # about twice what joblib and its pipes take
_KEPT = 2  # datasets that one worker process holds at a time

_resident: dict[str, Any] = {}  # in a worker: what each coordinator has sent, by token
# In the coordinator: joblib runs tasks here when a cluster has just shrunk to one worker.
_coordinators: "weakref.WeakValueDictionary[str, Workers]" = weakref.WeakValueDictionary()


class Workers:
    """Maps `function(state, task)` over tasks. Each process builds its own `state` once."""

    def __init__(self, build_state: Callable[[], Any], n_jobs: int | None) -> None:
        self.build_state = build_state
        self.state = build_state()
        self.n_jobs = n_jobs
        self._token = ""

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.build_state, self.n_jobs)

    @property
    def count(self) -> int:
        return joblib.effective_n_jobs(self._jobs())

    def map(
        self, function: Callable[[Any, Any], Any], tasks: Sequence[Any], seconds: float = math.inf
    ) -> list[Any]:
        """Results in the tasks' order. A task that raises gives its exception as its result.

        `seconds` is what all the tasks are expected to take. Quick ones are not worth sending.
        """
        if not tasks:
            return []
        quick = seconds < _CALL_SECONDS + _TASK_SECONDS * len(tasks) and _dask_client() is None
        if quick or self._jobs() == 1 or self.count == 1:
            return _run(function, self.state, tasks)
        n_batches = min(len(tasks), _BATCHES_PER_WORKER * self.count)
        # Wall time, because the deadline crosses processes.
        common = (function, self._ship(), time.time() + clock.remaining(), get_config())
        with joblib.Parallel(self._jobs(), batch_size=1, pre_dispatch="all") as parallel:
            batches = parallel(
                joblib.delayed(_run_remote)(*common, tasks[i::n_batches]) for i in range(n_batches)
            )
        return [batches[i % n_batches][i // n_batches] for i in range(len(tasks))]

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

            self._token = f"nd-automl-{uuid.uuid4().hex}"
            weakref.finalize(self, deliver(client, self._token, parcel))
        else:
            folder = tempfile.mkdtemp(prefix="nd-automl-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            (file := Path(folder) / "data").write_bytes(parcel)
            self._token = str(file)
        _coordinators[self._token] = self
        return self._token


def _dask_client() -> Any:
    return getattr(get_active_backend()[0], "client", None)


def _run(function: Callable[[Any, Any], Any], state: Any, tasks: Sequence[Any]) -> list[Any]:
    results: list[Any] = []
    with clock.one_thread():
        for task in tasks:
            try:
                results.append(function(state, task))
            except Exception as error:
                results.append(error)
    return results


def _run_remote(
    function: Callable[[Any, Any], Any],
    token: str,
    deadline: float,
    config: dict[str, Any],
    tasks: Sequence[Any],
) -> list[Any]:
    state = _coordinators[token].state if token in _coordinators else _resident.get(token)
    if state is None:
        if token.startswith("nd-automl-"):
            from nd_automl.model.dask_parcel import collect

            parcel = collect(token)
        else:
            parcel = Path(token).read_bytes()
        build_state, learners = cloudpickle.loads(parcel)
        catalogue.CATALOGUE.update(learners)
        for old in list(_resident)[: 1 - _KEPT]:
            _resident.pop(old, None)
        state = _resident[token] = build_state()
    seconds = deadline - time.time() if math.isfinite(deadline) else math.inf
    with clock.limit(seconds), config_context(**config):
        return _run(function, state, tasks)
