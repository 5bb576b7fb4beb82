"""The checks of DATA before a search, and the rows that it will be tested on."""

from argparse import Namespace
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from nd_automl.audit.columns import says_subject
from nd_automl.audit.examine import Advice, Audit, examine
from nd_automl.audit.holdout import HeldOut, copied_rows, hold_out
from nd_automl.audit.time import Timeline
from nd_automl.cli import reading
from nd_automl.cli.output import say
from nd_automl.columns import kinds, values
from nd_automl.learners.training import take
from nd_automl.model import Dataset
from nd_automl.tables import Table, header, read_for_testing, read_for_training
from nd_automl.tables.training import GROUPS, ROW_NUMBER

_TEST_CELLS = 5_000_000  # held-out rows times classes: at least 1,000 rows
_ADVICE = Advice(
    "--independent", "--keep {name!r}", "--groups {name!r}", "--no-time-column", "--drop {name!r}"
)


class Checked(NamedTuple):
    table: Table  # without its identifiers, which are its groups now
    audit: Audit
    column_kinds: dict[str, str]
    notes: list[str]
    group_names: list[str]
    caveats: list[str]  # on the test's score

    @property
    def time_column(self) -> str | bool:
        return self.audit.forward.name if self.audit.forward else False


def read(args: Namespace, is_old: bool = False) -> Checked:
    """Read and check DATA, and say what was understood. A run that `is_old` began in format 1,
    with no free text and no checks, and goes on that way."""
    named = [args.time_column] if args.time_column else []
    options = replace(reading.options(args), is_old=is_old, keep=[*args.keep, *named])
    table = read_for_training(args.data, options)
    if args.independent:
        table.groups = np.arange(len(table.y))
    # A column that is no feature may still say how to split the rows.
    timing = [header.find_column(name, table.schema.columns) for name in named]
    guiding = [
        name
        for name, own in table.dropped.items()
        if own.dtype.kind == "M" or says_subject(name) or name in timing
    ]
    others = pd.concat([table.unused, table.dropped[guiding]], axis=1)
    dataset = Dataset.check(
        pd.concat([table.X, others], axis=1),
        table.y,
        groups=table.groups,
        column_kinds=table.schema.column_kinds | dict.fromkeys(others, kinds.IDENTIFIER),
        random_state=args.seed,
    )
    found = (header.find_column(name, table.schema.columns) for name in options.keep)
    kept = {name: dataset.kinds[name] for name in found if name in table.X}
    if is_old:
        audit = Audit(dataset.as_given())
    else:
        time_column = args.time_column and header.find_column(args.time_column, dataset.names)
        audit = examine(replace(dataset.ranked(), told_kinds=kept), time_column)
    group_names = [] if table.groups is None else [*map(str, table.groups)]
    if audit.identifiers:
        group_names += values.factorize(dataset.problem.X[audit.identifiers[0]])[1]
        table = replace(
            table.without(audit.identifiers, GROUPS), groups=audit.dataset.problem.groups
        )
    table = table.without(audit.row_numbers, ROW_NUMBER)
    notes = table.notes + audit.notes(_ADVICE)
    if audit.forward and (name := audit.forward.name) not in table.X:
        table.X, kept[name] = table.X.assign(**{name: others[name]}), kinds.IDENTIFIER
    say("\n".join(notes))
    return Checked(table, audit, table.schema.column_kinds | kept, notes, group_names, [])


def held_out(checked: Checked, seed: int, is_old: bool) -> HeldOut:
    audit, most = checked.audit, np.inf if is_old else _TEST_CELLS / len(set(checked.table.y))
    found = hold_out(audit, seed, most)
    if not (found.random | found.latest).any():
        raise ValueError("There are too few rows to hold some out for testing. Pass --test FILE.")
    which = ""
    if audit.timeline and found.latest.any():
        which = f", of which {found.latest.sum():,} are the latest by {audit.timeline.name!r}"
    scored = (found.random | found.latest).sum()
    say(f"Holding out {scored:,} rows for testing{which}.")
    if others := found.held.sum() - scored:
        say(f"The search also goes without {others:,} more, which are late but of its own groups.")
    return found


def test_file(checked: Checked, args: Namespace) -> Table:
    """The rows of --test that DATA lacks."""
    table, problem = checked.table, checked.audit.dataset.problem
    test = read_for_testing(args.test, table, reading.options(args))
    if not set(test.y) & set(table.y):
        raise ValueError(f"No label in {args.test} is one of DATA's classes.")
    own = tuple(checked.audit.dataset.kinds[name] for name in test.X)
    is_copy = copied_rows(replace(problem, X=table.X[[*test.X]], kinds=own), test.X)
    if is_copy.mean() >= 0.5:
        raise ValueError(
            f"--test holds the same rows as DATA: {is_copy.sum():,} of its {len(is_copy):,} are "
            "there too. Leave it out to hold some back."
        )
    if is_copy.any():
        test = part(test, ~is_copy)
        test.remarks.append(f"Test rows left out for being in DATA too: {is_copy.sum():,}.")
    if test.groups is not None and (seen := pd.Index(test.groups).isin(checked.group_names).sum()):
        checked.caveats.append(
            f"{seen:,} test rows are of groups that DATA has too. For the score on new groups, "
            "leave --test out."
        )
    if (line := checked.audit.forward) and line.name in test.X:
        early = Timeline.of(test.X[line.name]).times < line.times.max()
        if early.mean() > 0.5:
            checked.caveats.append(
                f"{early.sum():,} test rows are earlier than DATA's latest. For the score on "
                "later rows, leave --test out."
            )
    checked.notes.extend(test.notes)
    say(
        "\n".join(
            [*test.notes, *checked.caveats, f"Testing on the {len(test.y):,} rows of {args.test}."]
        )
    )
    return test


def part(table: Table, mask: np.ndarray) -> Table:
    rows = np.flatnonzero(mask)
    return replace(
        table, **{n: take(getattr(table, n), rows) for n in ("X", "y", "groups", "weights")}
    )
