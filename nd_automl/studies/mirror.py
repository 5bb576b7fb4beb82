"""A study that samples in memory, and is written to its storage in a few steps for each trial.

Writing each parameter as it is chosen would take a database longer than many trials take. Ctrl-C
is held during each change, or the two would disagree.
"""

import copy
import time
from collections.abc import Callable, Sequence
from typing import Any

import optuna
from optuna.pruners import BasePruner
from optuna.samplers import BaseSampler
from optuna.storages import BaseStorage, InMemoryStorage
from optuna.trial import FrozenTrial, TrialState, create_trial

from nd_automl.signals import held
from nd_automl.studies.attributes import packed, unpacked
from nd_automl.studies.samplers import copied
from nd_automl.studies.storage import INTERRUPTED, counts, excess, name_metrics, quiet_optuna

Callback = Callable[[optuna.Study, FrozenTrial], None]

# A trial that is shown as it runs takes a dozen writes, where a finished one takes one.
_STORING_SHARE, _STORING_SECONDS = 0.03, 0.5


class _Stoppable(optuna.Study):
    """Optuna's own `stop` works only inside its own loop."""

    stopped = False

    def stop(self) -> None:
        self.stopped = True


def _open(storage: BaseStorage, name: str) -> _Stoppable:
    try:
        return _Stoppable(name, storage)
    except KeyError:
        optuna.create_study(storage=storage, study_name=name, direction="maximize")
        return _Stoppable(name, storage)


class MirroredStudy:
    @held()
    def __init__(
        self, name: str, storage: BaseStorage | None, callbacks: Sequence[Callback] = ()
    ) -> None:
        self.name, self.callbacks = name, callbacks
        self._storage, self._memory = storage or InMemoryStorage(), InMemoryStorage()
        self.stored, self._study = _open(self._storage, name), _open(self._memory, name)
        if self.stored.directions != self._study.directions:
            raise ValueError(f"Higher scores are better, so {name!r} needs direction='maximize'.")
        self._id = self._storage.get_study_id_from_name(name)
        self._ids: dict[int, int] = {}  # in the storage, by number in memory
        self._shown: dict[int, FrozenTrial] = {}  # unfinished trials, as the storage has them
        self._started: set[int] = set()  # but not yet in the storage
        self._since = 0
        self._notes = dict(self._storage.get_study_system_attrs(self._id))  # the sampler's
        self._opened, self.storing = time.monotonic(), 0.0
        self.finished: list[FrozenTrial] = []  # those that count toward `n_trials`
        self.running: dict[int, optuna.Trial] = {}
        # From a trial's user attributes. Those that it was stored with may be for other limits.
        self.constraints: Callable[[dict[str, Any]], dict[str, float]] = lambda _: {}

    @held()
    def name_metric(self, name: str) -> None:
        if self.stored.metric_names != [name]:
            name_metrics(self.stored, [name])

    @held()
    def set_attr(self, key: str, value: Any) -> None:
        self.stored.set_user_attr(key, value)

    @held()
    def load(self, sampler: BaseSampler, pruner: BasePruner, since: int = 0, salt: int = 0) -> None:
        """Take up the stored trials. Those before `since` were scored on other rows."""
        self._since, stored = since, self.trials()
        # With its own seed, a sampler would give the first trials again.
        salt += sum(trial.state != TrialState.WAITING for trial in stored)
        self._study.sampler = self.stored.sampler = copied(sampler, salt)
        self._study.pruner = self.stored.pruner = copy.deepcopy(pruner)
        for key, value in self._notes.items():
            self._memory.set_study_system_attr(0, key, value)
        for trial in stored:
            self._ids[len(self._ids)] = trial._trial_id
            if not trial.state.is_finished():
                self._queue(trial)
                continue
            if trial.number < since:
                trial = create_trial(state=TrialState.FAIL, user_attrs=trial.user_attrs)
            self._study.add_trial(trial := self._judged(trial))
            self.finished += [trial] * counts(trial)

    def trials(self) -> list[FrozenTrial]:
        """Those of the storage."""
        return [*map(unpacked, self.stored.get_trials(deepcopy=False))]

    @property
    def stopped(self) -> bool:
        """By its sampler, which has no more to propose, or by a callback."""
        return self._study.stopped or self.stored.stopped

    def is_repeat(self, trial: optuna.Trial) -> bool:
        params = trial.params.items()
        return any(params <= done.params.items() for done in self.finished)

    @held()
    def ask(self) -> optuna.Trial:
        trial = self._study.ask()
        self.running[trial.number] = trial
        return trial

    @held()
    def show(self, trial: optuna.Trial) -> None:
        """Store a trial as running, unless the storage has taken too much of the time."""
        self._started.add(trial.number)
        if self.storing < _STORING_SECONDS + _STORING_SHARE * (time.monotonic() - self._opened):
            self._write(trial.number)

    @held()
    def tell(self, trial: optuna.Trial, value: Any, state: TrialState | None = None) -> None:
        done = self._study.tell(trial, value, state)
        del self.running[trial.number]
        self._announce(done)

    @held()
    def add(self, trial: FrozenTrial) -> None:
        """A finished trial that no sampler proposed."""
        self._announce(self._memory.get_trial(self._memory.create_new_trial(0, trial)))

    @held()
    def withdraw(self, trial: optuna.Trial) -> None:
        """End a trial that will get no result. The storage hears of it only if it had begun."""
        self.running.pop(trial.number, None)
        if not self._memory.get_trial(trial.number).state.is_finished():
            trial.set_user_attr(INTERRUPTED, "The search ended first.")
            self._memory.set_trial_state_values(trial.number, TrialState.FAIL)
        self._started.discard(trial.number)
        if trial.number in self._shown:
            self._write(trial.number)

    @held()
    def close(self) -> None:
        """Leave no trial running, not even one of an earlier sitting that was killed."""
        killed = [n for n, trial in self._shown.items() if trial.state == TrialState.RUNNING]
        for number in dict.fromkeys([*self.running, *killed]):
            self.withdraw(self.running.get(number) or optuna.Trial(self._study, number))

    def completed(self) -> list[FrozenTrial]:
        """Best first, and those that break a constraint last."""
        done = [trial for trial in self.finished if trial.state == TrialState.COMPLETE]
        return sorted(done, key=lambda trial: (excess(trial), -trial.values[0]))

    def stored_number(self, trial: FrozenTrial) -> int:
        return self._storage.get_trial(self._ids[trial.number]).number

    def judge_again(self) -> None:
        self.finished = [*map(self._judged, self.finished)]

    def copy(self) -> optuna.Study:
        """The finished trials, in a study that holds no storage's address and no sampler."""
        with quiet_optuna():
            study = optuna.create_study(study_name=self.name, direction="maximize")
        for key, value in self.stored.user_attrs.items():
            study.set_user_attr(key, value)
        for trial in map(self._judged, self.trials()):
            if trial.number < self._since and trial.state == TrialState.COMPLETE:
                trial.state = TrialState.PRUNED  # so that it cannot be taken for the best
            if trial.state.is_finished():
                study.add_trial(trial)
        return study

    def _judged(self, trial: FrozenTrial) -> FrozenTrial:
        """A copy, with the present constraints."""
        trial, attrs = copy.copy(trial), trial.system_attrs.items()
        if trial.state == TrialState.COMPLETE:  # Optuna has no call that takes a constraint back
            trial.system_attrs = {k: v for k, v in attrs if not k.startswith("constraints:")}
            for key, value in self.constraints(trial.user_attrs).items():
                trial.set_constraint(key, value)
        return trial

    def _queue(self, stored: FrozenTrial) -> None:
        """An enqueued trial, or one that a kill left running, comes next and keeps its place."""
        attrs = stored.system_attrs
        attrs = attrs | {"fixed_params": attrs.get("fixed_params", {}) | stored.params}
        waiting = create_trial(
            state=TrialState.WAITING, system_attrs=attrs, user_attrs=stored.user_attrs
        )
        number = self._memory.create_new_trial(0, waiting)
        self._ids[number], self._shown[number] = stored._trial_id, packed(stored)

    def _announce(self, done: FrozenTrial) -> None:
        self.finished += [done] * counts(done)
        self._write(done.number)
        if self.callbacks:
            done = unpacked(self._storage.get_trial(self._ids[done.number]))
            for callback in self.callbacks:
                callback(self.stored, done)
            for trial in self.stored.get_trials(deepcopy=False, states=[TrialState.WAITING]):
                if trial._trial_id not in self._ids.values():
                    self._queue(trial)

    def _write(self, number: int) -> None:
        """Bring the storage up to date on a trial. Earlier ones go first, to keep the numbers."""
        start = time.monotonic()
        for own in sorted({number, *(n for n in self._started if n < number)}):
            trial = packed(self._memory.get_trial(own))
            if own in self._shown:
                self._update(self._ids[own], self._shown.pop(own), trial)
            else:
                self._ids[own] = self._storage.create_new_trial(self._id, trial)
            if not trial.state.is_finished():
                self._shown[own] = copy.deepcopy(trial)
            self._started.discard(own)
        for key, value in _changed(self._notes, self._memory.get_study_system_attrs(0)):
            self._storage.set_study_system_attr(self._id, key, value)
            self._notes[key] = value
        self.storing += time.monotonic() - start

    def _update(self, trial_id: int, old: FrozenTrial, new: FrozenTrial) -> None:
        storage = self._storage
        for name in new.params.keys() - old.params.keys():
            distribution = new.distributions[name]
            value = distribution.to_internal_repr(new.params[name])
            storage.set_trial_param(trial_id, name, value, distribution)
        for key, value in _changed(old.user_attrs, new.user_attrs):
            storage.set_trial_user_attr(trial_id, key, value)
        for key, value in _changed(old.system_attrs, new.system_attrs):
            storage.set_trial_system_attr(trial_id, key, value)
        for step, value in _changed(old.intermediate_values, new.intermediate_values):
            storage.set_trial_intermediate_value(trial_id, step, value)
        if new.state != old.state:  # last, so that a kill leaves no half-written result
            storage.set_trial_state_values(trial_id, new.state, new.values)


def _changed(old: dict[Any, Any], new: dict[Any, Any]) -> list[tuple[Any, Any]]:
    return [(key, value) for key, value in new.items() if key not in old or old[key] != value]
