"""A model of format 1 as today's. That was one skops archive, which named our classes by module.

skops reads each such object as its class's name and its attributes, and the tables here say what
it is now.
"""

import io
import json
import zipfile
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from nd_automl import tags
from nd_automl.classifiers.structure import leaves_of
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners.solvers import boosting, cart
from nd_automl.learners.solvers.decision_trees import DecisionTrees, Forest, in_single_precision
from nd_automl.model import FittedNodes
from nd_automl.persistence import own_types

_KINDS = {
    "AutoNDClassifier": "auto",
    "NestedDichotomyClassifier": "single",
    "NestedDichotomyEnsemble": "ensemble",
    "ECOCClassifier": "ecoc",
}
# The classes whose attributes are still their arguments.
_TAGS = {
    "ACND": "acnd", "Affine": "affine", "BestOfK": "best of k", "BHC": "bhc", "Blend": "blend",
    "Blended": "blended node", "Calibrated": "calibrated", "CBND": "cbnd", "Chosen": "chosen",
    "Columns": "columns", "Confusion": "confusion", "Default": "default node",
    "Expansion": "kernel expansion", "Flat": "flat", "FromFlat": "node of flat",
    "Learner": "learner", "Linear": "linear", "NDC": "ndc", "Neighbours": "neighbours",
    "Network": "network", "Node": "node", "OnColumns": "on columns", "Pairwise": "pairwise svm",
    "Pool": "pool", "Pooled": "pooled", "Quadratic": "quadratic", "RandomTree": "random tree",
    "Ranks": "ranks", "Recipe": "recipe", "RPND": "rpnd", "Shares": "shares", "Stump": "stump",
    "TreeSearch": "tree search", "TwoGaussians": "two gaussians", "Wrapped": "own estimator",
}  # fmt: skip


def _forest(
    roots: Any, feature: Any, threshold: Any, children: Any, shares: Any, floor: float
) -> Any:
    trees, old = DecisionTrees.of(roots, feature, in_single_precision(threshold), children)
    return Forest(trees, shares[old], floor).simplest()


_CHANGED: dict[str, Callable[..., Any]] = {
    "Boosted": boosting.from_text,
    "Cart": cart.as_tree,
    "Forest": _forest,
    "FittedNodes": dict,  # its estimator has the rest
    "NestedDichotomy": lambda _labels, _merges, _text: tags.TYPES["dichotomy"](_labels, _merges),
}


_MARK = "an object of format 1"  # begins the tuple that stands for one


def read(archive: zipfile.ZipFile, trusted: Iterable[str]) -> dict[str, Any]:
    """The estimator's state, as `states.restored` takes it."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        for name in archive.namelist():
            content = archive.read(name)
            if name == "schema.json":
                content = json.dumps(json.loads(content, object_hook=_as_tuple)).encode()
            copy.writestr(name, content)
    saved = own_types.loads(buffer.getvalue(), trusted)
    return _state(_upgraded(saved, {}))


def _as_tuple(entry: dict[str, Any]) -> dict[str, Any]:
    name, module = entry.get("__class__"), entry.get("__module__")
    is_ours = isinstance(module, str) and module.startswith("nd_automl.")
    if not is_ours or name not in {*_TAGS, *_CHANGED}:
        return entry
    text = {"__class__": "str", "__module__": "builtins", "__loader__": "JsonNode"}
    names = [text | {"content": json.dumps(own), "is_json": True} for own in (_MARK, name)]
    kind = {"__class__": "tuple", "__module__": "builtins", "__loader__": "TupleNode"}
    return entry | kind | {"content": [*names, entry["content"]]}


def _upgraded(value: Any, done: dict[int, Any]) -> Any:
    """`done` keeps what was shared shared."""
    if type(value) is tuple and value and type(value[0]) is str and value[0] == _MARK:
        if id(value) not in done:
            _, name, attributes = value
            make = _CHANGED.get(name) or tags.TYPES[_TAGS[name]]
            done[id(value)] = value, make(**_upgraded(attributes, done))
        return done[id(value)][1]
    if type(value) in (list, tuple):
        return type(value)(_upgraded(item, done) for item in value)
    if type(value) is dict:
        return {key: _upgraded(item, done) for key, item in value.items()}
    if isinstance(value, BaseEstimator):  # a user's heuristic may hold one of ours
        vars(value).update(_upgraded(vars(value), done))
    return value


def _state(saved: dict[str, Any]) -> dict[str, Any]:
    state = saved["state"] | {name: dict(pairs) for name, pairs in saved["pairs"].items()}
    kind = state["kind"] = _KINDS[saved["kind"]]
    if kind == "auto":
        unknown = {"constraint_cost_": None, "spared_rows_": (), "predict_ms_": None}
        return unknown | state | {"best": _state(state["best"])}
    labels, nodes, trees = state["classes_"].tolist(), state["nodes_"], []
    if kind == "ecoc":
        state["_column_nodes"] = [nodes["splits"].index(split) for split in state.pop("_splits")]
    elif kind == "ensemble":
        trees, places = state.pop("_shapes"), state.pop("_class_leaves")
        known = dict(zip(places, labels, strict=True))
        rest = (own for own in state["trees_"][0].labels if str(own) not in map(str, labels))
        labels = [known[i] if i in known else next(rest) for i in range(len(trees[0]) + 1)]
        state |= {"class_leaves_": np.array(places), "hierarchy_": Hierarchy(labels)}
    else:
        trees, leaves = [state["recipe_"].tree], state["leaves_"]
        state |= {"class_leaves_": leaves_of(labels, leaves), "hierarchy_": Hierarchy(leaves)}
        state["support_"] = []
    # It asked every node about every row, and so it does now.
    totals = state.get("leaf_weights_", np.ones(len(labels)))
    fitted = FittedNodes(**nodes, trees=trees, totals=totals, unlikely=0.0)
    return state | {"nodes_": fitted, "column_kinds_": {}}
