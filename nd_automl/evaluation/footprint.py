"""What one fit would add to a model in service: its time for one row, and its size."""

import contextlib
import math
import pickle
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from nd_automl.learners.banks import OneByOne
from nd_automl.learners.nested import nodes_in
from nd_automl.learners.node_set import NodeSet, bank_for, bare
from nd_automl.learners.nodes import Default, foreign_name
from nd_automl.learners.specs import Learner
from nd_automl.learners.training import Rows, Training, count_rows, take
from nd_automl.learners.views.choice import parts_behind, prepare_view

_ROWS, _MODEL_ROWS = 3, 15  # on which a fit, and a whole model, is timed


class Load(NamedTuple):
    seconds: float
    n_bytes: int


class Footprint(NamedTuple):
    own: Load
    views: dict[str, Load]  # which other fits may share
    # What one more such node takes, where they are evaluated together; and otherwise infinity.
    extra_seconds: float
    is_foreign: bool


def one_row_ms(model: Any, X: Any) -> float:
    """The median time of a fitted classifier's `predict_proba`, on single rows of X."""
    return 1000 * _median_seconds(model.predict_proba, _spread_rows(X, _MODEL_ROWS))


def _median_seconds(call: Callable[[Any], object], inputs: Sequence[Any]) -> float:
    """After a first call, which may build what the later ones use."""
    call(inputs[0])
    return statistics.median(_seconds(call, own) for own in inputs)


def _seconds(call: Callable[[Any], object], argument: Any) -> float:
    start = time.perf_counter()
    call(argument)
    return time.perf_counter() - start


def _spread_rows(X: Any, count: int) -> list[Any]:
    """Tables of one row each, from all over X."""
    return [take(X, [row]) for row in np.linspace(0, count_rows(X) - 1, count, dtype=int)]


class Meter:
    """Measures the fits of one fold on a few of its validation rows."""

    def __init__(self, training: Training, held: Rows) -> None:
        self.training = training
        self.rows = [Rows(X, training.parts) for X in _spread_rows(held.X, _ROWS)]
        self._views: dict[str, Load] = {}
        self._joint: dict[Learner, tuple[float, float]] = {}  # one node stands for its like

    def of(self, learner: Learner, part: Any) -> Footprint:
        behind = parts_behind(self.training, prepare_view(self.training, learner))
        for key, view in behind.items():
            if key not in self._views:
                for rows in self.rows:
                    rows[key]
                self._views[key] = Load(_median_seconds(view.apply, self.rows), _size(view))
        views = {key: self._views[key] for key in behind}
        if learner.flat:
            seconds, extra = _median_seconds(part.apply, self.rows), math.inf
        elif bank_for(bare(part)[0])[0] is OneByOne:
            # Once, as there are many nodes, whose errors even out.
            seconds = _seconds(part.apply, self.rows[0])
            extra = 0 if isinstance(part, Default) else math.inf
        else:
            if learner not in self._joint:
                alone = NodeSet([part])
                self._joint[learner] = _median_seconds(alone.margins, self.rows), alone.seconds
            seconds, extra = self._joint[learner]
        foreign = any(map(foreign_name, nodes_in(part)))
        return Footprint(Load(seconds, _size(part)), views, extra, foreign)


def _size(value: Any) -> int:
    buffers: list[pickle.PickleBuffer] = []  # arrays, which are counted and not copied
    with contextlib.suppress(TypeError, pickle.PicklingError):  # a user's learner may not pickle
        size = len(cloudpickle.dumps(value, 5, buffers.append))
        return size + sum(memoryview(own).nbytes for own in buffers)
    return 0
