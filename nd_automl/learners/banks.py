"""Like nodes, evaluated together. A bank numbers its nodes from 0, and gives their margins.

One call costs about as much for a thousand rows and nodes as for one, so that a descent's time goes
by its levels, and not by its nodes.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from nd_automl.learners.nodes import FromFlat, Node
from nd_automl.learners.solvers.decision_trees import PATHS, DecisionTrees, odds_of_votes
from nd_automl.learners.solvers.sparse_linear import as_sparse
from nd_automl.learners.training import Rows, ranges, take
from nd_automl.tree.splits import members

Reader = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From pairs of a row's number and a node's, to their margins."""

BLOCK = 32  # sparse nodes whose weights lie together
_MOST_PACKED = 100_000_000  # weights and places in blocks


class Bank:
    """It must give `margins` or `reader`, and gets the other."""

    is_cheap: ClassVar[bool] = False  # it would take longer to pick among its nodes

    seconds = 0.0  # about what all its nodes take for one more row

    def __init__(self, nodes: list[Any], groups: np.ndarray) -> None:
        """Nodes with the same number in `groups` are mostly asked about the same rows."""
        self.nodes = nodes

    def margins(self, rows: Rows) -> np.ndarray:
        """Of shape (nodes, rows)."""
        numbers, at = np.divmod(np.arange(len(self.nodes) * len(rows)), len(rows))
        return self.reader(rows)(at, numbers).reshape(len(self.nodes), -1)

    def reader(self, rows: Rows) -> Reader:
        margins = self.margins(rows)
        return lambda at, numbers: margins[numbers, at]


class OneByOne(Bank):
    """Nodes that have nothing to gain from each other. Each gets only the rows that reach it."""

    seconds = math.inf

    def margins(self, rows: Rows) -> np.ndarray:
        return np.array([node.apply(rows) for node in self.nodes])

    def reader(self, rows: Rows) -> Reader:
        def read(at: np.ndarray, numbers: np.ndarray) -> np.ndarray:
            order, margins = np.argsort(numbers, kind="stable"), np.empty(len(at))
            for own in np.split(order, np.flatnonzero(np.diff(numbers[order])) + 1):
                node = self.nodes[numbers[own[0]]]
                margins[own] = node.scores(take(node.input(rows), at[own]))
            return margins

        return read


class FlatBank(Bank):
    """Nodes that sum one flat model's probabilities."""

    is_cheap = True

    def __init__(self, nodes: list[FromFlat], groups: np.ndarray) -> None:
        super().__init__(nodes, groups)
        sides = [members(node.split[side]) for side in (0, 1) for node in nodes]
        classes, starts = np.concatenate(sides), np.cumsum([0, *map(len, sides)])
        self.sides = sparse.csr_matrix((np.ones(len(classes)), classes, starts))

    def margins(self, rows: Rows) -> np.ndarray:
        log_proba = rows[self.nodes[0].key][: self.sides.shape[1]]
        masses = self.sides @ np.exp(np.maximum(log_proba, -600))
        return np.log(masses[: len(self.nodes)] / masses[len(self.nodes) :])


class LinearBank(Bank):
    """Linear nodes on one view, as one matrix."""

    is_cheap = True

    def __init__(self, nodes: list[Node], groups: np.ndarray) -> None:
        super().__init__(nodes, groups)
        models: list[Any] = [node.model for node in nodes]
        columns = [_columns(n, np.arange(len(m.coef))) for n, m in zip(nodes, models, strict=True)]
        self.coef = np.zeros((1 + max(own.max() for own in columns), len(nodes)))
        for number, (own, model) in enumerate(zip(columns, models, strict=True)):
            self.coef[own, number] = model.coef
        self.intercepts = np.array([model.intercept for model in models], float)

    def margins(self, rows: Rows) -> np.ndarray:
        X = self.nodes[0].input(rows)
        X = X if X.shape[1] == len(self.coef) else X[:, : len(self.coef)]
        return (X @ self.coef + self.intercepts).T


class SparseBank(OneByOne):
    """Sparse linear nodes on one view, in blocks of neighbours.

    A block is a dense matrix over the columns that any of its nodes uses. A row's entries cost
    little more for a whole block than for one node, and most rows need two or three blocks.
    """

    def __init__(self, nodes: list[Node], groups: np.ndarray) -> None:
        super().__init__(nodes, groups)
        self.models: list[Any] = [node.model for node in nodes]
        self.columns = [_columns(n, m.columns) for n, m in zip(nodes, self.models, strict=True)]
        self.intercepts = np.array([model.intercept for model in self.models])
        self.width = 1 + max(own.max(initial=0) for own in self.columns)
        self.blocks, self.slots = _in_blocks(groups)
        self.packed = self._packed()
        if self.packed is not None:
            self.seconds = 1.5e-7 * len(nodes)

    def margins(self, rows: Rows) -> np.ndarray:
        return super().margins(rows) if self.packed is None else Bank.margins(self, rows)

    def reader(self, rows: Rows) -> Reader:
        if self.packed is None:
            return super().reader(rows)
        X, (places, weights) = as_sparse(self.nodes[0].input(rows)), self.packed
        indices, lengths = np.minimum(X.indices, self.width), np.diff(X.indptr)
        is_known = np.zeros(X.shape[0] * len(places), bool)
        known = np.empty((len(is_known), BLOCK), np.float32)

        def products(blocks: np.ndarray, at: np.ndarray) -> np.ndarray:
            if len(at) == X.shape[0] and blocks[0] == blocks[-1]:  # as at a root
                moved = X.data, places[blocks[0]].take(indices), X.indptr
            else:
                entries, starts = ranges(X.indptr.take(at), counts := lengths.take(at))
                columns = (blocks * places.shape[1]).repeat(counts)
                columns += indices.take(entries)
                moved = X.data.take(entries), places.take(columns), starts.astype(np.int32)
            return sparse.csr_array(moved, (len(at), len(weights))) @ weights

        def read(at: np.ndarray, numbers: np.ndarray) -> np.ndarray:
            cells = self.blocks.take(numbers) * X.shape[0] + at
            if len(new := cells[~is_known.take(cells)]):
                new.sort()
                new = new[np.append(True, new[1:] > new[:-1])]
                known[new], is_known[new] = products(*np.divmod(new, X.shape[0])), True
            found = known.take(cells * BLOCK + self.slots.take(numbers))
            return found + self.intercepts.take(numbers)

        return read

    def _packed(self) -> tuple[np.ndarray, np.ndarray] | None:
        """For each block and column its row of the weights, of which row 0 is zero."""
        shape = self.blocks.max() + 1, self.width + 1
        if shape[0] * shape[1] > _MOST_PACKED:
            return None
        places = np.zeros(shape, np.int32)
        for block, columns in zip(self.blocks, self.columns, strict=True):
            places[block, columns] = 1
        used = np.flatnonzero(places)
        if places.size + len(used) * BLOCK > _MOST_PACKED:
            return None
        places.put(used, np.arange(1, len(used) + 1))
        weights = np.zeros((len(used) + 1, BLOCK), np.float32)
        for number, (columns, model) in enumerate(zip(self.columns, self.models, strict=True)):
            weights[places[self.blocks[number]].take(columns), self.slots[number]] = model.coef
        return places, weights


def _in_blocks(groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's block and its place there. A block takes whole groups while they fit."""
    places, count, sizes = np.empty(len(groups), int), 0, np.bincount(groups)
    for own in np.split(np.argsort(groups, kind="stable"), sizes.cumsum()[:-1]):
        count += -count % BLOCK * (count % BLOCK + len(own) > BLOCK)
        places[own], count = count + np.arange(len(own)), count + len(own)
    return np.divmod(places, BLOCK)


class TreeBank(Bank):
    """Nodes that are sums of decision trees on one view, as one set of trees."""

    def __init__(self, nodes: list[Node], groups: np.ndarray) -> None:
        super().__init__(nodes, groups)
        models: list[Any] = [node.model for node in nodes]
        self.trees = DecisionTrees.joining([
            replace(model.trees, feature=_columns(node, model.trees.feature))
            for node, model in zip(nodes, models, strict=True)
        ])  # fmt: skip
        self.values = np.concatenate([model.values for model in models])
        self.counts = np.array([len(model.trees.roots) for model in models])
        self.seconds = 4e-8 * self.counts.sum()
        self.firsts = np.cumsum(self.counts) - self.counts
        self.floors = None if models[0].floor is None else np.array([m.floor for m in models])

    def reader(self, rows: Rows) -> Reader:
        X = self.trees.readable(self.nodes[0].input(rows))
        step = max(1, PATHS // int(self.counts.max()))

        def sums(at: np.ndarray, numbers: np.ndarray) -> np.ndarray:
            counts = self.counts.take(numbers)
            trees, starts = ranges(self.firsts.take(numbers), counts)
            leaves = self.trees.leaves(X, at.repeat(counts), self.trees.roots.take(trees))
            return np.add.reduceat(self.values.take(leaves), starts[:-1])

        def read(at: np.ndarray, numbers: np.ndarray) -> np.ndarray:
            order, found = np.argsort(numbers), np.empty(len(at))  # a node's trees stay in cache
            for start in range(0, len(at), step):
                own = order[start : start + step]
                found[own] = sums(at.take(own), numbers.take(own))
            return found if self.floors is None else odds_of_votes(found, self.floors.take(numbers))

        return read


def _columns(node: Node, own: np.ndarray) -> np.ndarray:
    """A model's columns as the view's."""
    return own if node.columns is None else node.columns[own]
