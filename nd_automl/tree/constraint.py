"""Which trees are allowed. Heuristics, moves and the encoding all ask this one value."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from nd_automl.tree.splits import (
    Split,
    Tree,
    divisions,
    everything,
    group_of,
    is_leaf,
    make_split,
    make_tree,
    members,
)

Blocks = list[int]
"""Groups that no node may divide until they stand alone. Under an order, they are in it."""


@dataclass(frozen=True)
class Constraint:
    """Each of `groups` must be a subtree and, with an `order`, each subtree a run of it.

    That is a tree whose nodes, the polytomies, may have any number of children. An allowed tree
    resolves each of them by itself. With neither, there is one polytomy, and every tree is allowed.
    """

    n_classes: int
    groups: frozenset[int] = frozenset()
    order: tuple[int, ...] | None = None

    @property
    def in_order(self) -> bool:
        return self.order is not None

    @property
    def is_free(self) -> bool:
        return len(self.polytomies) == 1 and not self.in_order

    @cached_property
    def polytomies(self) -> dict[int, Blocks]:
        """The blocks of each group and, last, of the root. Smaller groups come first."""
        top, found = [1 << index for index in range(self.n_classes)], {}
        for group in sorted({*self.groups, everything(self.n_classes)}):
            if not is_leaf(group):
                classes = sorted(members(group), key=self._ranks.__getitem__)
                found[group] = list(dict.fromkeys(top[index] for index in classes))
                for index in classes:
                    top[index] = group
        return found

    @cached_property
    def _ranks(self) -> np.ndarray:
        return np.argsort(self.order or range(self.n_classes))

    def allows_group(self, group: int) -> bool:
        """Whether some allowed tree has it."""
        if self.in_order and np.ptp(self._ranks[members(group)]) >= group.bit_count():
            return False
        return all(group & own in (0, group, own) for own in self.groups)

    @cached_property
    def n_trees(self) -> int:
        """(2m - 3)!! ways for each polytomy of m blocks or, in order, a Catalan number."""
        return math.prod(
            math.comb(2 * m - 2, m - 1) // m if self.in_order else math.prod(range(1, 2 * m - 2, 2))
            for m in map(len, self.polytomies.values())
        )

    @property
    def n_splits(self) -> int:
        """The distinct nodes of all trees: for seven classes 966 or, in order, 56."""
        return sum(
            math.comb(m + 1, 3) if self.in_order else (3**m + 1) // 2 - 2**m
            for m in map(len, self.polytomies.values())
        )

    def nodes(self) -> Iterator[tuple[int, list[Split]]]:
        """Every allowed group with its allowed splits, after all the groups inside it."""
        for blocks in self.polytomies.values():
            m = len(blocks)
            if self.in_order:
                for run in (blocks[i : i + n] for n in range(2, m + 1) for i in range(m - n + 1)):
                    cuts = range(1, len(run))
                    yield sum(run), [make_split(sum(run[:c]), sum(run[c:])) for c in cuts]
                continue
            unions = [sum(blocks[i] for i in members(some)) for some in range(2**m)]
            for some in (some for some in range(2**m) if not is_leaf(some)):
                yield unions[some], [make_split(unions[a], unions[b]) for a, b in divisions(some)]

    def resolve(self, join: Callable[[Blocks], Iterable[Split]]) -> Tree:
        """The tree in which `join` gives the splits among a polytomy's three or more blocks."""
        return make_tree(
            split
            for blocks in self.polytomies.values()
            for split in (join(blocks) if blocks[2:] else [(blocks[0], blocks[1])])
        )

    def grow(self, cut: Callable[[Blocks], Iterable[int]]) -> Tree:
        """Build a tree top-down. `cut` returns one side of the three or more blocks it gets."""

        def join(blocks: Blocks) -> Iterator[Split]:
            waiting = [blocks]
            while waiting:
                if len(blocks := waiting.pop()) > 1:
                    side = sum(cut(blocks)) if blocks[2:] else blocks[0]
                    yield side, sum(blocks) - side
                    waiting += [b for b in blocks if b & side], [b for b in blocks if not b & side]

        return self.resolve(join)

    def grow_toward(self, divide: Callable[[list[int]], Iterable[int]]) -> Tree:
        """The same, for a rule that picks any classes. Each node gets the nearest allowed split."""

        def cut(blocks: Blocks) -> Blocks:
            side = group_of(divide(members(group := sum(blocks))))
            return self._nearest_side(blocks, side, group - side)

        return self.grow(cut)

    def _nearest_side(self, blocks: Blocks, left: int, right: int) -> Blocks:
        for_left = np.array([(block & left).bit_count() for block in blocks])
        votes = for_left + [(block & right).bit_count() for block in blocks]
        if self.in_order:
            surplus = np.cumsum(for_left - votes * for_left.sum() / max(votes.sum(), 1))
            return blocks[: 1 + abs(surplus[:-1]).argmax()]
        if not votes.all():
            return [blocks[votes.argmin()]]
        count = np.count_nonzero(2 * for_left > votes) % len(blocks) or len(blocks) // 2
        return [blocks[i] for i in np.argsort(-for_left / votes, kind="stable")[:count]]

    def among(self, classes: Sequence[int]) -> Self:
        """The constraint on some classes, which are numbered anew."""
        place = {old: new for new, old in enumerate(classes)}
        groups = (group_of(place[c] for c in members(g) if c in place) for g in self.groups)
        order = self.order and tuple(place[c] for c in self.order if c in place)
        return type(self)(len(classes), frozenset(groups) - {0}, order)

    def completed(self, tree: Tree, classes: Sequence[int]) -> Tree:
        """A tree `among` some classes, with the others hung as high as they may be."""
        if len(classes) == self.n_classes:
            return tree
        splits = [[group_of(classes[c] for c in members(s)) for s in split] for split in tree]

        def cut(blocks: Blocks) -> Blocks:
            group = sum(blocks)
            left, right = next((s for s in splits if s[0] & group and s[1] & group), (group, 0))
            return self._nearest_side(blocks, left & group_of(classes), right)

        return self.grow(cut)
