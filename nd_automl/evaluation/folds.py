"""Cross-validation folds, from a count or from any scikit-learn splitter."""

import numbers
import threading
import time
import warnings
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import check_cv

from nd_automl.evaluation.footprint import Footprint, Meter
from nd_automl.learners.fitting import fit_node
from nd_automl.learners.folds import Fold, kept_whole, make_folds
from nd_automl.learners.nodes import count_leaves, to_left
from nd_automl.learners.specs import Learner
from nd_automl.learners.training import Problem, Rows, Training, take
from nd_automl.learners.views.choice import prepare_view
from nd_automl.model import Dataset
from nd_automl.tree import Split

Key = tuple[Learner, Split | None, int]
"""One fit: a learner, its split (None for a flat model), and the fold's number."""


class Answer(NamedTuple):
    """A fit's output on its fold's validation rows, in the form that will be asked for.

    That is a node's probabilities of going left, a raw learner's margins, or a flat model's
    log-probabilities.
    """

    values: np.ndarray
    fit_seconds: float
    seconds: float
    leaves: int  # of a decision tree, and otherwise 0
    view_seconds: float  # spent before the others, on a view that no earlier fit had needed
    footprint: Footprint | None


def resolve_folds(cv: Any, dataset: Dataset, shuffle: bool = True) -> list[Fold]:
    problem = dataset.problem
    if isinstance(cv, type):
        raise ValueError(f"cv is the class {cv.__name__}. Pass an instance: {cv.__name__}().")
    if isinstance(cv, numbers.Integral):
        if int(cv) < 2:
            raise ValueError(f"cv must be at least 2, got {cv}.")
        folds = make_folds(problem, int(cv), problem.seed if shuffle else None)
    else:
        groups = problem.groups if dataset.given_groups is None else dataset.given_groups
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            warnings.filterwarnings("ignore", "The groups parameter is ignored")
            given = check_cv(cv).split(problem.X, problem.y, groups)
            rows = np.arange(len(problem.y))
            folds = [(rows[train], rows[test]) for train, test in given]
        if _divide(folds, dataset.given_groups):
            raise ValueError(
                "cv puts rows of one group on both sides of a split. Use a group splitter, such "
                "as StratifiedGroupKFold, or a number of folds."
            )
        # A splitter cannot know of copies. A list of rows says just what it means.
        if hasattr(cv, "split") and problem.groups is not None and _divide(folds, problem.groups):
            folds = kept_whole(folds, problem.groups)
    folds = [(a, b) for a, b in folds if problem.w[a].any() and problem.w[b].any()]
    if not folds:
        count = len(problem.y) if problem.groups is None else len(np.unique(problem.groups))
        raise ValueError(
            f"There are too few rows or groups to cross-validate: the search has {count:,}. It "
            "needs two, beside any that are held out for testing."
        )
    return folds


def _divide(folds: list[Fold], groups: np.ndarray | None) -> bool:
    return groups is not None and any(np.isin(groups[b], groups[a]).any() for a, b in folds)


def warn_of_rare_classes(dataset: Dataset, n_folds: int) -> None:
    counts = np.bincount(dataset.problem.y)
    if rare := dataset.classes[counts < n_folds].tolist():
        warnings.warn(
            f"These classes have fewer rows than the {n_folds} folds, so their scores are rough: "
            f"{rare[:30]}{' and more' * (len(rare) > 30)}.",
            stacklevel=3,
        )


class FoldData:
    """Each fold's training set and validation rows, made when first needed."""

    def __init__(
        self, problem: Problem, folds: list[Fold], made_up: Problem | None, metered: bool
    ) -> None:
        """If `metered`, the first fold's fits are measured as they would be served."""
        self.metered = metered
        self.made_up = made_up
        self.problem = problem
        self.folds = folds
        self._made: dict[int, tuple[Training, Rows]] = {}
        self._prepared: set[tuple[Learner, int]] = set()
        self._lock = threading.RLock()  # threads fit side by side, on views that one has made

    @cached_property
    def whole(self) -> Training:
        """All rows, from which heuristics make their trees."""
        return Training(self.problem)

    @cached_property
    def _meter(self) -> Meter:
        return Meter(*self[0])

    def __getitem__(self, fold: int) -> tuple[Training, Rows]:
        if fold not in self._made:
            train, test = self.folds[fold]
            training = Training(self.problem.take(train))
            if self.made_up is None:
                rows = Rows(take(self.problem.X, test), training.parts)
            else:
                rows = Rows(self.made_up.X, training.parts)
                rows.outputs["none"] = self.made_up.X  # they are numbers already
            self._made.setdefault(fold, (training, rows))
        return self._made[fold]

    def prepare(self, learner: Learner, fold: int) -> float:
        """Put a fold's rows through the learner's view, and return the seconds that took."""
        if learner.estimator is not None or (learner, fold) in self._prepared:
            return 0.0
        with self._lock:
            (training, rows), start = self[fold], time.perf_counter()
            rows[prepare_view(training, learner)]
            self._prepared.add((learner, fold))
            return time.perf_counter() - start

    def answer(self, key: Key) -> Answer:
        learner, split, fold = key
        training, rows = self[fold]
        viewing = self.prepare(learner, fold)
        start = time.perf_counter()
        node = fit_node(training, learner, split)
        fitted = time.perf_counter()
        values = node.apply(rows) if learner.raw or split is None else to_left(node, rows)
        if isinstance(values, np.ndarray) and np.isnan(values.max()):
            raise ValueError(f"{learner} predicted NaN.")
        seconds = fitted - start, time.perf_counter() - start
        footprint = self._meter.of(learner, node) if self.metered and not fold else None
        return Answer(values, *seconds, count_leaves(node), viewing, footprint)
