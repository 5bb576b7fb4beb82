"""Trials under a budget, as the main study and the node studies have them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import optuna
from optuna.distributions import IntDistribution
from optuna.trial import TrialState

from nd_automl.budget.limits import Limits
from nd_automl.budget.serving import Serving
from nd_automl.budget.sizing import Sizer, TooCostly
from nd_automl.learners import Learner, clock
from nd_automl.learners.catalogue import kind_of
from nd_automl.model import Recipe
from nd_automl.policy.brief import Brief
from nd_automl.policy.history import COST, SHORT_OF
from nd_automl.policy.sampler import Exhausted
from nd_automl.search.candidate import Candidate, suggest
from nd_automl.search.runner import Job, Steps, Wait
from nd_automl.search.trees import Trees
from nd_automl.search.trial import Evaluation
from nd_automl.space import bridge
from nd_automl.space.bridge import Configuration
from nd_automl.studies.mirror import MirroredStudy
from nd_automl.studies.storage import INTERRUPTED
from nd_automl.tree import Tree

SETTINGS = "settings"  # a trial's attribute
OVERRUN = 4  # times its allowance, after which a trial is stopped


class Budgeted(Evaluation):
    brief: Brief

    def __init__(
        self, trees: Trees, sizer: Sizer, serving: Serving, study: MirroredStudy, limits: Limits
    ) -> None:
        super().__init__(trees, serving)
        self.limits = limits
        self.sizer = sizer
        self.budget = sizer.budget
        self.study = study
        self.last_error: Exception | None = None

    def allowance(self) -> float:
        """The seconds that a trial should take at most."""
        return self.budget.allowance

    def seconds(self) -> float:
        """The seconds after which a trial that starts now is stopped."""
        return self.budget.limit(OVERRUN * self.allowance())

    def candidate(self, chosen: Configuration) -> Candidate:
        return Candidate.of(chosen, self.trees.hierarchy, raw=True)

    def ask(self, then: Callable[[], None] = lambda: None) -> Job | None:
        """The next trial, or None if the sampler has no more. `then` follows its result."""
        trial = self.study.ask()
        try:
            candidate = self.candidate(suggest(trial, self.brief))
            trial.set_user_attr(SETTINGS, str(candidate.learner))
            steps = self.steps(trial, candidate)
        except Exhausted:
            self.study.withdraw(trial)
            return None
        except Exception as error:  # told in its turn, like any other
            steps = _raising(error)

        def start() -> float:
            self.study.show(trial)
            return self.seconds()

        return Job(steps, partial(self._tell, trial, then), start, trial)

    def sized(self, candidate: Candidate, share: float = 1.0) -> Learner:
        if self.limits.exportable and kind_of(candidate.learner.name).factory:
            raise optuna.TrialPruned(f"{candidate.learner.name} cannot be exported.")
        splits = candidate.structure if isinstance(candidate.structure, tuple) else None
        seconds = share * self.allowance()
        return self.sizer.within(candidate.learner, splits or self.trees.default.tree, seconds)

    def affords(self, chosen: Configuration, share: float) -> bool:
        """With less than the whole allowance, it must fit uncut."""
        candidate = self.candidate(chosen)
        try:
            return self.sized(candidate, share) == candidate.learner or share == 1
        except (clock.OutOfTime, optuna.TrialPruned):
            return False

    def pruned(self, trial: Any, recipe: Recipe, n_folds: int) -> None:
        learner = recipe.nodes[0]
        assert isinstance(learner, Learner)
        trial.set_user_attr(COST, self.sizer.charge(learner, recipe.tree, n_folds))

    def account(self, trial: Any, asked: Learner, learner: Learner, splits: Tree) -> None:
        """Record what the trial cost and, as parameters, how it was cut down to fit."""
        trial.set_user_attr(COST, self.sizer.charge(learner, splits, len(self.evaluator.folds)))
        trial.set_user_attr(SETTINGS, str(learner))
        for name, value in sorted(set(learner.settings) - set(asked.settings)):
            bridge.ask(trial, f"cut:{name}", IntDistribution(int(value), int(value)))
            trial.set_user_attr(SHORT_OF, self.budget.scale)

    def _tell(self, trial: optuna.Trial, then: Callable[[], None], outcome: Any) -> None:
        """Whatever stopped a trial is recorded on it, and the search goes on."""
        state = None
        if isinstance(outcome, clock.OutOfTime):
            trial.set_user_attr(SHORT_OF, self.budget.scale)
        if isinstance(outcome, optuna.TrialPruned | TooCostly):
            state = TrialState.PRUNED
        elif isinstance(outcome, clock.OutOfTime):
            state = TrialState.FAIL
            trial.set_user_attr(COST, max(self.allowance(), 0))
            trial.set_user_attr(INTERRUPTED, "It could not finish in the time that it had.")
        elif isinstance(outcome, Exception):
            state, self.last_error = TrialState.FAIL, outcome
            trial.set_user_attr("error", f"{type(outcome).__name__}: {outcome}")
        self.study.tell(trial, None if state else outcome, state)
        then()


def _raising(error: Exception) -> Steps:
    yield Wait()
    raise error
