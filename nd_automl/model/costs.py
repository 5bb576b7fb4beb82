"""The decision of least expected cost, by a user's table of costs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from nd_automl.hierarchy import spelling


def cheapest(proba: np.ndarray, costs: Any, classes: np.ndarray) -> np.ndarray:
    """From probabilities of shape (rows, classes)."""
    matrix, decisions = _checked(costs, classes)
    return decisions[(proba @ matrix).argmin(axis=1)]


def _checked(costs: Any, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The costs, of shape (classes, decisions), and the decisions."""
    labels: Sequence[Any] = classes.tolist()
    if not isinstance(costs, pd.DataFrame):
        if np.shape(costs) != (len(labels),) * 2:
            raise ValueError(
                "costs must be a data frame with a row for each true class and a column for each "
                f"decision, or a {len(labels)} by {len(labels)} array in the order of classes_."
            )
        costs = pd.DataFrame(np.asarray(costs), labels, labels)
    for names in costs.index.astype(str), costs.columns.astype(str):
        if names.has_duplicates:
            raise ValueError(f"costs has these twice: {[*names[names.duplicated()]][:10]}.")
    rows = {index: name for name, index in spelling.places(costs.index, labels).items()}
    if lacking := [label for index, label in enumerate(labels) if index not in rows]:
        raise ValueError(
            f"costs has no row for the true classes {lacking[:10]}. Its rows are "
            f"{costs.index[:10].tolist()}."
        )
    own = costs.set_axis([*map(str, costs.index)]).loc[[rows[i] for i in range(len(labels))]]
    matrix = own.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if not matrix.size:
        raise ValueError("costs needs a column for each decision, and has none.")
    for i, j in np.argwhere(~np.isfinite(matrix))[:1]:
        raise ValueError(
            f"The cost of deciding {own.columns[j]!r} for {labels[i]!r} must be a finite number, "
            f"got {str(own.iloc[i, j])!r}."
        )
    # A decision that is a class comes back in the class's own type.
    known = spelling.places(own.columns, labels)
    if len(known) == own.shape[1]:
        return matrix, classes[list(known.values())]
    others = [str(name) for name in own.columns if str(name) not in known]
    unused = [str(label) for index, label in enumerate(labels) if index not in known.values()]
    for name, label in spelling.slips(others, unused)[:1]:
        raise ValueError(f"The decision {name!r} in costs seems to misspell the class {label!r}.")
    decisions = [labels[known[str(name)]] if str(name) in known else name for name in own.columns]
    return matrix, np.array(decisions, dtype=object)
