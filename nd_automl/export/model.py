"""A whole classifier as an ONNX model."""

import json
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
from onnx import helper

from nd_automl.columns import kinds
from nd_automl.export import nodes
from nd_automl.export.graph import OPSETS, Graph, Tensor, tensor_type
from nd_automl.export.inputs import OUTPUTS, Input, inputs_of
from nd_automl.export.labels import check_labels
from nd_automl.export.views import Table
from nd_automl.learners.descent import LEAST_PROBA
from nd_automl.learners.training import Rows
from nd_automl.model.inference import tilt

_MOST_BYTES = 2**31 - 2**20  # protobuf's limit


def as_bytes(model: Any) -> bytes:
    """`model` is a fitted tree or ensemble of catalogue learners."""
    g, inputs, labels = Graph(), inputs_of(model), check_labels(model.classes_)
    tensors = {j: Tensor(g, own.name, np.dtype(own.dtype)) for j, own in inputs.items()}
    example = Rows(_empty_row(inputs), model.nodes_.parts)
    proba, places = _leaf_proba(model, Table(g, tensors, example)), model.nodes_.places
    proba = merit = proba if places is None else proba.take(places)
    if hasattr(model, "recipe_"):
        merit = proba * tilt(model.leaf_weights_, model.recipe_.prior_power)[:, 0]
    chosen = g.ArgMax(merit.take(model.class_leaves_), axis=1, keepdims=0, dtype=np.int64)
    for name, own in zip(
        OUTPUTS, [g.Gather(labels, chosen), proba.take(model.class_leaves_)], strict=True
    ):
        g.nodes.append(helper.make_node("Identity", [own.name], [name]))
    if (size := sum(own.ByteSize() for own in (*g.nodes, *g.constants))) > _MOST_BYTES:
        raise ValueError(f"This model would take {size / 1e9:.1f} GB, and an ONNX file holds 2.")

    def described(name: str, dtype: Any, shape: list[int], meaning: str) -> Any:
        return helper.make_tensor_value_info(name, tensor_type(dtype), ["rows", *shape], meaning)

    outputs = [
        described(OUTPUTS[0], labels.dtype, [], "The predicted class."),
        described(OUTPUTS[1], float, [len(labels)], "In the order of the metadata's classes."),
    ]
    given = [described(own.name, own.dtype, [own.width], own.meaning) for own in inputs.values()]
    domains = {node.domain for node in g.nodes}
    made = helper.make_model(
        helper.make_graph(
            g.nodes, "nested dichotomy", given, outputs, g.constants, value_info=g.hints
        ),
        opset_imports=[helper.make_opsetid(name, OPSETS[name]) for name in sorted(domains)],
        ir_version=8,
        producer_name="nd-automl",
        producer_version=version("nd-automl"),
    )
    helper.set_model_props(made, {"classes": json.dumps(labels.tolist())})
    return made.SerializeToString()


def _leaf_proba(model: Any, table: Table) -> Tensor:
    g, fitted = table.graph, model.nodes_
    if getattr(model, "inference", None) == "deterministic":
        return nodes.one_path(fitted.descent, table)
    if fitted.only_flat is not None:
        return g.Exp(table[fitted.only_flat]).at_least(LEAST_PROBA)
    trees = nodes.probas(fitted.descent, table)
    return g.Sum(*trees) / len(trees)


def _empty_row(inputs: dict[Any, Input]) -> Any:
    if None in inputs:
        return np.zeros((1, inputs[None].width))
    is_date = {j for j, own in inputs.items() if own.kind == kinds.DATE}
    return pd.DataFrame({j: [pd.NaT if j in is_date else np.nan] for j in range(max(inputs) + 1)})
