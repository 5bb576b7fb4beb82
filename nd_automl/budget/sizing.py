"""Fit a trial into its time: with fewer trees or rounds, then with fewer rows, or not at all."""

import math
from collections.abc import Sequence

from nd_automl.budget.costs import Costs
from nd_automl.budget.time import Budget
from nd_automl.evaluation import Evaluator
from nd_automl.learners import Learner
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.clock import OutOfTime
from nd_automl.learners.kind import LATE
from nd_automl.learners.views.choice import view_name
from nd_automl.model.recipe import Fit, fits_needed
from nd_automl.tree import Split

_LEAST_SHARE, _ENOUGH_ROWS, _FEWEST_ROWS = 0.4, 5000, 500  # a fit on fewer rows is not started
_PROBE_ROWS = 1000
_SHRINK = 0.8


class TooCostly(OutOfTime):
    """A fit was not started, as it would not finish in time."""


class Sizer:
    def __init__(self, evaluator: Evaluator, budget: Budget) -> None:
        self.evaluator, self.budget = evaluator, budget
        self.costs = Costs(evaluator, learn=budget.seconds is not None)
        # What the policy goes by. With a count of trials, that must not depend on the clock.
        self.planned = self.costs if budget.n_trials is None else Costs(evaluator)
        self.seconds = self.costs.of_trial
        self._tried: set[str] = set()

    def within(self, learner: Learner, splits: Sequence[Split], seconds: float) -> Learner:
        costs, kind = self.costs, kind_of(learner.name)
        if kind.warm_up is not None and self.evaluator.workers.count == 1:
            kind.warm_up(view_name(costs.layout, learner))
        fits = fits_needed(dict.fromkeys(splits, learner))
        if costs.learn:
            fits = [fit for fit in fits if (*fit, 0) not in self.evaluator.cache.values]
            # Other trials are in flight too, so one gets about half of the workers.
            width = min(len(fits) * costs.n_folds, (self.evaluator.workers.count + 1) / 2)
            seconds = self._share(learner, seconds) * width
        if not fits or seconds == math.inf:
            return learner
        each = seconds / costs.n_folds
        each -= costs.growing(learner) * (1 - 1 / max(learner.n_trees, 1))  # one is at hand
        if kind.unstoppable and not costs.knows(learner):
            self._probe(learner, splits, each)

        def is_over(sized: Learner) -> bool:
            own: list[Fit] = [(sized, split) for _, split in fits]
            return costs.seconds(own, costs.n_train, costs.n_held) > each

        name, least = kind.thrift or ("", math.inf)
        while (now := dict(learner.settings).get(name, 0)) > least and is_over(learner):
            learner = learner.with_settings(**{name: max(least, int(_SHRINK * now))})
        # In a nested learner, a cap on the rows thins only the few largest nodes.
        least = 0 if learner.n_trees else min(_LEAST_SHARE * costs.n_train, _ENOUGH_ROWS)
        rows, sized = costs.n_train, learner
        while is_over(sized):
            if (rows := int(_SHRINK * rows)) < max(least, _FEWEST_ROWS):
                if costs.learn:
                    raise TooCostly
                break
            sized = learner.with_settings(max_rows=rows)
        return sized

    def charge(self, learner: Learner, splits: Sequence[Split], n_folds: int) -> float:
        """Learn from what these fits took, and return their seconds on so many folds."""
        timed = self.evaluator.cache.seconds
        fits = [fit for fit in fits_needed(dict.fromkeys(splits, learner)) if fit in timed]
        self.costs.observe(fits, seconds := sum(timed[fit][1] for fit in fits))
        self._tried.add(learner.name)
        if not self.planned.learn:
            seconds = self.planned.of_trial(learner, splits) / self.costs.n_folds
        return round(seconds * n_folds, 4)

    def _share(self, learner: Learner, seconds: float) -> float:
        """The baseline and the first trial of a learner that is made for the table get more."""
        kind, layout = kind_of(learner.name), self.costs.layout
        if kind.turn >= LATE and layout.is_mixed:
            seconds /= 3
        elif kind.turn < LATE and not layout.is_plain and learner.name not in self._tried:
            seconds = max(seconds, min(2 * seconds, 0.6 * self.budget.left()))
        return seconds * (2 if kind.baseline and learner.flat else 1)

    def _probe(self, learner: Learner, splits: Sequence[Split], each: float) -> None:
        """No deadline can stop this learner, so time it on a few rows before trusting it."""
        small, few = learner.with_settings(max_rows=_PROBE_ROWS), splits[:2]
        if (
            self.costs.n_train > 3 * _PROBE_ROWS
            and self.seconds(learner, splits) > each / 4
            and self.seconds(small, few) < each * self.costs.n_folds
        ):
            self.evaluator.cache.fetch((*fit, 0) for fit in fits_needed(dict.fromkeys(few, small)))
            self.charge(small, few, 1)
