"""The classes as a tensor."""

import numpy as np


def check_labels(classes: np.ndarray) -> np.ndarray:
    """The labels in one of ONNX's types: text, booleans, integers or floats."""
    labels = classes.tolist()
    if classes.dtype.kind in "biuf":
        return classes
    if classes.dtype.kind in "OUT" and len(kinds := {type(label) for label in labels}) == 1:
        if issubclass(kind := kinds.pop(), str):
            return np.array([*map(str, labels)], dtype=object)
        if np.dtype(kind).kind in "biuf" and (typed := np.array(labels)).dtype != object:
            return typed
    raise ValueError(
        f"ONNX has no type for labels such as {classes[:3]}. Fit on labels that are all text, all "
        "booleans, or all numbers of up to 64 bits."
    )
