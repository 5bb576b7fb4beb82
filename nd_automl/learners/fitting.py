"""Fit a learner at one node, or flat."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from nd_automl.learners import clock
from nd_automl.learners.calibration import fit_calibrated
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.foreign import fit_foreign
from nd_automl.learners.nested import fit_nested
from nd_automl.learners.nodes import Default, Flat, Node
from nd_automl.learners.specs import Learner
from nd_automl.learners.training import Part, Problem, Training, subsample
from nd_automl.learners.views import screening
from nd_automl.learners.views.choice import prepare_view, view_shape
from nd_automl.learners.views.layouts import Layout
from nd_automl.learners.views.scaling import seen
from nd_automl.tree.splits import Split, members

_NOT_THE_SOLVERS = ("scaling", "view", "max_rows")


def fit_node(training: Training, learner: Learner, split: Split | None) -> Part:
    """The node for a split or, with no split, the multi-class model."""
    clock.check()
    if split is None and learner.n_trees:
        return fit_nested(training, learner.n_trees, partial(fit_node, training, learner.at_nodes))
    if split is None:
        present = training.problem.totals > 0
        return Flat(_fit(training, learner, None) if present.sum() > 1 else None, present)
    margin = training.default_margin(split)
    return _fit(training, learner, split) if margin is None else Default(margin)


def _fit(training: Training, learner: Learner, split: Split | None) -> Node:
    whole = training.problem
    if learner.estimator is not None:
        return Node(fit_foreign(learner.estimator, _posed(whole, split), whole, learner.raw), None)

    kind, view = kind_of(learner.name), prepare_view(training, learner)
    settings = {name: value for name, value in learner.settings if name not in _NOT_THE_SOLVERS}
    share = settings.pop("features", 1.0)
    max_rows = row_cap(learner)
    calibrated = kind.probabilistic or learner.raw
    is_whole = share == 1 and (max_rows >= len(whole.y) or max_rows >= _rows_at(training, split))
    if (
        split
        and is_whole
        and calibrated
        and kind.solver
        and settings.keys() <= _takes(kind.solver[1])
    ):
        build, solve = kind.solver
        solver = training.shared((build, view), lambda: build(seen(training, view)))
        if solver is not None:
            return Node(solve(solver, split, **settings), view)

    problem, columns = _posed(seen(training, view), split), None
    if max_rows < len(problem.y):
        problem = problem.take(_at_most(problem, int(max_rows)))
    if share < 1:
        width = view_shape(Layout.of(training), "dense")[0]  # before any narrowing
        columns = (
            screening.best_columns(problem, math.ceil(share * problem.X.shape[1]))
            if share
            else screening.significant_columns(problem, max(width, problem.X.shape[1]))
        )
        problem = replace(problem, X=problem.X[:, columns])
    if kind.factory is not None:
        whole = seen(training, view)
        return Node(
            fit_foreign(kind.factory(**settings), problem, whole, learner.raw), view, columns
        )
    assert kind.fit is not None
    fit = partial(kind.fit, **settings)
    with _quietly():
        model = fit(problem) if calibrated else fit_calibrated(fit, problem)
    return Node(model, view, columns)


def row_cap(learner: Learner) -> float:
    if learner.estimator is not None:
        return math.inf
    return min(dict(learner.settings).get("max_rows", math.inf), kind_of(learner.name).most_rows)


def _at_most(problem: Problem, size: int) -> np.ndarray:
    """A sample spares the small classes, and so is too large. Each class keeps a row."""
    rows = subsample(problem.y, size, problem.seed)
    y = pd.Series(problem.y[rows])
    depth = y.groupby(y).cumcount() / np.bincount(y)[y]
    return np.sort(rows[np.argsort(depth, kind="stable")[: max(size, y.nunique())]])


def _rows_at(training: Training, split: Split | None) -> int:
    problem = training.problem
    counts = training.shared("counts", lambda: np.bincount(problem.y, minlength=problem.n_classes))
    return len(problem.y) if split is None else counts[members(split[0] | split[1])].sum()


@cache
def _takes(solve: Callable[..., Any]) -> set[str]:
    """A shared solver may know fewer settings than the learner's general fit."""
    return set(inspect.signature(solve).parameters)


def _posed(whole: Problem, split: Split | None) -> Problem:
    if split is not None:
        return whole.at(split)
    classes, y = np.unique(whole.y, return_inverse=True)
    return replace(whole, y=y, n_classes=len(classes))


@contextmanager
def _quietly() -> Iterator[None]:
    """Iterations are capped on purpose, and tiny classes are reported elsewhere."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The number of unique classes is greater")
        yield
