"""Rows to predict, held against the columns of training."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse


def is_matrix(X: Any, width: int | None) -> bool:
    """Whether X has rows of so many numbers, and can be used as it is."""
    is_usual = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    return is_usual and X.shape[1:] == (width,) and X.shape[0] > 0 and X.dtype.kind in "biuf"


def by_name(X: pd.DataFrame, wanted: list[str]) -> pd.DataFrame:
    """These columns of X, whatever its order and whatever else it has."""
    if not len(X):
        raise ValueError(f"X needs at least one row, got shape {X.shape}.")
    if (names := [*map(str, X.columns.tolist())]) == wanted:
        return X
    places: dict[str, list[int]] = {}
    for place, name in enumerate(names):
        places.setdefault(name, []).append(place)
    if missing := [name for name in wanted if name not in places]:
        raise ValueError(
            f"The model needs these columns, which X lacks: {missing[:10]}. It has {names[:10]}."
        )
    if len(set(wanted)) < len(wanted):
        raise ValueError(f"Some of the model's columns share a name, so X must have {wanted}.")
    if repeated := [name for name in wanted if places[name][1:]]:
        raise ValueError(f"X has these columns twice: {repeated[:10]}.")
    return X.iloc[:, [places[name][0] for name in wanted]]
