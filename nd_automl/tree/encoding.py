"""The bijection between trees on n leaves and n - 1 integers.

Leaves are attached in order. Entry i - 1 names the sibling of leaf i among the 2i - 1 nodes that
exist by then: node 0 is leaf 0, node 2j - 1 is leaf j, and node 2j is the parent made for leaf j.
Uniform entries give uniform trees: this is the sampler of Furnas (1984), with the root's edge
counted from the start.
"""

from collections.abc import Sequence

import numpy as np

Merges = Sequence[tuple[int, int]]
"""A tree bottom-up: leaves are 0 to n - 1, and merge m joins two nodes into node n + m."""

_ABOVE_ROOT = -1


def code_sizes(n_leaves: int) -> list[int]:
    """The number of values that each entry can take."""
    return [2 * leaf - 1 for leaf in range(1, n_leaves)]


def random_code(n_leaves: int, rng: np.random.Generator) -> list[int]:
    return rng.integers(np.array(code_sizes(n_leaves), dtype=int)).tolist()


def decode(code: Sequence[int]) -> Merges:
    n_leaves = len(code) + 1
    parent = {0: _ABOVE_ROOT}
    for leaf, sibling in enumerate(code, start=1):
        if sibling not in parent:
            raise ValueError(f"Entry {leaf - 1} must be in 0..{2 * leaf - 2}, got {sibling!r}.")
        parent[2 * leaf] = parent[sibling]
        parent[sibling] = parent[2 * leaf - 1] = 2 * leaf

    merges: list[tuple[int, int]] = []
    first_child: dict[int, int] = {}
    for leaf in range(n_leaves):
        node, above = leaf, parent[max(2 * leaf - 1, 0)]
        while above in first_child:
            merges.append((first_child[above], node))
            node, above = n_leaves + len(merges) - 1, parent[above]
        first_child[above] = node
    return merges


def encode(merges: Merges) -> list[int]:
    # The parent made for leaf j is the node where j stops being the lowest leaf.
    n_leaves = len(merges) + 1
    lowest = list(range(n_leaves))
    name = [max(2 * leaf - 1, 0) for leaf in lowest]
    parent: dict[int, int] = {}
    below: dict[int, set[int]] = {}
    for a, b in merges:
        lowest.append(min(lowest[a], lowest[b]))
        name.append(2 * max(lowest[a], lowest[b]))
        below[name[-1]] = {name[a], name[b]}
        parent[name[a]] = parent[name[b]] = name[-1]

    code = []
    for leaf in range(n_leaves - 1, 0, -1):
        (sibling,) = below[2 * leaf] - {2 * leaf - 1}
        code.append(sibling)
        above = parent[sibling] = parent.get(2 * leaf, _ABOVE_ROOT)
        if above != _ABOVE_ROOT:
            below[above] ^= {2 * leaf, sibling}
    return code[::-1]
