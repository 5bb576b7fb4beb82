"""Banks of nodes, trees and pools as ONNX. Every node is evaluated, and where `Descent` would skip
a subtree, its classes get the same shares as there."""

import itertools
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.export import models
from nd_automl.export.arrays import log_softmax, product
from nd_automl.export.graph import Tensor
from nd_automl.export.views import Table, of_part
from nd_automl.learners import banks
from nd_automl.learners.descent import CERTAIN, LEAST_PROBA, Descent
from nd_automl.learners.nested import Nested
from nd_automl.learners.node_set import NodeSet
from nd_automl.learners.nodes import Flat, Pooled
from nd_automl.learners.specs import MARGIN_LIMIT

_IMPOSSIBLE = -1e4  # a log-probability that is 0 as a probability, but gives no NaN


def _of_node(node: Any, table: Table) -> Tensor:
    X = table[node.view]
    return models.scores(node.model, X if node.columns is None else X.take(node.columns))


@singledispatch
def _of_bank(bank: banks.Bank, table: Table) -> Tensor:
    """A column for each node."""
    return table.graph.hstack([_of_node(node, table) for node in bank.nodes])


@_of_bank.register
def _(bank: banks.FlatBank, table: Table) -> Tensor:
    g, count = table.graph, len(bank.nodes)
    proba = g.Exp(table[bank.nodes[0].key].take(range(bank.sides.shape[1])).at_least(-600))
    masses = product(proba, bank.sides.T)
    return g.Log(masses.take(range(count)) / masses.take(range(count, 2 * count)))


@_of_bank.register
def _(bank: banks.LinearBank, table: Table) -> Tensor:
    return table[bank.nodes[0].view].take(range(len(bank.coef))) @ bank.coef + bank.intercepts


@_of_bank.register
def _(bank: banks.SparseBank, table: Table) -> Tensor:
    view, coef = bank.nodes[0].view, np.concatenate([model.coef for model in bank.models])
    entries = coef, np.concatenate(bank.columns), np.cumsum([0, *map(len, bank.columns)])
    weights = sparse.csc_matrix(entries, (table.width(view), len(bank.nodes)))
    return product(table[view], weights) + bank.intercepts


@_of_bank.register
def _(bank: banks.TreeBank, table: Table) -> Tensor:
    count, X = len(bank.nodes), table[bank.nodes[0].view]
    sums = models.leaf_sums(X, bank.trees, bank.values, np.arange(count).repeat(bank.counts), count)
    return sums if bank.floors is None else models.odds_of_votes(sums, bank.floors)


def _margins(nodes: NodeSet, table: Table) -> Tensor:
    margins = table.zeros() + nodes.biases
    for term in nodes.terms:
        slope, shift, limit, weight = term.factors
        own = (_of_bank(term.bank, table) * slope + shift).clip(-limit, limit) * weight
        margins += table.graph.hstack([own, table.zeros()]).take(term.numbers)
    return margins


def probas(descent: Descent, table: Table) -> list[Tensor]:
    """Each tree's, with a column for each class."""
    g, vertices = table.graph, descent.vertices
    odds = g.Exp(-_margins(descent.node_set, table).clip(-CERTAIN, CERTAIN))
    left = 1 / (odds + 1)
    sides, n_nodes = g.hstack([left, odds * left]), len(descent.nodes)
    levels, start = [table.zeros() + np.ones(len(descent.shapes))], 0
    for first, last in itertools.pairwise(vertices.borders):
        parents, side = vertices.inner[first:last].repeat(2), np.tile([0, 1], last - first)
        above, shares = (
            levels[-1].take(parents - start),
            sides.take(vertices.node[parents] + side * n_nodes),
        )
        if descent.skips:
            shares = (above > descent.unlikely).where(shares, vertices.shares[first:last].ravel())
        levels.append(above * shares)
        start = vertices.first_child[parents[0]]
    masses = g.hstack(levels).at_least(LEAST_PROBA)
    return [masses.take(leaves) * (descent.totals > 0) for leaves in vertices.leaves]


def one_path(descent: Descent, table: Table) -> Tensor:
    """1 for the class at which each row ends, where each node sends it to its likelier side."""
    g, vertices = table.graph, descent.vertices
    goes_right = (_margins(descent.node_set, table) < 0).astype(np.int64)
    at = table.zeros().astype(np.int64)
    following = np.where(vertices.is_inner, vertices.first_child, np.arange(len(vertices.size)))
    for _ in vertices.borders[1:]:
        turn = g.GatherElements(goes_right, g.Gather(vertices.node, at), axis=1)
        at = g.Gather(following, at) + turn * g.Gather(vertices.is_inner.astype(np.int64), at)
    return at.equals(vertices.leaves[0]).astype(float)


@of_part.register
def _(part: Nested, table: Table) -> Tensor:
    g, trees = table.graph, probas(part.descent, table)
    mean = g.Sum(*(g.Log(proba.at_least(LEAST_PROBA)) for proba in trees)) / len(trees)
    return log_softmax(mean + np.where(part.descent.totals > 0, 0, _IMPOSSIBLE))


@of_part.register
def _(part: Flat, table: Table) -> Tensor:
    scores = table.zeros() if part.node is None else _of_node(part.node, table)
    if part.present.sum() == 2:
        scores = scores * [-0.5, 0.5]
    logits = table.graph.hstack([log_softmax(scores), table.zeros() + _IMPOSSIBLE])
    return logits.take(np.where(part.present, np.cumsum(part.present) - 1, -1))


@of_part.register
def _(part: Pooled, table: Table) -> Tensor:
    terms = (table[key].at_least(-2 * MARGIN_LIMIT) * weight for key, weight in part.terms)
    is_seen = np.isfinite(table.example[part.terms[0][0]][:, 0])
    return log_softmax(table.graph.Sum(*terms) + np.where(is_seen, 0, _IMPOSSIBLE))
