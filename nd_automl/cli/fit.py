"""`nd-automl fit`: search on some rows, test on the others, then refit on all."""

import contextlib
import dataclasses
import hashlib
import math
import re
import signal
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from nd_automl.cli import reading, show
from nd_automl.cli.output import say
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners.folds import make_folds
from nd_automl.learners.training import take
from nd_automl.model import Dataset
from nd_automl.persistence import RunFolder
from nd_automl.report import DashboardCallback, findings, page
from nd_automl.search import AutoNDClassifier
from nd_automl.search.budget import Budget
from nd_automl.search.lifecycle import Search
from nd_automl.space import load_space
from nd_automl.tables import Table, read_for_testing

_TEST_CELLS = 5_000_000  # held-out rows times classes: at least 1,000 rows


def run(args: Namespace) -> int:
    seconds = 60.0 if args.time is None and args.trials is None else args.time
    budget = Budget(seconds, args.trials)
    load_space(args.space)  # mistakes in the options come to light before any folder is made
    Scorer(args.scoring, np.arange(2))
    name = re.sub(r"\W+", "-", Path(args.data.rpartition(":")[2]).name.partition(".")[0])
    folder = RunFolder(args.out or f"nd-run-{name}")
    # A run of format 1 left out free text and held out a whole fifth, and resumes that way.
    is_old = folder.first_format() == 1
    table = reading.training_table(args, free_text=not is_old)
    train, test = _split(table, args, math.inf if is_old else _TEST_CELLS)
    # A database may hold many runs' studies, so each gets a name of its own.
    tag = hashlib.sha256(bytes(folder.path.resolve())).hexdigest()[:6]
    with (
        _workers(args.scheduler),
        folder.writing(args.storage, f"{name}-{tag}" if args.storage else "nd-automl"),
    ):
        model = AutoNDClassifier(
            seconds,
            n_trials=args.trials,
            space=args.space,
            node_learners=args.node_learners,
            scoring=args.scoring,
            storage=args.storage or folder.journal,
            study_name=folder.settings()["study"],
            callbacks=[DashboardCallback(folder.artifacts)],
            column_kinds=table.schema.column_kinds,
            n_jobs=args.jobs,
            verbose=1,
            random_state=args.seed,
        )
        dataset = Dataset.check(
            train.X,
            train.y,
            groups=train.groups,
            random_state=args.seed,
            column_kinds=model.column_kinds,
        )
        refits = [len(train.y)] * 2 + [len(table.y)] * (args.test is None)
        search = Search(model, dataset, budget, refits, len(test.y)).run()
        with _finishing():
            say("Refitting and testing.")
            found = _conclude(model, search, table, train, test)
            folder.store(model, dataclasses.asdict(table.schema), found)
    show.present(model, found, folder.path, args.json)
    return 130 if search.interrupted else 0


def _conclude(
    model: Any, search: Search, table: Table, train: Table, test: Table
) -> dict[str, Any]:
    best = search.refit(search.best(), train.X, train.y, groups=train.groups)
    flat = search.refit(search.best_flat(), train.X, train.y, groups=train.groups)
    tested = findings.on_test_rows(best, test.X, test.y, flat)
    if train is not table:
        best = search.refit(search.best(), table.X, table.y, groups=table.groups)
    model.conclude(search, best)
    found = page.gather(model, tested, table.X, table.y)
    return found | {"notes": table.notes, "refitted": train is not table}


def _split(table: Table, args: Namespace, most_cells: float) -> tuple[Table, Table]:
    if args.test is not None:
        test = read_for_testing(args.test, table, reading.options(args))
        if test.X.reset_index(drop=True).equals(table.X.reset_index(drop=True)):
            raise ValueError("--test holds the same rows as DATA. Leave it out to hold some back.")
        if not set(test.y) & set(table.y):
            raise ValueError(f"No label in {args.test} is one of DATA's classes.")
        say("\n".join([*test.notes, f"Testing on the {len(test.y):,} rows of {args.test}."]))
        return table, test
    problem = Dataset.check(np.zeros((len(table.y), 1)), table.y, groups=table.groups).problem
    held = np.zeros(len(problem.y), dtype=bool)
    for _, rows in make_folds(problem.y, problem.groups, 5, args.seed)[:1]:
        if problem.groups is None and len(rows) * problem.n_classes > most_cells:
            size = int(most_cells / problem.n_classes)
            rows = np.random.default_rng(args.seed).choice(rows, size, replace=False)
        held[rows] = True
    # Every class must stay in training, as the tree is chosen there.
    lost = ~np.isin(problem.y, problem.y[~held])
    held &= ~(lost if problem.groups is None else np.isin(problem.groups, problem.groups[lost]))
    if not held.any():
        raise ValueError("There are too few rows to hold some out for testing. Pass --test FILE.")
    say(f"Holding out {held.sum():,} rows for testing.")

    def part(rows: np.ndarray) -> Table:
        return dataclasses.replace(
            table, X=take(table.X, rows), y=table.y[rows], groups=take(table.groups, rows)
        )

    return part(np.flatnonzero(~held)), part(np.flatnonzero(held))


@contextlib.contextmanager
def _workers(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    from nd_automl.plugins import require

    client = require("distributed", "dask").Client(scheduler, timeout=15)
    with client, joblib.parallel_config(backend="dask"):
        yield


@contextlib.contextmanager
def _finishing() -> Iterator[None]:
    """One Ctrl-C does not throw away a model that is nearly saved; a second one does."""

    def first(*_: Any) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        say("Saving the best model. Press Ctrl-C again to stop without it.")

    before = signal.signal(signal.SIGINT, first)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
