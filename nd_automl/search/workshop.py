"""What the main study and the node studies share: the folds, the cache, and a view of the costs."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.heuristics.confusion import confusion_tree
from nd_automl.learners import Learner
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.clock import OutOfTime
from nd_automl.learners.kind import LATE
from nd_automl.learners.solvers import sparse_linear
from nd_automl.learners.specs import Source
from nd_automl.learners.views.choice import view_name
from nd_automl.learners.views.layouts import Layout
from nd_automl.model.recipe import fits_needed
from nd_automl.search.budget import Budget
from nd_automl.search.costs import Costs, Fit
from nd_automl.search.objective import CHEAP, Proposer
from nd_automl.search.out_of_fold import OutOfFold
from nd_automl.tree import Split, Tree

_LEAST_SHARE = 0.4  # of the rows: a fit that can afford fewer is not started
_PROBE_ROWS = 1000
_ROWS_TO_CONFUSE = 3  # validation rows for each class, below which their confusions are noise


class TooCostly(OutOfTime):
    """A fit was not started, as it would not finish in time."""


class Workshop:
    def __init__(self, proposer: Proposer, budget: Budget, test_rows: int = 0) -> None:
        self.test_rows = test_rows
        self.proposer = proposer
        self.space = proposer.space
        self.evaluator: Evaluator = proposer.evaluator
        self.budget = budget
        self.oof = OutOfFold(self.evaluator)
        self.seed = self.evaluator.problem.seed
        problem = self.evaluator.problem
        self.layout = Layout.of(self.evaluator.prepare(CHEAP))
        counts = np.bincount(problem.y, minlength=problem.n_classes)
        self.costs = Costs(self.layout, counts, learn=budget.seconds is not None)
        self.n_train, self.n_held = map(len, self.evaluator.folds[0])

    @property
    def batch_size(self) -> int:
        """Trials in flight. With no clock it is fixed, so that workers do not change the result."""
        if self.budget.seconds is None:
            return 4
        workers = self.evaluator.workers.count
        return 1 if workers == 1 else math.ceil(3 * workers / len(self.evaluator.folds))

    def tree_of(self, source: Source) -> Tree:
        """The tree to show for a multi-class model."""
        if len(self.oof.y) < _ROWS_TO_CONFUSE * self.evaluator.problem.n_classes:
            return self.proposer.fallback_tree()
        return confusion_tree(self.evaluator, source)

    def is_favoured(self, learner: Learner) -> bool:
        """Whether the table has more than numbers, and the learner is made for that."""
        return not self.layout.is_plain and kind_of(learner.name).turn < LATE

    def view_seconds(self, learners: Iterable[Learner], n_rows: float) -> float:
        """To build the views of these learners on this many rows."""

        def view(learner: Learner) -> tuple[str, Any]:
            return view_name(self.layout, learner), dict(learner.settings).get("scaling")

        needed = {view(learner) for learner in (CHEAP, *learners)}
        timed = self.evaluator.view_seconds if self.costs.learn else {}
        seconds = sum(own for learner, own in timed.items() if view(learner) in needed)
        return seconds * n_rows / (self.n_train + self.n_held)

    def seconds(self, learner: Learner, splits: Sequence[Split]) -> float:
        """To cross-validate a learner at these nodes, on one core."""
        fits = fits_needed(dict.fromkeys(splits, learner))
        return len(self.evaluator.folds) * self.costs.seconds(fits, self.n_train, self.n_held)

    def within(self, learner: Learner, splits: Sequence[Split], seconds: float) -> Learner:
        """The learner, made smaller or on fewer rows if that is what it takes to finish in time."""
        fits = fits_needed(dict.fromkeys(splits, learner))
        if not (fits := [fit for fit in fits if (*fit, 0) not in self.evaluator.cache]):
            return learner
        each = seconds / len(self.evaluator.folds)
        each -= self.costs.growing(learner) * (1 - 1 / max(learner.n_trees, 1))  # one is at hand
        if learner.name == "logistic" and learner.flat:
            each *= 2  # the baseline that a result must never fall below
        self._probe(learner, splits, each)
        learner = self._thrifty(learner, fits, each)
        fits = [(learner, split) for _, split in fits]
        rows = self.costs.affordable_rows(fits, self.n_train, self.n_held, each)
        # In a nested learner, a cap on the rows thins only the few largest nodes.
        least = 0 if learner.n_trees else min(_LEAST_SHARE * self.n_train, 5000)
        if rows < min(self.n_train, max(least, 500)):
            raise TooCostly
        if (
            learner.name in ("logistic", "sparse_linear")
            and view_name(self.layout, learner) != "dense"
        ):
            sparse_linear.loops()  # or compiling them would be taken for the learner's cost
        return learner if rows >= self.n_train else learner.with_settings(max_rows=rows)

    def _thrifty(self, learner: Learner, fits: list[Fit], seconds: float) -> Learner:
        """Fewer trees or rounds cost less quality than fewer rows do."""
        name, least = kind_of(learner.name).thrift or ("", math.inf)
        while (now := dict(learner.settings).get(name, 0)) > least:
            own: list[Fit] = [(learner, split) for _, split in fits]
            if self.costs.seconds(own, self.n_train, self.n_held) <= seconds:
                break
            learner = learner.with_settings(**{name: max(least, int(0.8 * now))})
        return learner

    def _probe(self, learner: Learner, splits: Sequence[Split], seconds: float) -> None:
        """No deadline can stop a kernel solver, so time it on a few rows before trusting it."""
        unknown = kind_of(learner.name).unstoppable and not self.costs.knows(learner)
        if (
            unknown
            and self.n_train > 3 * _PROBE_ROWS
            and self.seconds(learner, splits) > seconds / 4
        ):
            small = learner.with_settings(max_rows=_PROBE_ROWS)
            if self.seconds(small, splits[:2]) < seconds * len(self.evaluator.folds):
                self.evaluator.prefetch([dict.fromkeys(splits[:2], small)], [0])
                self.observe(small, splits[:2])

    def observe(self, learner: Learner, splits: Sequence[Split]) -> float:
        """Learn from what one fold of these fits took, and return those seconds."""
        timed = self.evaluator.seconds
        fits: list[Fit] = [f for f in fits_needed(dict.fromkeys(splits, learner)) if f in timed]
        seconds = sum(timed[fit][1] for fit in fits)
        self.costs.observe(fits, self.n_train, self.n_held, seconds)
        return seconds

    def rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self.seed, *key])
