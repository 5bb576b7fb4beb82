"""Small changes to a tree. Most splits survive a move, so most nodes need no new fit."""

import numpy as np

from nd_automl.tree.constraint import Constraint
from nd_automl.tree.splits import Tree, children, make_tree

Move = tuple[int, int]
"""A subtree to prune, and the node whose sibling it becomes."""


def apply(tree: Tree, move: Move) -> Tree:
    subtree, target = move
    splits = [(subtree, target)]
    for left, right in tree:
        if subtree in (left, right):
            continue
        if (left | right) & ~subtree:
            left, right = left & ~subtree, right & ~subtree
            if target & ~left == 0:
                left |= subtree
            elif target & ~right == 0:
                right |= subtree
        splits.append((left, right))
    return make_tree(splits)


def nni(tree: Tree, constraint: Constraint) -> list[Move]:
    """Nearest-neighbour interchanges: a subtree joins its uncle. Each changes two nodes."""
    below = children(tree)
    return [
        (subtree, uncle)
        for split in tree
        for parent, uncle in (split, split[::-1])
        for subtree in below.get(parent, ())
        if constraint.allows_group(subtree | uncle)
    ]


def spr(tree: Tree, subtree: int, constraint: Constraint) -> list[Move]:
    """Subtree pruning and regrafting: every other place for one subtree."""
    sibling = next(sum(split) - subtree for split in tree if subtree in split)
    places = {group & ~subtree for split in tree for group in (*split, sum(split))}
    return [
        (subtree, place)
        for place in sorted(places - {0, sibling})
        if constraint.allows_group(place | subtree) and constraint.allows_group(place)
    ]


def random_neighbour(tree: Tree, constraint: Constraint, rng: np.random.Generator) -> Tree:
    """One move away, by NNI or SPR with equal chance. Another tree must be allowed."""
    moves = nni(tree, constraint)
    if rng.random() < 0.5:
        moves = spr(tree, tree[rng.integers(len(tree))][rng.integers(2)], constraint) or moves
    return apply(tree, moves[rng.integers(len(moves))])
