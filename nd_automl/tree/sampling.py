"""Random trees: section 3 of Melnikov and Hüllermeier (2018)."""

import numpy as np

from nd_automl.tree import encoding
from nd_automl.tree.splits import Tree, grow, make_tree


def from_merges(merges: encoding.Merges, leaves: list[int] | None = None) -> Tree:
    """The splits of a tree given bottom-up. `leaves` gives each leaf's class."""
    groups = [1 << leaf for leaf in leaves or range(len(merges) + 1)]
    for a, b in merges:
        groups.append(groups[a] | groups[b])
    return make_tree((groups[a], groups[b]) for a, b in merges)


def uniform(n_classes: int, rng: np.random.Generator) -> Tree:
    """Every tree is equally likely."""
    return from_merges(encoding.decode(encoding.random_code(n_classes, rng)))


def biased(n_classes: int, rng: np.random.Generator) -> Tree:
    """Every split of a node is equally likely, which favours balanced trees."""

    def divide(classes: list[int]) -> np.ndarray:
        while True:
            chosen = rng.random(len(classes)) < 0.5
            if 0 < chosen.sum() < len(classes):
                return np.array(classes)[chosen]

    return grow(n_classes, divide)
