"""`nd-automl fit`: search on some rows, test on the others, then refit on all."""

import contextlib
import dataclasses
import hashlib
import operator
import re
import shlex
import signal
import warnings
from argparse import Namespace
from collections.abc import Iterator
from functools import reduce
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from nd_automl.audit.holdout import HeldOut
from nd_automl.budget.limits import Limits
from nd_automl.budget.time import Budget
from nd_automl.cli import checking, show
from nd_automl.cli.checking import Checked
from nd_automl.cli.output import say
from nd_automl.dashboard import DashboardCallback
from nd_automl.evaluation.scoring import Scorer
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import clock
from nd_automl.learners.training import take
from nd_automl.model import Dataset, inference
from nd_automl.persistence import RunFolder, load, read_recipe
from nd_automl.report import findings, page
from nd_automl.report.findings import Tested
from nd_automl.search.auto import AutoNDClassifier
from nd_automl.signals import handling
from nd_automl.space import load_space
from nd_automl.studies import identity
from nd_automl.studies.passwords import hide_password
from nd_automl.studies.sitting import Sitting
from nd_automl.tables import Table


@clock.counting()  # reading the file is part of the budget
def run(args: Namespace) -> int:
    seconds = 60.0 if args.time is None and args.trials is None else args.time
    Budget(seconds, args.trials)  # mistakes in the options come to light before any folder is made
    Limits(args.max_predict_ms)
    load_space(args.space)
    Scorer(args.scoring, np.arange(2))
    name = re.sub(r"\W+", "-", Path(args.data.rpartition(":")[2]).name.partition(".")[0])
    folder = RunFolder(args.out or f"nd-run-{name}")
    is_old = folder.first_format() == 1
    table = (checked := checking.read(args, is_old)).table
    hierarchy = _hierarchy(checked, args)
    if args.test is None:
        split = checking.held_out(checked, args.seed, is_old)
        held, test = split.held, checking.part(table, split.held)
    else:
        split, held, test = None, np.zeros(len(table.y), bool), checking.test_file(checked, args)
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
            time_column=checked.time_column,
            column_kinds=checked.column_kinds,
            n_jobs=args.jobs,
            verbose=1,
            random_state=args.seed,
        )
        tested = identity.of_rows(test.X, test.y)
        if found := _finished(folder, model, checking.part(table, ~held), test, tested):
            say("This run has had its budget already. Give a larger one to search on.")
            show.present(load(folder.path), found, folder.path, args.json)
            return 0
        with _finishing(model):
            tested_on = held if held.any() else test.X
            model.fit(table.X, table.y, table.weights, table.groups, test=tested_on)
            found = _findings(model, checked, test, split) | _origin(args) | {"tested": tested}
            folder.store(model, dataclasses.asdict(table.schema), found)
    show.present(model, found, folder.path, args.json)
    return 130 if model.interrupted_ else 0


def _origin(args: Namespace) -> dict[str, str]:
    url = args.storage or ""
    words = (word.replace(url, hide_password(url)) for word in args.words)
    return {"dataset": Path(args.data).name, "command": shlex.join(["nd-automl", *words])}


def _hierarchy(checked: Checked, args: Namespace) -> Hierarchy:
    """Check the taxonomy and the order, and say what was understood."""
    with warnings.catch_warnings(action="ignore"):  # the fit gives them
        hierarchy = Hierarchy.check(sorted(set(checked.table.y)), args.taxonomy, args.order)
    if hierarchy.taxonomy:
        groups, labels = hierarchy.constraint.groups, hierarchy.labels
        placed = reduce(operator.or_, groups, 0).bit_count()
        counts = f"{placed:,} of the {len(labels):,} classes in groups"
        checked.notes.append(f"The taxonomy puts {counts}.")
        say(checked.notes[-1])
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
        sample_weight=train.weights,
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
    if not is_current:
        return None
    # Format 1 kept no digest of its test rows.
    same_test = (
        found["tested"] == tested if "tested" in found else found["test"]["rows"] == len(test.y)
    )
    return found if same_test else None


def _findings(
    model: AutoNDClassifier, checked: Checked, test: Table, split: HeldOut | None
) -> dict[str, Any]:
    table, audit, flat = checked.table, checked.audit, model.flat_estimator_
    groups = audit.dataset.problem.groups
    tested = Tested(
        model.test_proba_.T,
        test.y,
        test.groups if split is None else take(groups, split.held),
        np.unique(table.y if split is None else table.y[~split.held], return_counts=True)[1],
        model.flat_test_proba_.T,
        inference.tilt(model.leaf_weights_, flat.prior_power),
        findings.family_of(flat),
    )
    found: dict[str, Any] = {"time": None}
    if split is not None:
        scored = (split.random | split.latest)[split.held]
        if audit.timeline and split.latest.any():
            latest = split.latest[split.held]
            found["time"] = findings.in_time(model, tested, latest, scored & ~latest) | {
                "column": audit.timeline.name,
                "from": audit.timeline.first_of(split.latest),
                "forward": audit.timeline.is_forward,
            }
            scored = latest if found["time"]["is_test"] else scored
        tested = tested.take(np.flatnonzero(scored))
    found = page.gather(model, found | findings.of(model, tested), table.X, table.y)
    found |= {"data_rows": len(table.y), "refitted": split is not None}
    return found | {"audit": audit.to_json(), "notes": checked.notes, "caveats": checked.caveats}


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

    with handling(signal.SIGINT, first), handling(signal.SIGTERM, first):
        yield
