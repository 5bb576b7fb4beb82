"""The working form of a tree: classes are indices, and a set of them is the bits of an integer.

Python's integers do not overflow, so this holds for any number of classes.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

T = TypeVar("T")

Split = tuple[int, int]
"""The two sides of a node, the smaller one first. It identifies the node in any tree."""

Tree = tuple[Split, ...]
"""A tree's splits, each parent before its children. Equal trees are equal tuples."""

Merges = Sequence[tuple[int, int]]
"""A tree bottom-up: leaves are 0 to n - 1, and merge m joins two nodes into node n + m."""


def group_of(classes: Iterable[int]) -> int:
    return sum(1 << int(index) for index in classes)


def everything(n_classes: int) -> int:
    return (1 << n_classes) - 1


def members(group: int) -> list[int]:
    if group.bit_count() == 1:
        return [group.bit_length() - 1]
    if group.bit_length() > 200:  # with thousands of classes, this is called thousands of times
        octets = np.frombuffer(group.to_bytes(-(-group.bit_length() // 8), "little"), np.uint8)
        return np.flatnonzero(np.unpackbits(octets, bitorder="little").view(bool)).tolist()
    return [index for index, bit in enumerate(reversed(bin(group))) if bit == "1"]


def is_leaf(group: int) -> bool:
    return group & (group - 1) == 0


def make_split(a: int, b: int) -> Split:
    return (a, b) if (a.bit_count(), a & -a) < (b.bit_count(), b & -b) else (b, a)


def make_tree(splits: Iterable[Split]) -> Tree:
    # A superset is the larger integer, so this order puts parents first.
    return tuple(sorted((make_split(*s) for s in splits), key=lambda s: -(s[0] | s[1])))


def children(tree: Tree) -> dict[int, Split]:
    """Each inner node's split, by the group of classes that it divides."""
    return {left | right: (left, right) for left, right in tree}


def joined(merges: Merges, leaves: Iterable[int]) -> list[Split]:
    """The two sides of each merge, where the leaves stand for these groups."""
    groups = list(leaves)
    for a, b in merges:
        groups.append(groups[a] | groups[b])
    return [(groups[a], groups[b]) for a, b in merges]


def as_merges(tree: Sequence[Split], leaves: Iterable[int]) -> Merges:
    node = {leaf: number for number, leaf in enumerate(leaves)}
    merges = []
    for left, right in reversed(tree):
        merges.append((node[left], node[right]))
        node[left | right] = len(node)
    return merges


def renumbered(tree: Tree, places: Sequence[int] | np.ndarray) -> list[Split]:
    """Each split with class i called `places[i]`. The splits and their sides keep their order."""
    merges = as_merges(tree, (1 << index for index in range(len(places))))
    return joined(merges, (1 << int(place) for place in places))[::-1]


def carried(values: Sequence[T], tree: Tree, places: Sequence[int] | np.ndarray) -> list[T]:
    """A value for each split, in the order that the splits have in the renumbered tree."""
    pairs = zip(renumbered(tree, places), values, strict=False)
    return [value for _, value in sorted(pairs, key=lambda pair: -sum(pair[0]))]


def divisions(group: int) -> Iterator[Split]:
    """Every way to split a group in two."""
    rest = side = group & (group - 1)
    while side:
        yield make_split(side, group ^ side)
        side = (side - 1) & rest


def sides(split: Split, n_classes: int) -> np.ndarray:
    """For each class: +1 on the left, -1 on the right, 0 outside the node."""
    signs = np.zeros(n_classes, dtype=np.int8)
    signs[members(split[0])] = 1
    signs[members(split[1])] = -1
    return signs


def walk(tree: Tree) -> Iterator[tuple[int, int]]:
    """Every node's group and depth, leaves included, in reading order."""
    below = children(tree)
    waiting = [(tree[0][0] | tree[0][1], 0)]
    while waiting:
        group, depth = waiting.pop()
        yield group, depth
        waiting += [(side, depth + 1) for side in reversed(below.get(group, ()))]


def in_reading_order(tree: Tree) -> list[Split]:
    below = children(tree)
    return [below[group] for group, _ in walk(tree) if group in below]


def leaf_order(tree: Tree) -> list[int]:
    return [group.bit_length() - 1 for group, _ in walk(tree) if is_leaf(group)]


def subtrees(tree: Tree, group: int) -> list[int]:
    """The fewest subtrees that make up a set of classes."""
    if group == sum(tree[0]):
        return [group]
    return [side for split in tree if sum(split) & ~group for side in split if not side & ~group]
