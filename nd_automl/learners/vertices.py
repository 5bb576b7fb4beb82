"""Trees over the classes as arrays, for going down them a level at a time."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from nd_automl.learners.banks import BLOCK_DEPTH
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, Tree, in_reading_order, leaf_order


@stored("shape")
@dataclass
class Shape:
    """One tree. With the classes in the order of its leaves, each node holds a run of them."""

    order: np.ndarray
    left_sizes: np.ndarray  # of each node, in reading order
    nodes: np.ndarray  # and its number among the fitted nodes, which trees may share

    @classmethod
    def of(cls, tree: Tree, numbers: Mapping[Split, int]) -> Self:
        splits = in_reading_order(tree)
        sizes = np.array([left.bit_count() for left, _ in splits])
        return cls(np.array(leaf_order(tree)), sizes, np.array([numbers[s] for s in splits]))


class Vertices:
    """The inner nodes and leaves of some trees: the roots, then each level, siblings together."""

    def __init__(self, shapes: list[Shape], totals: np.ndarray) -> None:
        orders, sizes, nodes = (
            np.array([getattr(shape, name) for shape in shapes])
            for name in ("order", "left_sizes", "nodes")
        )
        n_trees, k = orders.shape
        # For each vertex: its tree, its place in that tree's reading order, and its run of leaves.
        level = np.zeros((4, n_trees), np.intp)
        level[0], level[3], levels = range(n_trees), k, []
        while level.size:
            levels.append(level)
            tree, place, start, size = level[:, level[3] > 1]
            if not ((left := sizes[tree, place]) > 0).all() or (left >= size).any():
                raise ValueError("A tree's sizes do not add up.")  # they may come from a file
            sides = [tree, place + 1, start, left], [tree, place + left, start + left, size - left]
            level = np.stack(sides, axis=2).reshape(4, -1)
        self.tree, place, self.start, self.size = np.hstack(levels)
        depth = np.repeat(np.arange(len(levels)), [own.shape[1] for own in levels])

        self.is_inner = self.size > 1
        self.inner = inner = np.flatnonzero(self.is_inner)
        self.first_child = n_trees + 2 * (np.cumsum(self.is_inner) - 1)
        # Each level's inner nodes, as a run of `inner`.
        self.borders = np.searchsorted(depth[inner], np.arange(len(levels))).tolist()

        # The fitted nodes are renumbered so that a few levels of one subtree lie together.
        given = nodes[self.tree[inner], place[inner]]
        near = given[np.lexsort((place[inner], self.tree[inner], depth[inner] // BLOCK_DEPTH))]
        self.node_order = near[np.sort(np.unique(near, return_index=True)[1])]
        self.node = np.zeros(len(depth), np.intp)
        self.node[inner] = np.argsort(self.node_order)[given]

        self.first_class = orders[self.tree, self.start]
        self.places = np.argsort(orders, axis=1)  # of each class, in each tree's order
        self.leaves = np.empty((n_trees, k), np.intp)
        leaves = np.flatnonzero(~self.is_inner)
        self.leaves[self.tree[leaves], self.first_class[leaves]] = leaves
        self.total = np.maximum(totals[self.first_class], 1e-100)  # the training weight below
        for first, last in reversed([*zip(self.borders, self.borders[1:], strict=False)]):
            left = self.first_child[inner[first:last]]
            self.total[inner[first:last]] = self.total[left] + self.total[left + 1]
