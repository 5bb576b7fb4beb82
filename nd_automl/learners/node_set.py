"""Any list of fitted nodes as a few banks, and the weights that turn their margins into its."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from nd_automl.learners import banks
from nd_automl.learners.banks import Bank, Reader
from nd_automl.learners.calibration import Calibrated
from nd_automl.learners.margins import Linear
from nd_automl.learners.nodes import Blended, Default, FromFlat, Node
from nd_automl.learners.solvers.decision_trees import TreeSum
from nd_automl.learners.solvers.sparse_linear import SparseLinear
from nd_automl.learners.solvers.stump import Stump
from nd_automl.learners.specs import MARGIN_LIMIT
from nd_automl.learners.training import Part, Rows

_NODE_SECONDS = 5e-8  # for each row, beside its bank's


def bank_for(node: Part) -> tuple[type[Bank], Hashable]:
    """The kind of bank that takes a node, and what its nodes must have in common."""
    match node:
        case FromFlat(key):
            return banks.FlatBank, key
        case Node(Linear(), view):
            return banks.LinearBank, view
        case Node(SparseLinear(), view):
            return banks.SparseBank, view
        case Node(TreeSum(trees, _, floor), view):
            return banks.TreeBank, (view, trees.threshold.dtype, floor is None)
    return banks.OneByOne, None


def bare(node: Any) -> tuple[Part, float, float]:
    """A node as banks know it, and the slope and the shift that calibrate it."""
    match node:
        case Node(Calibrated(model, slope, shift)):
            return bare(replace(node, model=model))[0], slope, shift
        case Node(Stump() as stump):
            return replace(node, model=stump.as_tree()), 1.0, 0.0
    return node, 1.0, 0.0


class Term:
    """What one bank adds to the nodes that `owners` lists."""

    def __init__(self, bank: Bank, owners: list[int], factors: list[Any], n_nodes: int) -> None:
        self.bank, self.owners = bank, np.array(owners)
        self.numbers = np.full(n_nodes, -1)  # in the bank
        self.numbers[owners] = range(len(owners))
        self.is_everywhere = len(owners) == n_nodes
        self.factors = np.array(factors).T  # slopes, shifts, limits and weights
        self.is_plain = set(factors) == {(1, 0, math.inf, 1)}

    def weighed(self, margins: np.ndarray, numbers: Any) -> np.ndarray:
        if self.is_plain:
            return margins
        slope, shift, limit, weight = self.factors[:, *numbers]
        return weight * np.minimum(np.maximum(slope * margins + shift, -limit), limit)


class NodeSet:
    def __init__(self, nodes: list[Part], groups: np.ndarray | None = None) -> None:
        groups = np.zeros(len(nodes), int) if groups is None else groups
        self.biases = np.zeros(len(nodes))
        found: dict[Any, list[Any]] = defaultdict(list)
        for owner, node in enumerate(nodes):
            terms = [(node, 1.0)]
            if isinstance(node, Default):
                terms, self.biases[owner] = [], node.margin
            elif isinstance(node, Blended):
                terms, self.biases[owner] = node.terms, node.bias
            limit, taken = MARGIN_LIMIT if terms[1:] else math.inf, Counter[Any]()
            for term, weight in terms:
                term, slope, shift = bare(term)
                taken[key := bank_for(term)] += 1  # a bank has one term for each node at most
                found[key, taken[key]].append((term, owner, (slope, shift, limit, weight)))
        self.terms = []
        for ((kind, _), _), own in found.items():
            members, owners, factors = map(list, zip(*own, strict=True))
            self.terms.append(Term(kind(members, groups[owners]), owners, factors, len(nodes)))
        self.seconds = _NODE_SECONDS * len(nodes) + sum(term.bank.seconds for term in self.terms)
        self.is_cheap = all(term.bank.is_cheap for term in self.terms)

    def margins(self, rows: Rows) -> np.ndarray:
        """Of shape (nodes, rows)."""
        margins = self.biases[:, None].repeat(len(rows), axis=1)
        for term in self.terms:
            owners = slice(None) if term.is_everywhere else term.owners
            margins[owners] += term.weighed(term.bank.margins(rows), (slice(None), None))
        return margins

    def reader(self, rows: Rows) -> Reader:
        readers = [(term, term.bank.reader(rows)) for term in self.terms]

        def read(at: np.ndarray, nodes: np.ndarray) -> np.ndarray:
            margins = self.biases.take(nodes)
            for term, reader in readers:
                if term.is_everywhere:
                    margins += term.weighed(reader(at, nodes), (nodes,))
                elif len(has := np.flatnonzero(term.numbers.take(nodes) >= 0)):
                    numbers = term.numbers.take(nodes[has])
                    margins[has] += term.weighed(reader(at[has], numbers), (numbers,))
            return margins

        return read
