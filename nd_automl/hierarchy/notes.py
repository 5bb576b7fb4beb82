"""The words beside each node, wherever a tree is drawn."""

import math
from collections.abc import Mapping
from typing import Any

from nd_automl.hierarchy.hierarchy import Hierarchy
from nd_automl.tree.drawing import Note
from nd_automl.tree.splits import is_leaf


def notes_of(nodes: Mapping[int, Mapping[str, Any]], hierarchy: Hierarchy) -> dict[int, Note]:
    """From what is known of each node, by its group: its `learner`, and any of `node_table`."""
    notes = {group: Note(name) for group, name in hierarchy.given_names.items() if is_leaf(group)}
    hard, root = _hard(nodes), max(nodes)
    for group, node in nodes.items():
        support = node.get("support")
        if support is None or math.isnan(support) or group == root:
            support = None
        words = [node.get("name") or hierarchy.name(group)]
        words += [] if support is None else [f"support {support:.2f}"]
        words += [node["learner"], *([f"{node['rows']:,} rows"] if "rows" in node else [])]
        if "accuracy" in node:
            words += [f"accuracy {node['accuracy']:.3f}", f"log-loss {node['log_loss']:.3f}"]
        is_given = group in hierarchy.constraint.groups
        notes[group] = Note(" · ".join(words), support, group in hard, is_given)
    return notes


def _hard(nodes: Mapping[int, Mapping[str, Any]]) -> set[int]:
    """The few nodes that hold well over their share of the validation loss."""
    shares = {group: node.get("loss_share", 0.0) for group, node in nodes.items()}
    worst = sorted(shares, key=shares.__getitem__, reverse=True)[: max(1, len(shares) // 5)]
    return {group for group in worst if shares[group] > 1.5 / len(shares)}
