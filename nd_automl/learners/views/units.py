"""Numbers of extreme size, brought to where single precision and the solvers' tolerances hold."""

from typing import Any

import numpy as np

LIMIT = 1e12  # larger values are cut to this, whose square single precision still holds
_USUAL = 2.0**-10, 2.0**24  # a column of a size between these stays as it is


def factors(sizes: np.ndarray) -> np.ndarray | None:
    """For columns of these typical sizes: powers of two, which round nothing. None if all are 1.

    The table is scaled as a whole first, so that columns of one unit keep their proportions.
    """
    known = sizes > 0
    common = _toward_one(np.median(sizes[known], keepdims=True)) if known.any() else np.ones(1)
    with np.errstate(over="ignore"):
        is_usual = ~known | _is_usual(sizes * common)
    found = np.where(is_usual, common, _toward_one(sizes))
    return None if (found == 1).all() else found


def sizes_of(X: np.ndarray) -> np.ndarray:
    """Each column's median size, zeros and gaps aside. No outlier moves it."""
    sizes = np.sort(np.where(np.isfinite(X), abs(X), 0), axis=0)
    middle = len(X) - 1 - np.count_nonzero(sizes, axis=0) // 2
    return sizes[middle, np.arange(X.shape[1])]


def sizes_of_sparse(X: Any) -> np.ndarray:
    """Each column's geometric mean size."""
    kept = np.isfinite(X.data) & (X.data != 0)
    columns, width = X.indices[kept], X.shape[1]
    counts = np.bincount(columns, minlength=width)
    logs = np.bincount(columns, np.log(abs(X.data[kept].astype(float))), width)
    return np.exp(logs / counts.clip(1)) * (counts > 0)


def _toward_one(sizes: np.ndarray) -> np.ndarray:
    powers = np.ldexp(1.0, -np.frexp(sizes.clip(1e-300, 1e300))[1])
    return np.where(_is_usual(sizes) | (sizes == 0), 1.0, powers)


def _is_usual(sizes: np.ndarray) -> np.ndarray:
    return (sizes > _USUAL[0]) & (sizes < _USUAL[1])
