"""An Optuna sampler that moves the best tree, and leaves the other parameters to TPE."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler, TPESampler
from optuna.study import Study, StudyDirection
from optuna.trial import FrozenTrial, TrialState

from nd_automl.space.configuration import ENCODING, encoded, is_structural
from nd_automl.tree import NestedDichotomy, moves

_TRIES = 30  # draws in search of a neighbour that is new


@dataclass
class _Plan:
    tpe: TPESampler
    rng: np.random.Generator
    params: dict[str, Any] = field(default_factory=dict)
    is_move: bool = False


class TreeSampler(BaseSampler):
    """Local search over trees, as Optuna trials.

    The first trials try each heuristic once. After that a trial is one of two kinds. A *move*
    takes the best trial and changes only its tree, by NNI or SPR, so most of its nodes are in the
    cache. Otherwise TPE chooses the learner and its settings, on the best tree.

    All that it knows is in the study, so it continues from a stored one. On an objective with no
    tree it is TPE.

    Parameters
    ----------
    seed : makes the trials reproducible.
    move_share : the share of trials that are moves, where there is also something else to tune.
    """

    def __init__(self, *, seed: int | None = None, move_share: float = 0.6) -> None:
        self.seed = seed
        self.move_share = move_share
        self._entropy = np.random.SeedSequence(seed).entropy
        self._plans: dict[tuple[str, int], _Plan] = {}

    def reseed_rng(self) -> None:
        self._entropy = np.random.SeedSequence().entropy

    def infer_relative_search_space(
        self, study: Study, trial: FrozenTrial
    ) -> dict[str, BaseDistribution]:
        plan = self._plan(study, trial)
        if plan.is_move:
            return {}
        space = plan.tpe.infer_relative_search_space(study, trial)
        return {name: value for name, value in space.items() if not is_structural(name)}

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
        if param_name == "structure" and isinstance(param_distribution, CategoricalDistribution):
            return self._structure(study, plan, param_distribution.choices)
        if param_name in plan.params:
            return plan.params[param_name]
        return plan.tpe.sample_independent(study, trial, param_name, param_distribution)

    def after_trial(self, study: Study, trial: FrozenTrial, state: TrialState, values: Any) -> None:
        self._plans.pop((study.study_name, trial.number), None)

    def _structure(self, study: Study, plan: _Plan, choices: Any) -> Any:
        if plan.is_move:
            return ENCODING
        if untried := _untried(study, choices):
            return untried[0]
        if plan.params and ENCODING in choices and plan.rng.random() < 0.8:
            return ENCODING
        return choices[plan.rng.integers(len(choices))]

    def _plan(self, study: Study, trial: FrozenTrial) -> _Plan:
        key = study.study_name, trial.number
        if key not in self._plans:
            # Seeding by the trial's number keeps a resumed study from replaying its first trials.
            rng = np.random.default_rng(
                np.random.SeedSequence(self._entropy, spawn_key=[trial.number])
            )
            plan = _Plan(TPESampler(seed=int(rng.integers(2**31))), rng)
            if (best := _best_with_tree(study)) is not None:
                self._follow(study, best, plan, trial.system_attrs.get("fixed_params", {}))
            self._plans[key] = plan
        return self._plans[key]

    def _follow(self, study: Study, best: FrozenTrial, plan: _Plan, fixed: dict[str, Any]) -> None:
        tree = NestedDichotomy.parse(best.user_attrs["tree"])
        plan.params = encoded(tree)
        structure = best.distributions.get("structure")
        choices = getattr(structure, "choices", [ENCODING])
        others = {name: value for name, value in best.params.items() if not is_structural(name)}
        tunable = any(not best.distributions[n].single() for n in others.keys() - fixed.keys())
        if ENCODING not in choices or _untried(study, choices):
            return
        # With nothing else to tune, the few trials that are not moves try heuristics again.
        if plan.rng.random() >= (self.move_share if tunable else 0.95):
            plan.params = plan.params if tunable else {}
            return
        seen = {
            trial.user_attrs.get("tree")
            for trial in study.get_trials(deepcopy=False)
            if others.items() <= trial.params.items()
        }
        start = shape = tree.to_splits(tree.labels)
        for attempt in range(2 * _TRIES):
            shape = moves.random_neighbour(start if attempt < _TRIES else shape, plan.rng)
            if str(moved := NestedDichotomy.from_splits(shape, tree.labels)) not in seen:
                plan.params, plan.is_move = others | encoded(moved), True
                return


def _untried(study: Study, choices: Any) -> list[Any]:
    tried = {trial.params.get("structure") for trial in study.get_trials(deepcopy=False)}
    return [choice for choice in choices if choice not in tried and choice != ENCODING]


def _best_with_tree(study: Study) -> FrozenTrial | None:
    trials = [
        trial
        for trial in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
        if "tree" in trial.user_attrs and any(map(is_structural, trial.params))
    ]
    sign = 1 if study.directions[0] == StudyDirection.MAXIMIZE else -1
    return max(trials, key=lambda trial: sign * trial.values[0], default=None)
