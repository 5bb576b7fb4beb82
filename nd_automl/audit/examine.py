"""All checks of a dataset, and what they assumed, in words."""

import numbers
import warnings
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nd_automl.audit.columns import Screen, identifiers, recurring_codes, row_numbers
from nd_automl.audit.time import LATEST, Timeline, find_timeline
from nd_automl.columns import kinds
from nd_automl.evaluation.folds import resolve_folds
from nd_automl.learners import clock
from nd_automl.learners.folds import Fold
from nd_automl.model import Dataset
from nd_automl.model.dataset import AuditWarning, warn_of_left_out


class Advice(NamedTuple):
    """How to say otherwise. Each may hold a column's `name`."""

    no_copies: str
    feature: str
    group: str
    no_time: str
    drop: str


IN_PYTHON = Advice(
    "groups=range(len(y))",
    "column_kinds={{{name!r}: 'category'}}",
    "column_kinds={{{name!r}: 'group'}}",
    "time_column=False",
    "column_kinds={{{name!r}: 'identifier'}}",
)


@dataclass(frozen=True)
class Audit:
    dataset: Dataset  # with its identifiers as groups
    identifiers: list[Any] = field(default_factory=list)
    codes: list[Any] = field(default_factory=list)
    giveaways: list[Any] = field(default_factory=list)
    row_numbers: list[Any] = field(default_factory=list)
    timeline: Timeline | None = None

    @property
    def forward(self) -> Timeline | None:
        """The timeline, if validation follows it."""
        return self.timeline if self.timeline and self.timeline.is_forward else None

    @property
    def n_copies(self) -> int:
        copies = self.dataset.copies
        return 0 if copies is None else int(len(copies) - copies.max() - 1)

    def folds(self, cv: Any) -> list[Fold]:
        if self.forward and cv >= 2:
            cv = self.forward.folds(self.dataset.problem, cv, min(LATEST, 1 / (cv + 1)))
        return resolve_folds(cv, self.dataset)

    def take(self, rows: np.ndarray) -> "Audit":
        timeline = self.timeline and self.timeline.take(rows)
        return replace(self, dataset=self.dataset.take(rows), timeline=timeline)

    def to_json(self) -> dict[str, Any]:
        return {
            "copies": self.n_copies,
            "identifiers": self.identifiers,
            "codes": self.codes,
            "giveaways": self.giveaways,
            "forward": self.forward and self.forward.name,
        }

    def notes(self, advice: Advice) -> list[str]:
        notes = self.surprises(advice)
        if self.n_copies:
            notes.append(
                f"{self.n_copies:,} rows are copies of others, and stay with them in every split. "
                f"If they are separate cases, pass {advice.no_copies}."
            )
        if self.forward and not self.forward.probed:
            notes.append(f"The search validates forward in time, by {self.forward.name!r}.")
        return notes + [
            f"{name!r} is a feature: its values are taken to recur in new data. If new rows will "
            f"have new ones, pass {advice.group.format(name=name)}."
            for name in self.codes
        ]

    def surprises(self, advice: Advice) -> list[str]:
        found = [
            f"{name!r} repeats and fixes the class, so it is taken for an identifier: it is no "
            "feature, and its rows stay together in every split. If its values recur in new "
            f"data, pass {advice.feature.format(name=name)}."
            for name in self.identifiers
        ]
        if self.forward and self.forward.probed:
            at_random, latest = self.forward.probed
            found.append(
                f"The rows drift along {self.forward.name!r}: a quick model has an accuracy of "
                f"{at_random:.2f} on random rows, and {latest:.2f} on the latest. So the search "
                f"validates forward in time. If new rows will not be later ones, pass "
                f"{advice.no_time}."
            )
        if names := self.giveaways:
            shown = ", ".join(map(repr, names[:8])) + f" and {len(names) - 8} more" * (
                len(names) > 8
            )
            found.append(
                f"{'Each of ' * (len(names) > 1)}{shown} alone predicts the class almost "
                "perfectly. If it is not known when a prediction is needed, pass "
                f"{advice.drop.format(name=names[0])}. If it names a person or thing, and new rows "
                f"will be of others, pass {advice.group.format(name=names[0])}."
            )
        return found

    def warn(self) -> None:
        warn_of_left_out(self.dataset)
        for message in self.surprises(IN_PYTHON):
            warnings.warn(message, AuditWarning, stacklevel=4)


@clock.one_thread()
def examine(dataset: Dataset, time_column: Any = None, cv: Any = None) -> Audit:
    """`time_column` is a column's name, None to look at the dates, or False not to."""
    if not isinstance(cv, numbers.Integral | None):
        if time_column is not None and time_column is not False:
            raise ValueError("With a time_column, cv must be a number of folds, or None.")
        time_column = False
    try:
        screen = Screen.of(dataset.problem)
    except (TypeError, ValueError):  # the learner that reads this X will say what is wrong
        return Audit(
            dataset, timeline=None if time_column is None else find_timeline(dataset, time_column)
        )
    names, problem = dataset.names, dataset.problem
    found = [] if dataset.is_said_independent else identifiers(dataset, screen)
    numbering = row_numbers(dataset, screen)
    if changed := dict.fromkeys(found, kinds.GROUP) | dict.fromkeys(numbering, kinds.IDENTIFIER):
        own = problem.kinds or (kinds.NUMBER,) * len(names)
        own = tuple(changed.get(j, kind) for j, kind in enumerate(own))
        dataset = replace(dataset, problem=replace(problem, kinds=own)).regrouped()
        screen = Screen.of(dataset.problem)
    unread = kinds.positions(dataset.problem.kinds, *kinds.LEFT_OUT, kinds.PRESENCE)
    giveaways = [j for j in sorted(screen.columns[screen.gives_away]) if j not in unread]
    return Audit(
        dataset,
        identifiers=[names[j] for j in found],
        codes=[names[j] for j in recurring_codes(dataset)],
        giveaways=[names[j] for j in giveaways],
        row_numbers=[names[j] for j in numbering],
        timeline=find_timeline(dataset, time_column),
    )
