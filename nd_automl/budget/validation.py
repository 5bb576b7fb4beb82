"""The rows and folds that a budget can afford."""

import numpy as np
from scipy import sparse

from nd_automl.budget.time import UNTIMED_SECONDS
from nd_automl.columns import kinds, values
from nd_automl.learners.folds import Fold, make_folds
from nd_automl.learners.training import Problem, subsample

_MAX_CELLS = 5_000_000
_FOLD_CELLS = 40_000_000  # rows times columns in all folds, each of which keeps its own views
_CELLS_PER_LETTER = 0.5  # what text costs beside numbers
_PROBA_PER_SECOND = 40_000  # validation rows times classes, which every trial calibrates and scores
_MAX_PROBA = 2_500_000  # so that the cache holds those of 25 trials
_FEWEST_HELD = 300
_SPARED, _SPARED_SHARE = 2500, 0.05  # rows that fix a coverage of 0.9 to about 0.006


def _width(problem: Problem) -> float:
    """The cells that a row fills."""
    n = len(problem.y)
    width = problem.X.nnz / n if sparse.issparse(problem.X) else np.shape(problem.X[:1])[-1]
    for j in kinds.positions(problem.kinds, kinds.TEXT):
        width += _CELLS_PER_LETTER * values.mean_length(values.column_at(problem.X, j))
    return width


def search_rows(problem: Problem, seconds: float) -> np.ndarray:
    """The rows to search on. The refit sees them all."""
    k, width = problem.n_classes, _width(problem)
    rows = min(800 * max(seconds, 3), _MAX_CELLS / max(width, 1) * min(1, seconds / 20))
    return subsample(problem.y, max(int(rows), 1000, 6 * k), problem.seed)


def spared_rows(problem: Problem, searched: np.ndarray) -> np.ndarray:
    """Rows that no fit gets, for conformal sets. A refit on far more rows than the folds had is so
    much better that their answers would make its sets too large, and it can do without a few."""
    unseen = np.setdiff1d(np.flatnonzero(problem.w), searched)
    is_ample = len(unseen) >= max(len(searched) / 5, _SPARED)
    if problem.groups is not None or not is_ample or _SPARED_SHARE * len(problem.y) < _SPARED:
        return unseen[:0]
    return np.sort(np.random.default_rng(problem.seed).choice(unseen, _SPARED, replace=False))


def default_folds(problem: Problem, seconds: float) -> list[Fold]:
    """Fifths of the rows: only as many as give enough validation rows, and twice if all are few."""
    n, k = len(problem.y), problem.n_classes
    folds = make_folds(problem.y, problem.groups, 5, problem.seed)
    room = max(1, int(_FOLD_CELLS / n / max(_width(problem), 1)))
    most = max(int(min(_PROBA_PER_SECOND * seconds, _MAX_PROBA) / k), _FEWEST_HELD)
    if folds and len(held := folds[0][1]) > most:
        held = np.sort(np.random.default_rng(problem.seed).choice(held, most, replace=False))
        spare = np.setdiff1d(np.arange(n), held) if problem.groups is None else folds[0][0]
        return [(spare, held)]
    if n <= min(10 * seconds, 500) and seconds < UNTIMED_SECONDS:
        folds += make_folds(problem.y, problem.groups, 5, problem.seed + 1)
        return folds[:room]
    # Each fold encodes its texts again, and their fits are dear.
    per_second = 50 if kinds.positions(problem.kinds, kinds.TEXT) else 100
    wanted = min(max(min(per_second * seconds, 6000), 600, 10 * k), most)
    return folds[: min(room, max(1, round(wanted / (n / 5))))]
