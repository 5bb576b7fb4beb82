"""Studies that sample in memory, and store each trial whole when it has finished.

One write for each trial keeps storage cheap on any backend, and a killed search leaves no
half-written trial behind.
"""

import copy
import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial, TrialState

Callback = Callable[[optuna.Study, FrozenTrial], None]

INTERRUPTED = "interrupted"


def hide_password(url: Any) -> Any:
    if not isinstance(url, str):
        return url
    url = re.sub(r"(?s)(://[^:/]*:).*@", r"\1***@", url)
    return re.sub(r"(?i)(password=|passwd=|pwd=)[^&;]*", r"\1***", url)


class SecretURL(str):
    def __repr__(self) -> str:
        return repr(hide_password(str(self)))


def open_storage(storage: Any) -> BaseStorage | None:
    """From an Optuna storage, a database URL, or the path of a journal file."""
    if storage is None or isinstance(storage, BaseStorage):
        return storage
    if isinstance(storage, str) and "://" in storage:
        try:
            return optuna.storages.RDBStorage(str(storage), engine_kwargs={"pool_pre_ping": True})
        except Exception as error:
            # The cause is left off, as its text and frames may hold the password.
            reason = str(error).splitlines()[0].replace(storage, hide_password(storage))
            message = f"Cannot open the storage {hide_password(storage)}: {reason}"
        raise ValueError(message)
    path = Path(storage)
    # The system frees this lock when its holder dies. Optuna's own would stall a resumed run.
    lock: Any = FileLock(f"{path}.guard")
    with lock:
        if path.exists():
            _drop_torn_line(path)
    return JournalStorage(JournalFileBackend(str(path), lock_obj=lock))


def _drop_torn_line(journal: Path) -> None:
    content = journal.read_bytes()
    if content and not content.startswith(b'{"op_code"'[: len(content)]):
        raise ValueError(f"{journal} is not an Optuna journal. For SQLite, pass a sqlite:/// URL.")
    if not content.endswith(b"\n"):
        os.truncate(journal, content.rfind(b"\n") + 1)


@contextmanager
def quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(level, logging.ERROR))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


def counts(trial: FrozenTrial) -> bool:
    """Whether a trial counts toward `n_trials`."""
    return trial.state.is_finished() and INTERRUPTED not in trial.user_attrs


class MirroredStudy:
    def __init__(
        self,
        name: str,
        storage: BaseStorage | None,
        callbacks: Sequence[Callback] = (),
    ) -> None:
        self.study = optuna.create_study(study_name=name, direction="maximize")
        self.stored = self.study
        self.callbacks = callbacks
        if storage is not None:
            self.stored = optuna.create_study(
                storage=storage, study_name=name, direction="maximize", load_if_exists=True
            )
            self.study.add_trials(t for t in self.stored.trials if t.state.is_finished())
            for key, value in self.stored.user_attrs.items():
                self.study.set_user_attr(key, value)
        self.finished = [t for t in self.study.get_trials(deepcopy=False) if counts(t)]

    def set_user_attr(self, key: str, value: Any) -> None:
        self.study.set_user_attr(key, value)
        self.stored.set_user_attr(key, value)

    def ask(self, params: dict[str, Any] | None = None) -> optuna.Trial:
        """A new trial. The sampler chooses whatever `params` leaves open."""
        if params:
            self.study.enqueue_trial(params)
        return self.study.ask()

    def tell(
        self, trial: optuna.Trial, value: float | None, state: TrialState | None = None
    ) -> None:
        done = self.study.tell(trial, value, state)
        if counts(done):
            self.finished.append(done)
        if self.stored is not self.study:
            done = copy.copy(done)
            done.system_attrs = {}
            self.stored.add_trial(done)
            if self.callbacks:
                done = self.stored.get_trials(deepcopy=False)[-1]
        for callback in self.callbacks:
            callback(self.stored, done)

    def has_finished(self, trial: optuna.Trial) -> bool:
        return self.study.get_trials(deepcopy=False)[trial.number].state.is_finished()

    def fail(self, trial: optuna.Trial, attribute: str, reason: str) -> None:
        trial.set_user_attr(attribute, reason)
        self.tell(trial, None, TrialState.FAIL)

    def copy(self) -> optuna.Study:
        """The finished trials, in a study that holds no storage's address and no sampler."""
        with quiet_optuna():
            study = optuna.create_study(study_name=self.study.study_name, direction="maximize")
        study.add_trials(t for t in self.study.get_trials(deepcopy=False) if t.state.is_finished())
        return study

    def completed(self) -> list[FrozenTrial]:
        """Best first."""
        done = [trial for trial in self.finished if trial.state == TrialState.COMPLETE]
        return sorted(done, key=lambda trial: -trial.values[0])
