"""Which rows a model is tested on: those that are held out, or the new ones of another table."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from nd_automl.audit.examine import Audit
from nd_automl.audit.time import LATEST
from nd_automl.learners.folds import make_folds
from nd_automl.learners.training import Problem
from nd_automl.model.row_keys import RowKeys, is_shared

_Z = 3.0


class HeldOut(NamedTuple):
    """Masks. A row may be `held` and yet not scored, as its group has rows in training."""

    held: np.ndarray
    random: np.ndarray
    latest: np.ndarray


def hold_out(audit: Audit, seed: int, most_rows: float) -> HeldOut:
    """A fifth of the rows: at random, or the latest, or half of each where that is open."""
    problem, line = audit.dataset.problem, audit.timeline
    every = pool = np.arange(len(problem.y))
    late, drawn, n_folds = every[:0], every[:0], 5
    if line is not None:
        share = min(LATEST, most_rows / len(every)) / (1 if line.is_forward else 2)
        pool, late = line.split(problem.groups, 1 - share)
        n_folds, most_rows = 9, most_rows / 2
        # Groups that last have given up their early rows, which serve as the random ones.
        drawn = np.setdiff1d(
            np.flatnonzero(line.times < line.times[late].min(initial=np.inf)), pool
        )
    if audit.forward:
        drawn = every[:0]
    elif len(drawn) <= len(late):
        drawn = np.union1d(drawn, pool[_drawn(problem, pool, n_folds, seed, most_rows)])
    held = ~np.isin(every, np.setdiff1d(pool, drawn))
    # Every class must stay in training, as the tree is chosen there.
    lost = ~np.isin(problem.y, problem.y[~held])
    if line is not None:  # the first row of a new class will do; the others show what it costs
        in_order = np.argsort(line.times, kind="stable")
        lost &= np.isin(every, in_order[np.unique(problem.y[in_order], return_index=True)[1]])
    held &= ~(lost if problem.groups is None else np.isin(problem.groups, problem.groups[lost]))
    return HeldOut(held, held & np.isin(every, drawn), held & np.isin(every, late))


def _drawn(problem: Problem, pool: np.ndarray, n_folds: int, seed: int, most: float) -> np.ndarray:
    problem = replace(problem, X=None).take(pool)
    for _, rows in make_folds(problem, n_folds, seed)[:1]:
        if problem.has_clusters or len(rows) <= most:
            return rows
        units = rows if problem.groups is None else problem.groups[rows]
        size = int(most * len(distinct := np.unique(units)) / len(rows))
        return rows[np.isin(units, np.random.default_rng(seed).choice(distinct, size, False))]
    return pool[:0]


def copied_rows(problem: Problem, X: pd.DataFrame) -> np.ndarray:
    """Which rows of X were taken from the problem's table. None were, unless more of them are in
    it than new rows would be: as many as its own rows are among each other (Good, 1953)."""
    n, both = len(problem.y), pd.concat([problem.X, X], ignore_index=True)
    keys = RowKeys(replace(problem, X=both)).whole()
    own, is_known = keys[:n], np.isin(keys[n:], keys[:n])
    if np.array_equal(np.sort(own), np.sort(keys[n:])):
        return is_known
    if problem.groups is not None:
        own = pd.DataFrame({"key": own, "group": problem.groups}).drop_duplicates()["key"]
    by_chance = is_shared(np.asarray(own)).mean()
    noise = np.sqrt(by_chance * (1 - by_chance) * (1 / len(X) + 2 / len(own)))
    beyond = is_known.mean() - by_chance
    return is_known & (beyond > _Z * noise and beyond > min(by_chance, (1 - by_chance) / 2))
