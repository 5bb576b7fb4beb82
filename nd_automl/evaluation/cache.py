"""The cache of fits. Each is made once, whichever trials and threads want it at the same time."""

import math
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from cachetools import LRUCache

from nd_automl.evaluation.folds import FoldData, Key
from nd_automl.evaluation.footprint import Footprint
from nd_automl.learners.clock import OutOfTime
from nd_automl.learners.specs import Learner
from nd_automl.model.recipe import Fit
from nd_automl.model.workers import Workers

CACHE_BYTES = 512 * 2**20
_ENTRY_BYTES = 500  # the key and the bookkeeping around an array
_BATCH_SECONDS = 0.25  # long enough to repay sending, and short enough to share out evenly

Batch = Future[dict[Key, Any]]
"""Fits on their way: each key's values, or the exception that its fit raised."""


def _size(value: np.ndarray | Exception) -> int:
    return _ENTRY_BYTES + getattr(value, "nbytes", 0)


class FitCache:
    def __init__(self, workers: Workers, n_bytes: int) -> None:
        self.workers = workers
        self.values: LRUCache[Any, Any] = LRUCache(n_bytes, _size)
        self.n_fits = 0
        self.seconds: dict[Fit, tuple[float, float]] = {}  # to fit, and to fit and predict, a fold
        self.view_seconds: dict[Learner, float] = {}  # the most on one fold
        self.leaves: dict[Fit, int] = {}
        self.footprints: dict[Fit, Footprint] = {}  # of the first fold's fits
        self._pace: dict[tuple[str, bool], float] = {}  # the median seconds of the latest fits
        self._under_way: dict[Key, Batch] = {}
        self._lock = threading.RLock()  # never held during a fit

    def begin(self, keys: Iterable[Key]) -> list[Batch]:
        """Start the fits that are missing, and return what to wait for."""
        with self._lock:
            missing = [key for key in keys if self.values.get(key) is None]
        return self._begin(missing)

    def fetch(self, keys: Iterable[Key]) -> dict[Key, Any]:
        """Each key's values, or the exception that its fit raised."""
        with self._lock:
            found: dict[Key, Any] = {key: self.values.get(key) for key in keys}
        missing = [key for key, value in found.items() if value is None]
        made: dict[Key, Any] = {}
        try:
            for batch in self._begin(missing):
                made |= batch.result()
        except KeyboardInterrupt:
            self.workers.abort()
            raise
        return found | {key: made[key] for key in missing}

    def gauge(self, keys: list[Key]) -> None:
        """Make the first fits of a learner here, to see whether workers would repay their start."""
        if (keys[0][0].name, keys[0][0].flat) not in self._pace:
            self._send(keys, 0)

    def unfinished(self) -> set[Batch]:
        with self._lock:
            return set(self._under_way.values())

    def derived(self, key: Any, build: Callable[[], np.ndarray]) -> np.ndarray:
        """An array that is computed from fits, and shares their room."""
        with self._lock:
            values = self.values.get(key)
        if values is None:
            self._keep(key, values := build())
        return values

    def retain(self, keys: Sequence[Key]) -> None:
        """Make these the last to leave, the first of them last."""
        with self._lock:
            for key in reversed(keys):
                self.values.get(key)

    def note_view(self, learner: Learner, seconds: float) -> None:
        with self._lock:  # a new dict, as other threads may be reading the old one
            most = max(seconds, self.view_seconds.get(learner, 0.0))
            self.view_seconds = self.view_seconds | {learner: most}

    def _begin(self, keys: list[Key]) -> list[Batch]:
        batches: dict[Batch, None] = {}
        count, start = self.workers.count, 0
        while start < len(keys):
            learner = keys[start][0]
            pace = self._pace.get((learner.name, learner.flat), math.inf)
            size = max(1, int(_BATCH_SECONDS / pace))
            if pace == math.inf and count > 1:
                size = math.ceil(len(keys) / (8 * count))
            batches |= dict.fromkeys(self._send(keys[start : start + size], pace))
            start += size
        return list(batches)

    def _send(self, keys: list[Key], pace: float) -> list[Batch]:
        """Claim and start those of the keys that no other thread has."""
        batch: Batch = Future()
        with self._lock:
            at_hand = {key: self.values[key] for key in keys if key in self.values}
            owners = [self._under_way.setdefault(key, batch) for key in keys if key not in at_hand]
        others = (key for key in keys if key not in at_hand) if at_hand else keys
        own = [key for key, owner in zip(others, owners, strict=True) if owner is batch]
        try:
            sent = self.workers.submit(FoldData.answer, own, pace * len(own) if own else 0)
        except BaseException as error:
            (sent := Future()).set_exception(error)
            raise
        finally:
            sent.add_done_callback(partial(self._receive, own, at_hand, batch))
        return [batch, *owners]

    def _receive(
        self, keys: list[Key], found: dict[Key, Any], batch: Batch, sent: Future[list[Any]]
    ) -> None:
        with self._lock:
            for key in keys:
                del self._under_way[key]
            try:
                found |= self._record(keys, sent.result())
            except BaseException as error:  # whoever waits for the batch must hear of it
                batch.set_exception(error)
                if isinstance(error, KeyboardInterrupt):
                    raise
            else:
                batch.set_result(found)

    def _record(self, keys: list[Key], answers: list[Any]) -> dict[Key, Any]:
        found, timed = {}, defaultdict(list)
        for key, answer in zip(keys, answers, strict=True):
            learner, fit = key[0], key[:2]
            values = found[key] = answer if isinstance(answer, Exception) else answer.values
            if not isinstance(answer, Exception):
                self.seconds[fit] = answer.fit_seconds, answer.seconds
                self.leaves[fit] = answer.leaves
                if answer.footprint:
                    self.footprints[fit] = answer.footprint
                if answer.view_seconds:
                    self.note_view(learner, answer.view_seconds)
                timed[learner.name, learner.flat].append(answer.seconds)
                self.n_fits += 1
            if not isinstance(answer, OutOfTime):
                self._keep(key, values)
        self._pace.update((kind, median(times)) for kind, times in timed.items())
        return found

    def _keep(self, key: Any, value: np.ndarray | Exception) -> None:
        if _size(value) <= self.values.maxsize:
            with self._lock:
                self.values[key] = value
