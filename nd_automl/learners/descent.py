"""From fitted nodes to the classes' probabilities, asking only the nodes that a row may reach."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from nd_automl.learners.banks import BLOCK, Reader
from nd_automl.learners.node_set import NodeSet
from nd_automl.learners.training import Part, Rows
from nd_automl.learners.vertices import Shape, Vertices
from nd_automl.tags import stored
from nd_automl.tree.splits import Split, Tree

UNLIKELY = 1e-4  # less than one in the most classes, so the likeliest class is never skipped
LEAST_PROBA = 1e-300  # of a class that had rows
CERTAIN = 100.0  # as a margin
AT_ONCE_SECONDS = 7e-4  # about what going level by level takes, beside the nodes
_CELLS = 50_000  # vertices times rows at a time, which stay in the processor's cache


class Visits(NamedTuple):
    """Rows at vertices, and the probability with which each gets there."""

    rows: np.ndarray
    vertices: np.ndarray
    masses: np.ndarray

    def only(self, kept: np.ndarray) -> "Visits":
        return Visits(self.rows[kept], self.vertices[kept], self.masses[kept])


@stored("descent")
@dataclass
class Descent:
    """Some trees and their nodes. A subtree that has `unlikely` or less of a row's probability is
    not entered, and its classes share that as they shared the training weight, `totals`."""

    shapes: list[Shape]
    nodes: list[Part]
    totals: np.ndarray
    unlikely: float

    @classmethod
    def of(
        cls, trees: list[Tree], nodes: Mapping[Split, Part], totals: np.ndarray, unlikely: float
    ) -> Self:
        numbers = {split: number for number, split in enumerate(nodes)}
        return cls([Shape.of(tree, numbers) for tree in trees], [*nodes.values()], totals, unlikely)

    @cached_property
    def vertices(self) -> Vertices:
        return Vertices(self.shapes, self.totals)

    @cached_property
    def node_set(self) -> NodeSet:
        return NodeSet(self.nodes, self.vertices.neighbourhoods(BLOCK))

    @property
    def skips(self) -> bool:
        """It depends on the model alone, so a row's answer does not depend on the others."""
        return self.unlikely > 0 and not self.node_set.is_cheap

    def probas(self, rows: Rows) -> Iterator[np.ndarray]:
        """Each tree's probabilities, of shape (classes, rows)."""
        return self._where_likely(rows) if self._picks(rows) else self._everywhere(rows)

    def _picks(self, rows: Rows) -> bool:
        """For a row or two it can be quicker to ask every node, and to ignore the unlikely."""
        return self.skips and len(rows) * self.node_set.seconds > AT_ONCE_SECONDS

    def one_path(self, rows: Rows) -> np.ndarray:
        """Each row's class in a single tree, where each node sends it to its likelier side."""
        ends = self._along_one_path(self.node_set.reader(rows), len(rows))[0]
        return self.vertices.first_class[ends.vertices]

    def likeliest(self, rows: Rows, numbers: np.ndarray) -> np.ndarray:
        """The number of each row's likeliest class in a single tree, and of equals the lowest.

        After one path, only a subtree that holds as much as that path's leaf can have a better one.
        """
        if not self._picks(rows):
            return next(self._everywhere(rows))[np.argsort(numbers)].argmax(axis=0)
        read, vertices = self.node_set.reader(rows), self.vertices
        first, aside = self._along_one_path(read, len(rows))

        def has_hope(visits: Visits) -> np.ndarray:
            return visits.masses >= first.masses.take(visits.rows)

        ends = self._descend(read, aside.only(has_hope(aside)), has_hope)
        leaves = _joined([first, ends.only(has_hope(ends))])
        classes = numbers[vertices.first_class[leaves.vertices]]
        order = np.lexsort((classes, -leaves.masses, leaves.rows))
        return classes[order[np.searchsorted(leaves.rows[order], np.arange(len(rows)))]]

    def _everywhere(self, rows: Rows) -> Iterator[np.ndarray]:
        vertices, n_trees, skips = self.vertices, len(self.shapes), self.skips
        margins, nodes = self.node_set.margins(rows), vertices.node.take(vertices.inner)
        proba = np.empty((*vertices.leaves.shape, len(rows)))
        step = max(16, _CELLS // len(vertices.size))
        for start in range(0, len(rows), step):
            sides = _sides(margins[nodes, start : start + step], axis=1)
            masses = np.ones((len(vertices.size), sides.shape[2]))
            below = masses[n_trees:].reshape(sides.shape)
            for first, last in itertools.pairwise(vertices.borders):
                above = masses.take(vertices.inner[first:last], axis=0)
                above, shares = above[:, None], sides[first:last]
                if skips:
                    shares = np.where(
                        above > self.unlikely, shares, vertices.shares[first:last, :, None]
                    )
                np.multiply(above, shares, out=below[first:last])
            proba[..., start : start + step] = masses.take(vertices.leaves, axis=0)
        np.maximum(proba, LEAST_PROBA, out=proba)
        proba[:, self.totals == 0] = 0
        return iter(proba)

    def _where_likely(self, rows: Rows) -> Iterator[np.ndarray]:
        vertices, (n, k) = self.vertices, (len(rows), len(self.totals))
        roots = self._roots(n)
        ends = self._descend(self.node_set.reader(rows), roots, lambda v: v.masses > self.unlikely)
        # The vertices at which a row ends hold each class of each tree once.
        cells = (vertices.tree[ends.vertices] * n + ends.rows) * k + vertices.start[ends.vertices]
        ends = ends.only(order := np.argsort(cells))
        shares, sizes = ends.masses / vertices.total[ends.vertices], vertices.size[ends.vertices]
        is_whole = (sizes == 1) & (self.totals[vertices.first_class[ends.vertices]] > 0)
        borders = np.searchsorted(cells[order], np.arange(len(self.shapes) + 1) * n * k)
        for places, (first, last) in zip(vertices.places, itertools.pairwise(borders), strict=True):
            proba = shares[first:last].repeat(sizes[first:last]).reshape(n, k).take(places, axis=1)
            proba *= self.totals
            # Dividing and multiplying rounds, and would part classes that `likeliest` finds equal.
            own = first + np.flatnonzero(is_whole[first:last])
            proba[ends.rows[own], vertices.first_class[ends.vertices[own]]] = ends.masses[own]
            yield proba.T

    def _along_one_path(self, read: Reader, n: int) -> tuple[Visits, Visits]:
        """Each row's leaf, in the order of the rows, and the sides that were passed by."""
        visits, leaves, aside = self._roots(n), [], []
        while count := len(visits.rows):
            below = self._children(read, visits)
            turns = count * (below.masses[count:] > below.masses[:count])
            aside.append(below.only(np.arange(count, 2 * count) - turns))
            visits = below.only(np.arange(count) + turns)
            leaves.append(visits.only(~(is_inner := self.vertices.is_inner.take(visits.vertices))))
            visits = visits.only(is_inner)
        ends = _joined(leaves)
        return ends.only(np.argsort(ends.rows)), _joined(aside)

    def _descend(
        self, read: Reader, visits: Visits, enters: Callable[[Visits], np.ndarray]
    ) -> Visits:
        """Down to the leaves, and to the subtrees that are not entered."""
        ends = []
        while True:
            goes = enters(visits) & self.vertices.is_inner.take(visits.vertices)
            ends.append(visits.only(~goes))
            if not len((going := visits.only(goes)).rows):
                return _joined(ends)
            visits = self._children(read, going)

    def _roots(self, n: int) -> Visits:
        roots, rows = np.divmod(np.arange(len(self.shapes) * n), n)
        return Visits(rows, roots, np.ones(len(rows)))

    def _children(self, read: Reader, visits: Visits) -> Visits:
        """All left sides, and then all right ones."""
        rows, vertices, masses = visits
        sides = _sides(read(rows, self.vertices.node.take(vertices)), axis=0)
        left = self.vertices.first_child.take(vertices)
        below = np.concatenate([left, left + 1])
        return Visits(np.concatenate([rows, rows]), below, (masses * sides).ravel())


def _sides(margins: np.ndarray, axis: int) -> np.ndarray:
    """The probabilities of the left and of the right, along a new axis. Neither is 1 minus the
    other, which rounding would make zero."""
    sides = np.empty((*margins.shape[:axis], 2, *margins.shape[axis:]))
    left, right = sides.swapaxes(0, axis)
    odds = np.exp(-np.minimum(np.maximum(margins, -CERTAIN), CERTAIN))
    np.divide(1, odds + 1, out=left)
    np.multiply(odds, left, out=right)
    return sides


def _joined(parts: list[Visits]) -> Visits:
    return Visits(*map(np.concatenate, zip(*parts, strict=True)))
