"""Rows to predict, held against the columns of training."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl.tables import header


def is_ready(X: Any, width: int | None) -> bool:
    """Whether X can be used as it is: rows of `width` numbers or, with no width, texts."""
    if width is None:
        return isinstance(X, list | pd.Series | np.ndarray) and np.shape(X[:1]) == (1,)
    is_usual = type(X) is np.ndarray or (sparse.issparse(X) and X.format == "csr")
    return is_usual and X.shape[1:] == (width,) and X.shape[0] > 0 and X.dtype.kind in "biuf"


def by_name(X: pd.DataFrame, wanted: list[str], optional: Callable[[], set[str]]) -> pd.DataFrame:
    """These columns of X, whatever its order and whatever else it has, as on the command line."""
    if not len(X):
        raise ValueError(f"X needs at least one row, got shape {X.shape}.")
    if (names := [*map(str, X.columns.tolist())]) == wanted:
        return X
    if len(trained := set(wanted)) < len(wanted):
        raise ValueError(f"Some of the model's columns share a name, so X must have {wanted}.")
    counts, spare = Counter(names), [name for name in names if name not in trained]
    found = {name: name if name in counts else header.find(name, spare) for name in wanted}
    lacking = [name for name, own in found.items() if own is None]
    if missing := lacking and sorted(set(lacking) - optional(), key=lacking.index):
        raise ValueError(
            f"The model needs these columns, which X lacks: {missing[:10]}. It has {names[:10]}."
        )
    if repeated := [own for own in found.values() if own is not None and counts[own] > 1]:
        raise ValueError(f"X has these columns twice: {repeated[:10]}.")
    places = {name: place for place, name in enumerate(names)}
    X = X.iloc[:, [places.get(own, 0) for own in map(str, found.values())]]  # 0 for an unread one
    return X if [*found.values()] == wanted else X.set_axis(wanted, axis=1)
