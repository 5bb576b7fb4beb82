"""The trees of a study's candidates. Each is made once, by a worker."""

import threading
from collections.abc import Generator
from concurrent.futures import Future
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn import clone

from nd_automl.budget.costs import Costs
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.folds import FoldData
from nd_automl.heuristics import Confusion, Heuristic, Task, TreeSearch, Ward
from nd_automl.heuristics.confusion import confusion_tree
from nd_automl.learners import Learner
from nd_automl.learners.catalogue import kind_of
from nd_automl.search.candidate import Candidate
from nd_automl.search.default_tree import DefaultTree
from nd_automl.search.runner import Wait, raise_failures
from nd_automl.tree import Constraint, Tree

STAND_IN = Learner("lda")  # for a learner whose own nodes are too dear to choose a tree with
_ROWS_PER_NODE = 0.4  # the share of all rows in a node that the tree search tries
_MOST_FITS = 3000


def _grow(data: FoldData, task: tuple[Heuristic, Learner, int, Constraint]) -> Tree:
    heuristic, learner, seed, constraint = task
    rng = np.random.default_rng(seed)
    return heuristic.tree_for(Task(data.whole, learner, rng, constraint, n_jobs=1))


class Trees:
    def __init__(self, evaluator: Evaluator, default: DefaultTree, seconds: float) -> None:
        """`TreeSearch` gets as many fits as are expected to take `seconds`."""
        self.evaluator = evaluator
        self.default, self.hierarchy = default, default.hierarchy
        self.costs = Costs(evaluator)
        self.seconds = seconds
        self._grown: dict[Any, Future[list[Any]]] = {}
        self._locks: dict[Any, threading.Lock] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_grown": {}, "_locks": {}}

    def grow(self, candidate: Candidate, learner: Learner) -> Generator[Wait, None, Tree]:
        heuristic, evaluator = candidate.structure, self.evaluator
        constraint = self.hierarchy.constraint
        if not isinstance(heuristic, Heuristic):
            return heuristic
        if isinstance(heuristic, Ward) or constraint.n_trees == 1:
            return self.default.tree
        if isinstance(heuristic, Confusion):
            flat = learner if learner.flat else replace(learner, flat=True, raw=True)
            batches = evaluator.cache.begin((flat, None, i) for i in range(len(evaluator.folds)))
            yield Wait(batches, in_turn=False)
            raise_failures(batches)
            return confusion_tree(evaluator, flat, constraint)
        task = *self._task(heuristic, learner), candidate.seed, constraint
        key = repr(task[0]), *task[1:]
        with self._locks.setdefault(key, threading.Lock()):  # two threads may want one tree
            if (future := self._grown.get(key)) is None:
                future = self._grown[key] = evaluator.workers.submit(_grow, [task])
        yield Wait([future], in_turn=False)
        if isinstance(tree := future.exception() or future.result()[0], BaseException):
            self._grown.pop(key, None)
            raise tree
        return tree

    def _task(self, heuristic: Heuristic, learner: Learner) -> tuple[Heuristic, Learner]:
        if learner.flat or not heuristic.uses_learner:
            learner = STAND_IN
        if isinstance(heuristic, TreeSearch):
            # At the default settings, so that one search serves all of the learner's trials.
            learner = Learner(learner.name) if kind_of(learner.name).solver else STAND_IN
            rows = len(self.evaluator.problem.y)
            each = self.costs.node_seconds(learner, _ROWS_PER_NODE * rows, rows)
            if heuristic.max_fits is None and (fits := self.seconds / each) < _MOST_FITS:
                heuristic = clone(heuristic).set_params(max_fits=int(fits))
        return heuristic, learner
