"""Opening a storage safely."""

import json
import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial

from nd_automl.studies.passwords import hide_password

INTERRUPTED = "interrupted"  # the attribute of a trial that had no time to finish
_AFTER_DAMAGE = "A saved model does not need it, and still predicts."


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
            _check(path)
    try:
        return JournalStorage(JournalFileBackend(str(path), lock_obj=lock))
    except (KeyError, TypeError, ValueError, IndexError, AssertionError) as error:
        raise ValueError(f"{path} is damaged: {error!r}. {_AFTER_DAMAGE}") from None


def _check(journal: Path) -> None:
    """A kill may have torn the last line, which is dropped. Other damage is the user's to judge."""
    content = journal.read_bytes()
    if (
        content
        and not content.startswith(b'{"op_code"'[: len(content)])
        and b'{"op_' not in content
    ):
        raise ValueError(f"{journal} is not an Optuna journal. For SQLite, pass a sqlite:/// URL.")
    *lines, torn = content.split(b"\n")
    for number, line in enumerate(lines, start=1):
        try:
            json.loads(line)["op_code"]
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"{journal} is damaged at line {number}. {_AFTER_DAMAGE} To go on from the trials "
                "before it, delete that line and all after it."
            ) from None
    if torn:
        os.truncate(journal, len(content) - len(torn))


@contextmanager
def quiet_optuna() -> Iterator[None]:
    level = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(max(level, logging.ERROR))
    try:
        yield
    finally:
        optuna.logging.set_verbosity(level)


def name_metrics(study: optuna.Study, names: list[str]) -> None:
    with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
        study.set_metric_names(names)


def counts(trial: FrozenTrial) -> bool:
    """Whether a trial counts toward `n_trials`."""
    return trial.state.is_finished() and INTERRUPTED not in trial.user_attrs


def excess(trial: FrozenTrial) -> float:
    """By how much a trial breaks its constraints."""
    return sum(max(value, 0) for value in trial.constraints.values())
