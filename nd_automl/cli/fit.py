"""`nd-automl fit`: search on some rows, test on the others, then refit on all."""

import contextlib
import dataclasses
import hashlib
import math
import operator
import re
import signal
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from nd_automl.budget.limits import Limits
from nd_automl.budget.time import Budget
from nd_automl.cli import reading, show
from nd_automl.cli.output import say
from nd_automl.evaluation.scoring import Scorer
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import clock
from nd_automl.learners.folds import make_folds
from nd_automl.learners.training import take
from nd_automl.model import Dataset, inference
from nd_automl.persistence import RunFolder, load, read_recipe
from nd_automl.report import DashboardCallback, findings, page
from nd_automl.search.auto import AutoNDClassifier
from nd_automl.space import load_space
from nd_automl.studies import identity
from nd_automl.studies.sitting import Sitting
from nd_automl.tables import Table, read_for_testing

_TEST_CELLS = 5_000_000  # held-out rows times classes: at least 1,000 rows


@clock.counting()  # reading the file is part of the budget
def run(args: Namespace) -> int:
    seconds = 60.0 if args.time is None and args.trials is None else args.time
    Budget(seconds, args.trials)  # mistakes in the options come to light before any folder is made
    Limits(args.max_predict_ms)
    load_space(args.space)
    Scorer(args.scoring, np.arange(2))
    name = re.sub(r"\W+", "-", Path(args.data.rpartition(":")[2]).name.partition(".")[0])
    folder = RunFolder(args.out or f"nd-run-{name}")
    # A run of format 1 left out free text and held out a whole fifth, and resumes that way.
    is_old = folder.first_format() == 1
    table = reading.training_table(args, free_text=not is_old)
    hierarchy = _hierarchy(table, args)
    held, test = _split(table, args, math.inf if is_old else _TEST_CELLS)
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
            **hierarchy.options,
            max_predict_ms=args.max_predict_ms,
            exportable=args.exportable,
            column_kinds=table.schema.column_kinds,
            n_jobs=args.jobs,
            verbose=1,
            random_state=args.seed,
        )
        tested = identity.of_rows(test.X, test.y)
        if found := _finished(folder, model, _part(table, ~held), test, tested):
            say("This run has had its budget already. Give a larger one to search on.")
            show.present(load(folder.path), found, folder.path, args.json)
            return 0
        with _finishing(model):
            model.fit(table.X, table.y, groups=table.groups, test=held if held.any() else test.X)
            found = _findings(model, table, test) | {"tested": tested}
            found["partial"] = found["rows"] < len(table.y)
            found["refitted"] = bool(held.any()) and not found["partial"]
            folder.store(model, dataclasses.asdict(table.schema), found)
    show.present(model, found, folder.path, args.json)
    return 130 if model.interrupted_ else 0


def _hierarchy(table: Table, args: Namespace) -> Hierarchy:
    """Check the taxonomy and the order, and say what was understood."""
    with warnings.catch_warnings(action="ignore"):  # the fit gives them
        hierarchy = Hierarchy.check(sorted(set(table.y)), args.taxonomy, args.order)
    if hierarchy.taxonomy:
        groups, labels = hierarchy.constraint.groups, hierarchy.labels
        placed = reduce(operator.or_, groups, 0).bit_count()
        counts = f"{placed:,} of the {len(labels):,} classes in groups"
        table.notes.append(f"The taxonomy puts {counts}.")
        say(table.notes[-1])
    return hierarchy


def _finished(
    folder: RunFolder, model: AutoNDClassifier, train: Table, test: Table, tested: str
) -> dict[str, Any] | None:
    """The stored findings, if the stored model is what this command asks for."""
    if not folder.model.exists():
        return None
    found = read_recipe(folder.model).get("findings", {})
    dataset = Dataset.check(
        train.X,
        train.y,
        groups=train.groups,
        random_state=model.random_state,
        column_kinds=model.column_kinds,
        taxonomy=model.taxonomy,
        order=model.order,
    )
    sitting = Sitting(model, dataset, Budget(model.time_budget, model.n_trials))
    is_current = sitting.is_finished and found.get("trials") == len(sitting.earlier)
    is_current &= found.get("max_predict_ms") == model.max_predict_ms
    is_current &= found.get("exportable", False) >= model.exportable
    # Format 1 kept no digest of its test rows.
    same_test = is_current and found["test"]["rows"] == len(test.y)
    return found if same_test and found.get("tested", tested) == tested else None


def _findings(model: AutoNDClassifier, table: Table, test: Table) -> dict[str, Any]:
    tested = findings.of_proba(model, model.test_proba_.T, test.y)
    flat = model.flat_estimator_
    tilt, name = inference.tilt(model.leaf_weights_, flat.prior_power), flat.estimator.family
    tested["flat"] = findings.of_flat(model.flat_test_proba_, model.classes_, test.y, name, tilt)
    return page.gather(model, tested, table.X, table.y) | {"notes": table.notes}


def _split(table: Table, args: Namespace, most_cells: float) -> tuple[np.ndarray, Table]:
    """The mask of the table's rows that are held out, and the test rows."""
    if args.test is not None:
        test = read_for_testing(args.test, table, reading.options(args))
        if test.X.reset_index(drop=True).equals(table.X.reset_index(drop=True)):
            raise ValueError("--test holds the same rows as DATA. Leave it out to hold some back.")
        if not set(test.y) & set(table.y):
            raise ValueError(f"No label in {args.test} is one of DATA's classes.")
        say("\n".join([*test.notes, f"Testing on the {len(test.y):,} rows of {args.test}."]))
        return np.zeros(len(table.y), dtype=bool), test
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
    return held, _part(table, held)


def _part(table: Table, mask: np.ndarray) -> Table:
    rows = np.flatnonzero(mask)
    return dataclasses.replace(
        table, X=take(table.X, rows), y=table.y[rows], groups=take(table.groups, rows)
    )


@contextlib.contextmanager
def _workers(scheduler: str | None) -> Iterator[None]:
    if scheduler is None:
        yield
        return
    from nd_automl.extras import require

    client = require("distributed", "dask").Client(scheduler, timeout=15)
    with client, joblib.parallel_config(backend="dask"):
        yield


@contextlib.contextmanager
def _finishing(model: AutoNDClassifier) -> Iterator[None]:
    """One Ctrl-C does not throw away a model that is nearly saved; a second one does."""

    def first(*_: Any) -> None:
        if not hasattr(model, "interrupted_"):  # the search itself keeps the best so far
            raise KeyboardInterrupt
        signal.signal(signal.SIGINT, signal.default_int_handler)
        say("Saving the best model. Press Ctrl-C again to stop without it.")

    before = signal.signal(signal.SIGINT, first)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)
