"""Random trees: section 3 of Melnikov and Hüllermeier (2018), among the allowed ones."""

import numpy as np

from nd_automl.tree import encoding
from nd_automl.tree.constraint import Blocks, Constraint
from nd_automl.tree.splits import Tree


def uniform(constraint: Constraint, rng: np.random.Generator) -> Tree:
    """Every tree is equally likely."""
    return encoding.tree_of(rng.integers(encoding.allowed_sizes(constraint)).tolist(), constraint)


def biased(constraint: Constraint, rng: np.random.Generator) -> Tree:
    """Every split of a node is equally likely, which favours balanced trees."""

    def cut(blocks: Blocks) -> Blocks:
        if constraint.in_order:
            return blocks[: rng.integers(1, len(blocks))]
        while True:
            chosen = np.flatnonzero(rng.random(len(blocks)) < 0.5)
            if 0 < len(chosen) < len(blocks):
                return [blocks[i] for i in chosen]

    return constraint.grow(cut)


def balanced(constraint: Constraint, rng: np.random.Generator) -> Tree:
    """Every node has random halves, as near as its blocks allow."""

    def cut(blocks: Blocks) -> Blocks:
        if not constraint.in_order:
            blocks = [blocks[i] for i in rng.permutation(len(blocks))]
        sizes = np.cumsum([block.bit_count() for block in blocks])
        return blocks[: 1 + abs(2 * sizes[:-1] - sizes[-1]).argmin()]

    return constraint.grow(cut)
