"""Which columns, exact values and combinations of values say something about the class."""

import itertools
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse, special

from nd_automl.learners.training import Problem, subsample

_FALSE_COLUMNS = 0.3  # the noise columns that are expected to pass the test
_FEWEST_COLUMNS = 2
_LEAST_GAIN = 0.01  # of log-loss, for each row
_SMOOTHINGS = (1.0, 5.0, 30.0)
_BINS = 16
_ORDERING_ROWS = 20_000
_CROSSED, _CROSSES = 8, 8  # the columns to combine, and the combinations to keep


def variances(problem: Problem) -> np.ndarray:
    share = problem.w / problem.w.sum()
    if sparse.issparse(problem.X):
        return (problem.X.power(2).T @ share - (problem.X.T @ share) ** 2).clip(0)
    return share @ (problem.X - share @ problem.X) ** 2


def _explained(problem: Problem) -> np.ndarray:
    """The share of each column's variance that lies between the classes."""
    share, means = problem.totals / problem.totals.sum(), problem.class_means(dense=False)
    mean = means.T @ share
    if sparse.issparse(means):
        between = (means.power(2).T @ share - mean**2).clip(0)
    else:
        between = share @ (means - mean) ** 2
    # Rounded, so that the order of a sum does not part equal columns.
    return (between / (variances(problem) + 1e-12 * mean**2 + 1e-300)).round(9)


def _shapes(X: Any) -> np.ndarray:
    """For each column, a hash of where it rises and falls. No scale changes it."""
    steps = X[1:] - X[:-1]
    signs = steps.sign() if sparse.issparse(steps) else np.sign(steps)
    return signs.T @ np.random.default_rng(0).integers(2**24, size=signs.shape[0]).astype(float)


def column_order(problem: Problem) -> np.ndarray:
    """An order that depends on the columns' values, and not on their places."""
    explained = _explained(problem.take(subsample(problem.y, _ORDERING_ROWS, 0)))
    shapes, is_tied = np.zeros(len(explained)), pd.Index(explained).duplicated(keep=False)
    shapes[is_tied] = _shapes(problem.X[:, is_tied])
    return np.lexsort((shapes, -explained))


def _highest(problem: Problem, explained: np.ndarray, count: int) -> np.ndarray:
    """So many columns, in their own order. Of equals, their places do not decide."""
    if not 0 < count < len(explained):
        return np.arange(len(explained))[:count]
    least = np.sort(explained)[-count]
    above, tied = np.flatnonzero(explained > least), np.flatnonzero(explained == least)
    if len(above) + len(tied) > count:
        tied = tied[np.argsort(_shapes(problem.X[:, tied]), kind="stable")]
    return np.sort(np.concatenate([above, tied])[:count])


def best_columns(problem: Problem, count: int) -> np.ndarray:
    """The columns whose variance the classes explain best, which is the order of ANOVA's F."""
    return _highest(problem, _explained(problem), count)


def significant_columns(problem: Problem, n_tested: int) -> np.ndarray:
    """The columns that pass ANOVA's test, corrected for the `n_tested` that they came from."""
    n, k = len(problem.y), int(np.count_nonzero(problem.totals))
    explained = _explained(problem).clip(0, 1)
    p_values = special.betaincc((k - 1) / 2, max(n - k, 1) / 2, explained)
    count = max(int((p_values < _FALSE_COLUMNS / n_tested).sum()), _FEWEST_COLUMNS)
    return _highest(problem, explained, count)


def _cell_keys(X: np.ndarray) -> np.ndarray:
    """One integer for each row's combination of values."""
    keys = np.zeros(len(X), np.uint64)
    for column in X.T:
        bits = (column + 0.0).astype(float).view(np.uint64)  # adding zero turns -0 into 0
        keys = (keys ^ bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
        keys ^= keys >> np.uint64(29)
    return keys


def _refined(X: np.ndarray, y: np.ndarray, coarser: np.ndarray) -> np.ndarray:
    """Each row's probability of its own class, from the other rows that have its values.

    `coarser` is that probability from a simpler model, toward which the counts are smoothed.
    """
    cells = pd.factorize(_cell_keys(X))[0]
    pairs = pd.factorize(cells * (y.max() + 1) + y)[0]
    others, alike = np.bincount(cells)[cells] - 1, np.bincount(pairs)[pairs] - 1
    guesses = ((alike + m * coarser) / (others + m) for m in _SMOOTHINGS)
    return max([coarser, *guesses], key=_fit)


def _fit(proba: np.ndarray) -> float:
    return float(np.log(proba).mean())


def _shares(y: np.ndarray) -> np.ndarray:
    return np.bincount(y)[y] / len(y)


def gains(column: np.ndarray, y: np.ndarray, is_number: bool) -> tuple[float, float]:
    """The shares of the classes' entropy that a column explains: by its size, and by its exact
    value beyond that, as a postcode does. A category has no size."""
    prior = binned = _shares(y)
    if is_number:
        bins = np.searchsorted(np.quantile(column, np.linspace(0, 1, _BINS + 1)), column)
        binned = _refined(bins[:, None], y, prior)
    exact = _refined(column[:, None], y, binned)
    entropy = max(-_fit(prior), 1e-9)
    return (_fit(binned) - _fit(prior)) / entropy, (_fit(exact) - _fit(binned)) / entropy


def crosses(X: np.ndarray, y: np.ndarray, columns: list[int]) -> list[tuple[int, ...]]:
    """The pairs and triples of columns whose values say more together than any of them does."""
    proba: dict[tuple[int, ...], np.ndarray] = {
        (j,): _refined(X[:, [j]], y, _shares(y)) for j in columns
    }
    best = sorted(columns, key=lambda j: -_fit(proba[j,]))[:_CROSSED]
    found: dict[tuple[int, ...], float] = {}

    def judge(sets: list[tuple[int, ...]]) -> list[tuple[int, ...]]:
        for own in sets:
            parts = (proba[s] for s in itertools.combinations(own, len(own) - 1) if s in proba)
            coarser = max(parts, key=_fit)
            proba[own] = _refined(X[:, own], y, coarser)
            if _fit(proba[own]) > _fit(coarser) + _LEAST_GAIN:
                found[own] = _fit(proba[own])
        return sorted(found, key=lambda own: -found[own])

    pairs = judge(list(itertools.combinations(sorted(best), 2)))
    triples = {tuple(sorted({*pair, j})) for pair in pairs[:2] for j in best if j not in pair}
    return judge(sorted(triples))[:_CROSSES]
