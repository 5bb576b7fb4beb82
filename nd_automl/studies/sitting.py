"""One sitting of a search: its study, opened or resumed, and the rows that it validates on."""

import math
import numbers
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState

from nd_automl.audit.examine import Audit, examine
from nd_automl.budget.time import Budget
from nd_automl.budget.validation import default_folds, search_rows, spared_rows
from nd_automl.evaluation.folds import resolve_folds
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners.folds import Fold
from nd_automl.learners.training import Problem
from nd_automl.model import Dataset
from nd_automl.space import load_space
from nd_automl.studies import identity
from nd_automl.studies.mirror import MirroredStudy
from nd_automl.studies.storage import counts, open_storage, quiet_optuna

_SETUP, _FINISHED = "nd_automl setup", "nd_automl finished"  # study attributes
FIRST_NAME = "nd_automl first name"
_FAR_LONGER = 2.5  # times the budget that chose the folds: so long a search chooses them anew


def has_sittings(study: optuna.Study) -> bool:
    """Whether `AutoNDClassifier` runs it, and not the user's own loop."""
    return _SETUP in study.user_attrs


def first_comparable(study: optuna.Study) -> int:
    """The first trial that was scored on the study's present rows."""
    return study.user_attrs.get(_SETUP, {}).get("since", 0)


def first_name(study: optuna.Study) -> str:
    """Studies that are named after it keep their names when it is renamed."""
    return study.user_attrs.get(FIRST_NAME, study.study_name)


def node_prefix(study: optuna.Study) -> str:
    """Of the names of its nodes' studies."""
    return f"{first_name(study)} / "


def comparable(study: optuna.Study) -> list[FrozenTrial]:
    """Those of ours that were completed on the study's present rows."""
    since = first_comparable(study)
    done = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    return [trial for trial in done if trial.number >= since and "source" in trial.user_attrs]


class Validation(NamedTuple):
    problem: Problem  # the rows to search on
    folds: list[Fold]  # of those
    rows: np.ndarray  # their numbers in the dataset
    spared: np.ndarray  # others, which the refit is to leave out too


class Sitting:
    def __init__(self, options: Any, dataset: Dataset, budget: Budget) -> None:
        """Open the study, and check that it is this problem's. `options` is an AutoNDClassifier."""
        self.budget, self.cv = budget, options.cv
        space = load_space(options.space)
        Scorer(options.scoring, dataset.classes)  # so that a wrong one leaves no study
        self.storage = open_storage(options.storage)
        with quiet_optuna():
            _drop_false_start(self.storage, options.study_name)
            self.study = MirroredStudy(options.study_name, self.storage, options.callbacks or ())
        stored = self.study.stored
        begun = identity.earlier_space(stored, options.space, identity.of_space(space))
        self.space = space if begun is None else begun

        # A resumed study keeps the seed that it began with.
        fresh = {"seed": dataset.problem.seed, "seconds": budget.scale, "spares": True}
        self._setup = stored.user_attrs.get(_SETUP, fresh)
        self.seed = self._setup["seed"]
        dataset = replace(dataset, problem=replace(dataset.problem, seed=self.seed))
        # A study of format 1 spared no rows and had no checks, and its scores rest on that.
        self._is_old = "spares" not in self._setup
        self.audit = (
            Audit(dataset.as_given())
            if self._is_old
            else examine(dataset.ranked(), options.time_column, self.cv)
        )
        self.dataset = self.audit.dataset
        self.scorer = Scorer(options.scoring, self.dataset.classes)
        if self.storage is not None:
            folds = None if self.cv is None else self._sized_for(self._setup["seconds"]).folds
            own = identity.describe(self.audit, [self.scorer], self.space, folds)
            is_seeded = isinstance(options.random_state, numbers.Integral)
            seed = options.random_state if is_seeded else self.seed
            identity.claim(
                stored, {"seed": str(seed), "node learners": options.node_learners} | own
            )
        self.earlier = [trial for trial in stored.get_trials(deepcopy=False) if counts(trial)]
        budget.spent_before = max((t.user_attrs.get("seconds", 0) for t in self.earlier), default=0)

    @property
    def since(self) -> int:
        """The first trial that was scored on the present rows."""
        return self._setup.get("since", 0)

    @property
    def is_finished(self) -> bool:
        """Whether the stored study has had this budget already."""
        seconds, n_trials = self.budget.seconds or math.inf, self.budget.n_trials or math.inf
        before = self.study.stored.user_attrs.get(_FINISHED, (0, 0))
        had_seconds, had_trials = (math.inf if limit is None else limit for limit in before)
        return (seconds <= had_seconds and n_trials <= had_trials) or len(self.earlier) >= n_trials

    def finish(self) -> None:
        if not self.study.stored.stopped:  # a callback's stop leaves budget over
            self.study.set_attr(_FINISHED, [self.budget.seconds, self.budget.n_trials])

    def validation(self) -> Validation:
        """It stays as it was, unless a short search's few rows would hold back a far longer one."""
        budget, stored = self.budget, self.study.stored
        found = self._sized_for(seconds := self._setup.get("now", self._setup["seconds"]))
        trials = (budget.n_trials or math.inf) / max(len(self.earlier), 1)
        if min(budget.scale / seconds, trials) >= _FAR_LONGER and not self.is_finished:
            more = self._sized_for(budget.scale)
            if _sizes(more.folds) != _sizes(found.folds):
                found, since = more, len(stored.get_trials(deepcopy=False))
                self._setup = self._setup | {"now": budget.scale, "since": since}
        if stored.user_attrs.get(_SETUP) != self._setup:
            self.study.set_attr(_SETUP, self._setup)
        return found

    def _sized_for(self, seconds: float) -> Validation:
        problem, cv = self.dataset.problem, self.cv
        rows, spared = np.arange(len(problem.y)), np.zeros(0, int)
        if cv is None or isinstance(cv, numbers.Integral):
            if not (self._is_old or self.audit.forward):
                spared = spared_rows(problem, seconds)
            rows = search_rows(problem, seconds, spared)
        sample = self.audit.take(rows)
        problem = sample.dataset.problem
        if cv is not None:
            return Validation(problem, sample.folds(cv), rows, spared)
        folds = default_folds(problem, seconds, sample.forward)
        return Validation(problem, resolve_folds(folds, sample.dataset), rows, spared)


def _sizes(folds: list[Fold]) -> list[tuple[int, int]]:
    return [(len(train), len(held)) for train, held in folds]


def _drop_false_start(storage: Any, name: str) -> None:
    """A study of ours in which no trial was scored holds nothing, and must not block a new try."""
    if storage is not None and name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
        kept = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE, TrialState.WAITING])
        if has_sittings(study) and not kept:
            optuna.delete_study(study_name=name, storage=storage)
