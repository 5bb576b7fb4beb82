"""The policy as an Optuna sampler."""

import threading
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import optuna
from optuna.distributions import BaseDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from nd_automl.policy import brief as briefs
from nd_automl.policy.brief import Brief
from nd_automl.policy.history import Entry, History
from nd_automl.policy.portfolio import Portfolio
from nd_automl.policy.proposals import Proposals
from nd_automl.space import bridge
from nd_automl.space.bridge import Configuration


class Exhausted(optuna.TrialPruned):
    """Nothing is left that is new, allowed and affordable."""


@dataclass
class _Plan:
    rng: np.random.Generator
    tpe: TPESampler
    params: Configuration | None = None


@dataclass
class _Memo:
    """What need not be worked out again for each trial."""

    portfolio: Portfolio
    entries: dict[Any, Entry] = field(default_factory=dict)


_memos: WeakKeyDictionary[Brief, _Memo] = WeakKeyDictionary()
_lock = threading.Lock()  # two threads must not make the same proposal


class TreeSampler(BaseSampler):
    """Proposes learners, settings and trees, cheap and promising ones first, and none twice.

    It opens with each learner's starts and each heuristic. Then a trial is a small step from a
    leading learner's settings, a guess by TPE, or a *move*, which changes only the best trial's
    tree, by NNI or SPR, so that most of its nodes are in the cache.

    It reads its state from the study, so it continues a stored one. When nothing new is left, the
    study stops. On an objective of your own it is TPE.

    Parameters
    ----------
    seed : makes the trials reproducible.
    move_share : the share of trials that change the tree, while a binary learner leads.
    """

    def __init__(self, *, seed: int | None = None, move_share: float = 0.6) -> None:
        self.seed = seed
        self.move_share = move_share
        self._entropy = np.random.SeedSequence(seed).entropy
        self._plans: dict[tuple[str, int], _Plan] = {}

    def reseed_rng(self) -> None:
        """Each trial has a seed of its own already."""

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        if briefs.current():
            return {}
        return self._plan(study, trial).tpe.infer_relative_search_space(study, trial)

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        return self._plan(study, trial).tpe.sample_relative(study, trial, search_space)

    def sample_independent(
        self,
        study: Study,
        trial: FrozenTrial,
        param_name: str,
        param_distribution: BaseDistribution,
    ) -> Any:
        plan = self._plan(study, trial)
        if plan.params is None and (told := briefs.current()):
            with _lock:
                plan.params = self._propose(study, trial, plan, *told)
        if param_name in (plan.params or {}):
            return bridge.as_param(plan.params and plan.params[param_name])
        return plan.tpe.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Any) -> None:
        self._plans.pop((study.study_name, trial.number), None)

    def _plan(self, study: Study, trial: FrozenTrial) -> _Plan:
        key = study.study_name, trial.number
        if key not in self._plans:
            # Seeding by the trial's number keeps a resumed study from replaying its first trials.
            seed = np.random.SeedSequence(self._entropy, spawn_key=[trial.number])
            rng = np.random.default_rng(seed)
            self._plans[key] = _Plan(rng, TPESampler(seed=int(rng.integers(2**31))))
        return self._plans[key]

    def _propose(
        self, study: Study, trial: FrozenTrial, plan: _Plan, brief: Brief, fixed: Configuration
    ) -> Configuration:
        if brief not in _memos:
            _memos[brief] = _Memo(Portfolio(brief))
        memo = _memos[brief]

        def entry(other: FrozenTrial) -> Entry:
            if not other.state.is_finished():
                running = self._plans.get((study.study_name, other.number))
                return Entry.of(brief, (running and running.params) or other.params, other)
            if (key := (study.study_name, other.number, other.datetime_start)) not in memo.entries:
                memo.entries[key] = Entry.of(brief, other.params, other)
            return memo.entries[key]

        def guess(parameter: Any) -> Any:
            distribution = bridge.distribution_of(parameter)
            value = plan.tpe.sample_independent(study, trial, parameter.name, distribution)
            return bridge.from_param(parameter, value)

        # Past Hyperband's view of the study, which shows one bracket's trials.
        others = [t for t in Study._get_trials(study, deepcopy=False) if t.number != trial.number]
        signs = [1 if way == StudyDirection.MAXIMIZE else -1 for way in study.directions]
        history = History(brief, map(entry, others), signs)
        front = [entry(best) for best in study.best_trials] if signs[1:] else []
        proposals = Proposals(
            brief, memo.portfolio, history, plan.rng, guess, self.move_share, front
        )
        chosen = proposals.first(fixed)
        if chosen is None and not fixed.keys() - {"scope"}:
            raise Exhausted("Every configuration has been tried.")
        return chosen or {}
