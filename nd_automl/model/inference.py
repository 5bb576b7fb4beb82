"""From the nodes' probabilities to the classes'. Arrays have shape (classes, rows)."""

from collections.abc import Mapping

import numpy as np

from nd_automl.tree.splits import Split, Tree, everything, is_leaf


def chain_rule(tree: Tree, to_left: Mapping[Split, np.ndarray]) -> np.ndarray:
    """A class's probability is the product of the node probabilities on its path."""
    # A group's probability waits in the row of its highest class, so nothing else is allocated.
    proba = np.empty((len(tree) + 1, len(to_left[tree[0]])))
    proba[-1] = 1
    for split in tree:
        left, right = proba[split[0].bit_length() - 1], proba[split[1].bit_length() - 1]
        if split[0] > split[1]:
            np.copyto(right, left)
        np.multiply(right, to_left[split], out=left)
        right -= left
    return proba


def tilt(totals: np.ndarray, power: float) -> np.ndarray:
    """What each class's probability is multiplied by for a decision. At 1, all classes are even."""
    return (np.where(totals > 0, totals, totals.max()) ** -float(power))[:, None]


def group_masses(tree: Tree, proba: np.ndarray) -> dict[int, np.ndarray]:
    """The probability under every node and leaf."""
    masses = {1 << index: row for index, row in enumerate(proba)}
    for left, right in reversed(tree):
        masses[left | right] = masses[left] + masses[right]
    return masses


def smallest_groups(tree: Tree, proba: np.ndarray, confidence: float) -> list[int]:
    """For each row, the smallest subtree that holds `confidence`; of equals, the likeliest."""
    masses = group_masses(tree, proba)
    root = everything(len(proba))
    groups = [root, *(group for group in masses if group != root)]
    chosen, best = np.zeros(proba.shape[1], dtype=int), np.full(proba.shape[1], len(proba) - 0.5)
    for number, group in enumerate(groups[1:], start=1):
        cost = group.bit_count() - masses[group] / 2
        better = (masses[group] >= confidence - 1e-12) & (cost < best)
        chosen[better], best[better] = number, cost[better]
    return [groups[number] for number in chosen]


def path_to(tree: Tree, leaf: int) -> list[tuple[Split, int]]:
    """Each node from the root down to a leaf, with the side taken."""
    assert is_leaf(leaf)
    return [(split, side) for split in tree for side in split if side & leaf]
