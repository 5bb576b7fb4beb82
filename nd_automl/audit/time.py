"""Splits forward in time, and whether later rows are harder than rows drawn at random."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from nd_automl.audit.dates import as_seconds, dated_columns
from nd_automl.audit.noise import Mean
from nd_automl.columns import values
from nd_automl.evaluation.scoring import row_brier, row_correct
from nd_automl.learners import Learner, Rows, Training
from nd_automl.learners.fitting import fit_node
from nd_automl.learners.folds import Fold, make_folds
from nd_automl.learners.training import Problem, take
from nd_automl.model import Dataset

LATEST = 0.2  # of the rows
_KNOWN = 0.5  # of the rows must have a date
_MOST_COLUMNS = 6
_NO_END = 7e9  # seconds; the year 2191
_PROBE = Learner.of("extra_trees", flat=True, n_estimators=16, min_samples_leaf=2)
_PROBE_CELLS, _PROBE_ROWS = 60_000, (300, 2000)
_MOST_HELD = {False: 0.4, True: 0.6}  # of the rows, by whether they drift
_FEWEST_ROWS = 10  # on either side of a split


class Timeline(NamedTuple):
    """A column that orders the rows."""

    name: Any
    times: np.ndarray  # a gap is the earliest
    is_date: bool
    is_forward: bool = False  # whether validation follows it
    probed: tuple[float, float] | None = None  # accuracy on random rows, and on the latest

    @classmethod
    def of(cls, column: pd.Series) -> "Timeline":
        name = column.name
        if (seconds := as_seconds(column)) is not None:
            known = seconds < _NO_END  # 9999-12-31 stands for a gap
            return cls(name, np.where(known, seconds, -np.inf), is_date=True)
        if not values.is_numeric(column):
            raise ValueError(
                f"The time column {name!r} holds neither dates nor numbers. Convert it or, for a "
                "file, name its --date-format."
            )
        return cls(name, np.nan_to_num(values.as_number(column), nan=-np.inf), is_date=False)

    def take(self, rows: np.ndarray) -> "Timeline":
        return self._replace(times=self.times[rows])

    def first_of(self, rows: np.ndarray) -> str:
        first = self.times[rows].min()
        return str(pd.Timestamp(first, unit="s").date()) if self.is_date else f"{first:.15g}"

    def split(self, groups: np.ndarray | None, start: float, end: float = 1.0) -> Fold:
        """The rows before one quantile of time, and those from there to another."""
        begins, ends = self._moment(start), self._moment(end) if end < 1 else np.inf
        early, late = self.times < begins, (self.times >= begins) & (self.times < ends)
        if groups is not None:
            is_new = ~np.isin(groups, groups[early])
            if np.sum(late & is_new) < late.sum() / 2:
                # The groups last long, so some give up their early rows to be tested on.
                old = np.unique(groups[late & ~is_new])
                picked = np.random.default_rng(0).choice(old, -(-len(old) // 5), replace=False)
                is_new |= np.isin(groups, picked)
            early, late = early & ~is_new, late & is_new
        return np.flatnonzero(early), np.flatnonzero(late)

    def folds(self, problem: Problem, count: int, share: float = LATEST) -> list[Fold]:
        """The latest first, each validated on this share of the rows."""
        borders = 1 - share * np.arange(count + 1)
        found = (self.split(problem.groups, borders[i + 1], borders[i]) for i in range(count))
        return [(train, held) for train, held in found if len(train) and len(held)]

    def _moment(self, quantile: float) -> float:
        """Rows of one moment stay together, so it is the one with the nearest share before it."""
        moments, firsts = np.unique(np.sort(self.times), return_index=True)
        nearest = abs(firsts[1:] - quantile * len(self.times))
        return float(moments[1 + nearest.argmin()]) if len(nearest) else np.inf


def find_timeline(dataset: Dataset, time_column: Any) -> Timeline | None:
    """The named column; or the date column along which the rows drift most, if there is one."""
    problem = dataset.problem
    if time_column is False:
        return None
    if time_column is not None:
        if time_column not in dataset.names:
            raise ValueError(f"The time column {time_column!r} is not among {dataset.names[:30]}.")
        named = Timeline.of(values.column_at(problem.X, dataset.names.index(time_column)))
        if not named.folds(problem, 1):
            raise ValueError(f"The time column {time_column!r} has no earlier and later rows.")
        return named._replace(is_forward=True)
    lines = [Timeline.of(column) for column in dated_columns(dataset)]
    lines = [line for line in lines if np.isfinite(line.times).mean() > _KNOWN]
    lines.sort(key=lambda line: -np.median(line.times))  # events come after births and openings
    lines = lines[:_MOST_COLUMNS]
    size = np.clip(_PROBE_CELLS / problem.width, *_PROBE_ROWS) * min(1, 3 / max(len(lines), 1))
    dates = {dataset.names.index(line.name): line.times for line in lines}
    probed = [own for line in lines if (own := _probed(problem, line, dates, int(size)))]
    return max(probed, key=lambda own: own[0])[1] if probed else None


def _probed(
    problem: Problem, line: Timeline, dates: dict[int, np.ndarray], size: int
) -> tuple[float, Timeline] | None:
    """A small forest on earlier rows, tried on more of those and on the latest. With the gap."""
    early, late = line.split(problem.groups, 1 - LATEST)
    rng, bare = np.random.default_rng(0), replace(problem, X=None)
    n_early, early, late = len(early), early[problem.w[early] > 0], late[problem.w[late] > 0]
    folds = make_folds(bare.take(early), 3, 0) if len(early) else []
    if not folds or min(len(folds[0][1]), len(late)) < _FEWEST_ROWS:
        return None
    train, random, late = (
        rng.permutation(own)[:size] for own in (*(early[f] for f in folds[0]), late)
    )
    training = Training(replace(problem.take(train), seed=0))
    model = fit_node(training, _PROBE, None)

    def scores(rows: np.ndarray, X: Any) -> tuple[Mean, float]:
        proba, y = np.exp(model.apply(Rows(X, training.parts))), problem.y[rows]
        loss = Mean.of(row_brier(proba, y), take(problem.groups, rows))
        return loss, float(row_correct(proba, y).mean())

    (usual, before), (latest, after) = (scores(own, take(problem.X, own)) for own in (random, late))
    # Dates beyond its training rows' mislead a forest a little, even where they mean nothing. So
    # the latest rows must also be harder with earlier dates.
    drifts = latest.exceeds(usual)
    drifts = drifts and scores(late, _backdated(problem.X, late, random, dates))[0].exceeds(usual)
    # A date of a few values may leave most rows on its later side, and few to search on.
    if 1 - n_early / len(problem.y) > _MOST_HELD[drifts]:
        return None
    gap = latest.value - usual.value if drifts else 0.0
    return gap, line._replace(is_forward=drifts, probed=(before, after))


def _backdated(X: Any, late: np.ndarray, early: np.ndarray, dates: dict[int, np.ndarray]) -> Any:
    """The late rows, with early rows' values in the date columns that move with time."""
    table = pd.DataFrame(values.as_table(X))
    rows, donors = table.iloc[late].copy(), table.iloc[np.resize(early, len(late))]
    for j, times in dates.items():
        if np.mean(times[early] < np.median(times[late])) > 1 - LATEST:
            rows.isetitem(j, donors.iloc[:, j].array)
    return rows
