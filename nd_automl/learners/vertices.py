"""Trees over the classes as arrays, for going down them a level at a time."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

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

        self.node = np.zeros(len(depth), np.intp)
        self.node[inner] = nodes[self.tree[inner], place[inner]]

        self.first_class = orders[self.tree, self.start]
        self.places = np.argsort(orders, axis=1)  # of each class, in each tree's order
        self.leaves = np.empty((n_trees, k), np.intp)
        leaves = np.flatnonzero(~self.is_inner)
        self.leaves[self.tree[leaves], self.first_class[leaves]] = leaves
        self.total = np.maximum(totals[self.first_class], 1e-100)  # the training weight below
        for first, last in reversed([*zip(self.borders, self.borders[1:], strict=False)]):
            left = self.first_child[inner[first:last]]
            self.total[inner[first:last]] = self.total[left] + self.total[left + 1]

        # What each vertex has of its parent's weight, and so of its probability if that is skipped.
        self.shares = self.total[n_trees:].reshape(-1, 2) / self.total[inner, None]

    def neighbourhoods(self, size: int) -> np.ndarray:
        """For each fitted node, a number that it shares with up to `size` nodes next to it in a
        tree. Each such group takes the heaviest nodes below its first."""
        groups, tops = np.zeros(self.node.max() + 1, int), list(range(len(self.leaves)))
        for number, top in enumerate(tops):
            border = [(0.0, top)]
            for _ in range(min(size, self.size[top] - 1)):
                groups[self.node[vertex := heapq.heappop(border)[1]]] = number
                for child in self.first_child[vertex], self.first_child[vertex] + 1:
                    if self.is_inner[child]:
                        heapq.heappush(border, (-self.total[child], child))
            tops += [vertex for _, vertex in border]
        return groups
