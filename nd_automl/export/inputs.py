"""An exported model's inputs: one for an array, and one for each column of a table."""

from typing import Any, NamedTuple

import numpy as np

from nd_automl.columns import kinds, values
from nd_automl.learners.views.columns import Columns

MATRIX = "matrix"
OUTPUTS = ("label", "probabilities")
_AS_TEXT = (kinds.CATEGORY, kinds.TEXT, kinds.PRESENCE)
_MEANINGS = {
    MATRIX: "Numbers, with NaN for a gap.",
    kinds.NUMBER: "A number, or NaN for a gap.",
    kinds.DATE: "Seconds since 1970-01-01 UTC, or NaN for a gap.",
    kinds.VECTOR: "A vector, or NaNs for a gap.",
} | dict.fromkeys(_AS_TEXT, f"Text, or {values.GAP!r} for a gap.")


class Input(NamedTuple):
    name: str
    kind: str
    width: int

    @property
    def dtype(self) -> type:
        return object if self.kind in _AS_TEXT else float

    @property
    def meaning(self) -> str:
        return _MEANINGS[self.kind]


def inputs_of(model: Any) -> dict[int | None, Input]:
    """By the column's position; None is a whole array. Columns that were left out have none."""
    parts = [own for own in model.nodes_.parts.values() if isinstance(own, Columns)]
    width, names = getattr(model, "n_features_in_", 1), model._columns
    if not parts or parts[0].stays_sparse or (names is None and len(parts[0].numeric) == width):
        return {None: Input("X", MATRIX, width)}
    columns = parts[0]
    labels = names or [str(j) for j in range(width)]
    told = {str(name): kind for name, kind in model.column_kinds_.items()}
    # Format 1 kept no kinds, and read each column as numbers or as a small category.
    found = {j: told[label] for j, label in enumerate(labels) if told.get(label) in _MEANINGS}
    found = dict.fromkeys(dict(columns.levels), kinds.CATEGORY) | found
    found |= dict.fromkeys(columns.numeric, kinds.NUMBER)
    names = names or [f"x{j}" for j in range(width)]
    if len(set(names)) < len(names):
        raise ValueError("Some of the model's columns share a name, and ONNX's inputs cannot.")
    widths, taken = dict(columns.vectors), {*names, *OUTPUTS, ""}
    inputs: dict[int | None, Input] = {}
    for j in sorted(found):
        name = names[j]
        while names[j] in (*OUTPUTS, "") and name in taken:
            name += "_"
        inputs[j] = Input(name, found[j], widths.get(j, 1))
    return inputs


def feed(model: Any, X: Any) -> dict[str, np.ndarray]:
    X = values.as_table(model._check_rows(X))

    def read(j: int | None, own: Input) -> np.ndarray:
        if j is None or own.kind == kinds.NUMBER:
            return values.as_numbers(X, range(own.width) if j is None else [j], "float64")
        if own.kind == kinds.DATE:
            return values.seconds_at(X, j)[:, None]
        if own.kind == kinds.VECTOR:
            return values.as_vectors(values.column_at(X, j), own.width)
        codes, names = values.levels_at(X, j)
        return np.array(names, dtype=object)[codes, None]

    return {own.name: np.ascontiguousarray(read(j, own)) for j, own in inputs_of(model).items()}
