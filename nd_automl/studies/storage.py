"""Opening a storage safely."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from filelock import FileLock
from optuna.storages import BaseStorage, JournalStorage
from optuna.storages.journal import JournalFileBackend
from optuna.trial import FrozenTrial

from nd_automl.studies.passwords import hide_password

INTERRUPTED = "interrupted"  # the attribute of a trial that had no time to finish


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


def excess(trial: FrozenTrial) -> float:
    """By how much a trial breaks its constraints."""
    return sum(max(value, 0) for value in trial.constraints.values())
