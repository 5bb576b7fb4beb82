"""The bijection between trees on n leaves and n - 1 integers.

Leaves are attached in order. Entry i - 1 names the sibling of leaf i among the 2i - 1 nodes that
exist by then: node 0 is leaf 0, node 2j - 1 is leaf j, and node 2j is the parent made for leaf j.
Uniform entries give uniform trees: this is the sampler of Furnas (1984), with the root's edge
counted from the start.

Under a constraint, each polytomy has such a code, with its blocks for leaves. In an order, an entry
also says on which side its leaf goes, and the blocks then take the leaves' places from left to
right. Many codes give one tree there, but each tree has as many (Rémy, 1985).
"""

from collections.abc import Sequence
from itertools import islice

from nd_automl.tree.constraint import Constraint
from nd_automl.tree.splits import Merges, Tree, as_merges, children, joined, make_tree

_ABOVE_ROOT = -1


def code_sizes(n_leaves: int) -> list[int]:
    """The number of values that each entry can take."""
    return [2 * leaf - 1 for leaf in range(1, n_leaves)]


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


def allowed_sizes(constraint: Constraint) -> list[int]:
    """`code_sizes`, for the allowed trees."""
    return [
        2 * size if constraint.in_order and size > 1 else size
        for blocks in constraint.polytomies.values()
        for size in code_sizes(len(blocks))
    ]


def tree_of(code: Sequence[int], constraint: Constraint) -> Tree:
    """Entries wrap around, so any n - 1 integers give an allowed tree."""
    entries = (entry % size for entry, size in zip(code, allowed_sizes(constraint), strict=True))
    splits = []
    for blocks in constraint.polytomies.values():
        own = list(islice(entries, len(blocks) - 1))
        if constraint.in_order:
            merges = decode([entry // 2 for entry in own])
            place = {leaf: i for i, leaf in enumerate(_left_to_right(merges, own))}
            splits += joined(merges, [blocks[place[leaf]] for leaf in range(len(blocks))])
        else:
            splits += joined(decode(own), blocks)
    return make_tree(splits)


def _left_to_right(merges: Merges, code: Sequence[int]) -> list[int]:
    """The leaves, where an odd entry has put its leaf on the left."""
    under = [(leaf, [leaf]) for leaf in range(len(merges) + 1)]
    for a, b in merges:
        (lowest, old), (leaf, new) = sorted((under[a], under[b]))
        under.append((lowest, new + old if code[leaf - 1] % 2 else old + new))
    return under[-1][1]


def code_of(tree: Tree, constraint: Constraint) -> list[int]:
    """A code that gives this allowed tree."""
    below, code = children(tree), []
    for group, blocks in constraint.polytomies.items():
        splits, ends = [below[group]], set(blocks)
        for split in splits:
            splits += [below[side] for side in split if side not in ends]
        code += encode(as_merges(splits, blocks))
    return [2 * entry for entry in code] if constraint.in_order else code
