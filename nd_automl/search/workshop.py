"""What the main study and the node studies share: the folds, the cache, and a view of the costs."""

import math
from collections.abc import Sequence

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.learners import Learner, views
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.clock import OutOfTime
from nd_automl.model.recipe import fits_needed
from nd_automl.search.budget import Budget
from nd_automl.search.costs import Costs, Fit
from nd_automl.search.objective import Proposer
from nd_automl.search.out_of_fold import OutOfFold
from nd_automl.tree import Split

_LEAST_SHARE = 0.4  # of the rows: a fit that can afford fewer is not started
_PROBE_ROWS = 1000


class TooCostly(OutOfTime):
    """A fit was not started, as it would not finish in time."""


class Workshop:
    def __init__(self, proposer: Proposer, budget: Budget) -> None:
        self.proposer = proposer
        self.space = proposer.space
        self.evaluator: Evaluator = proposer.evaluator
        self.budget = budget
        self.oof = OutOfFold(self.evaluator)
        self.seed = self.evaluator.problem.seed
        numbers = views.seen(proposer.training, views.view_name(proposer.training, "none"))
        counts = np.bincount(numbers.y, minlength=numbers.n_classes)
        self.costs = Costs(numbers.X, counts, learn=budget.seconds is not None)
        self.n_train, self.n_held = map(len, self.evaluator.folds[0])

    @property
    def batch_size(self) -> int:
        """Trials in flight. With no clock it is fixed, so that workers do not change the result."""
        if self.budget.seconds is None:
            return 4
        workers = self.evaluator.workers.count
        return 1 if workers == 1 else math.ceil(3 * workers / len(self.evaluator.folds))

    def seconds(self, learner: Learner, splits: Sequence[Split]) -> float:
        """To cross-validate a learner at these nodes, on one core."""
        fits = fits_needed(dict.fromkeys(splits, learner))
        return len(self.evaluator.folds) * self.costs.seconds(fits, self.n_train, self.n_held)

    def within(self, learner: Learner, splits: Sequence[Split], seconds: float) -> Learner:
        """The learner, on fewer rows if that is what it takes to finish in time."""
        fits = fits_needed(dict.fromkeys(splits, learner))
        if not (fits := [fit for fit in fits if (*fit, 0) not in self.evaluator.cache]):
            return learner
        each = seconds / len(self.evaluator.folds)
        if learner.name == "logistic" and learner.flat:
            each *= 2  # the baseline that a result must never fall below
        self._probe(learner, splits, each)
        rows = self.costs.affordable_rows(fits, self.n_train, self.n_held, each)
        if rows >= self.n_train:
            return learner
        if rows < max(min(_LEAST_SHARE * self.n_train, 5000), 500):
            raise TooCostly
        return learner.with_settings(max_rows=rows)

    def _probe(self, learner: Learner, splits: Sequence[Split], seconds: float) -> None:
        """No deadline can stop a kernel solver, so time it on a few rows before trusting it."""
        unknown = kind_of(learner.name).growth >= 2 and not self.costs.knows(learner)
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
