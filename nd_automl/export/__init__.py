"""Models as ONNX, for a service that has no Python. The package `onnx` is an extra."""

from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nd_automl.atomic import write_whole
from nd_automl.classifiers import NestedDichotomyClassifier, NestedDichotomyEnsemble
from nd_automl.export import inputs
from nd_automl.extras import require
from nd_automl.learners.nested import nodes_in
from nd_automl.learners.nodes import foreign_name

__all__ = ["export_onnx", "onnx_inputs"]


def export_onnx(model: Any, path: str | Path) -> None:
    """Write a fitted model of catalogue learners, with its preprocessing, as one ONNX file.

    Its outputs are "label" and "probabilities". A model of an array has the one input "X", and a
    model of a table has one for each column: see `onnx_inputs`.
    """
    model = _exportable(model)
    require("onnx", "onnx")
    from nd_automl.export.model import as_bytes

    write_whole(Path(path), as_bytes(model))


def onnx_inputs(model: Any, X: Any) -> dict[str, np.ndarray]:
    """These rows as the exported model takes them, by input name."""
    return inputs.feed(_exportable(model), X)


def _exportable(model: Any) -> Any:
    if type(model).__module__.startswith("nd_automl."):
        check_is_fitted(model)
        model = getattr(model, "best_estimator_", model)
    if not isinstance(model, NestedDichotomyClassifier | NestedDichotomyEnsemble):
        raise ValueError(
            f"{type(model).__name__} cannot be exported: ONNX export takes an AutoNDClassifier, a "
            "NestedDichotomyClassifier or a NestedDichotomyEnsemble."
        )
    parts = *model.nodes_.nodes, *model.nodes_.parts.values()
    if names := {foreign_name(node) for part in parts for node in nodes_in(part)} - {None}:
        raise ValueError(
            f"These learners cannot be exported: {', '.join(sorted(map(str, names)))}. Use the "
            "catalogue's, as a search does with exportable=True."
        )
    return model
