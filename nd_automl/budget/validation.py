"""The rows and folds that a budget can afford."""

import numpy as np

from nd_automl.audit.time import Timeline
from nd_automl.budget.time import UNTIMED_SECONDS
from nd_automl.columns import kinds
from nd_automl.learners.folds import Fold, make_folds
from nd_automl.learners.training import Problem, subsample

_MAX_CELLS = 5_000_000
_FOLD_CELLS = 40_000_000  # rows times columns in all folds, each of which keeps its own views
_PROBA_PER_SECOND = 40_000  # validation rows times classes, which every trial calibrates and scores
_MAX_PROBA = 2_500_000  # so that the cache holds those of 25 trials
_FEWEST_HELD = 300
_FORWARD = 3  # folds; a fourth would train on a fifth of the rows
_SPARED, _SPARED_SHARE = 2500, 0.05  # rows that fix a coverage of 0.9 to about 0.006
_FAR_MORE, _PUT_BACK = 1.2, 0.002


def search_rows(problem: Problem, seconds: float, spared: np.ndarray) -> np.ndarray:
    """The rows to search on. The refit sees all but the `spared`."""
    rest = np.delete(np.arange(len(problem.y)), spared)
    return rest[subsample(problem.y[rest], _search_size(problem, seconds), problem.seed)]


def _search_size(problem: Problem, seconds: float) -> int:
    rows = min(800 * max(seconds, 3), _MAX_CELLS / max(problem.width, 1) * min(1, seconds / 20))
    return max(int(rows), 1000, 6 * problem.n_classes)


def spared_rows(problem: Problem, seconds: float) -> np.ndarray:
    """Rows that nothing is fitted or chosen on, for conformal sets. A refit on far more rows than
    the folds had is so much better that their answers would make its sets too large."""
    rows, none = np.flatnonzero(problem.w), np.zeros(0, int)
    is_ample = len(rows) >= max(_FAR_MORE * _search_size(problem, seconds), _SPARED / _SPARED_SHARE)
    if problem.has_clusters or not is_ample or _SPARED * problem.n_classes > _MAX_PROBA:
        return none
    units = rows if problem.groups is None else problem.groups[rows]
    size = _SPARED * len(distinct := np.unique(units)) // len(rows)
    drawn = rows[np.isin(units, np.random.default_rng(0).choice(distinct, size, replace=False))]
    # No class may go whole. Putting many back would leave the sample easier than new rows are.
    is_safe = np.isin(problem.y[drawn], problem.y[np.setdiff1d(rows, drawn)])
    return drawn[is_safe] if is_safe.mean() >= 1 - _PUT_BACK else none


def default_folds(problem: Problem, seconds: float, forward: Timeline | None) -> list[Fold]:
    """Fifths of the rows: only as many as give enough validation rows, and twice if all are few."""
    n, k = len(problem.y), problem.n_classes
    folds = forward.folds(problem, _FORWARD) if forward else make_folds(problem, 5, problem.seed)
    room = max(1, int(_FOLD_CELLS / n / max(problem.width, 1)))
    most = max(int(min(_PROBA_PER_SECOND * seconds, _MAX_PROBA) / k), _FEWEST_HELD)
    if folds and len(held := folds[0][1]) > most:
        held = np.sort(np.random.default_rng(problem.seed).choice(held, most, replace=False))
        if forward or problem.has_clusters:
            return [(folds[0][0], held)]
        units = np.arange(n) if problem.groups is None else problem.groups
        return [(np.flatnonzero(~np.isin(units, units[held])), held)]
    if n <= min(10 * seconds, 500) and seconds < UNTIMED_SECONDS and not forward:
        folds += make_folds(problem, 5, problem.seed + 1)
        return folds[:room]
    # Each fold encodes its texts again, and their fits are dear.
    per_second = 50 if kinds.positions(problem.kinds, kinds.TEXT) else 100
    wanted = min(max(min(per_second * seconds, 6000), 600, 10 * k), most)
    return folds[: min(room, max(1, round(wanted / (n / 5))))]
