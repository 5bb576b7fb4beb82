"""Each learner's fitted model as ONNX. Its scores have one column, or one for each class."""

from functools import singledispatch
from typing import Any

import numpy as np
from onnx import numpy_helper
from scipy import sparse

from nd_automl.export.arrays import product, scattered
from nd_automl.export.graph import Tensor
from nd_automl.learners.calibration import Calibrated
from nd_automl.learners.margins import TINY, Linear
from nd_automl.learners.solvers import gaussian, kernels, neighbours
from nd_automl.learners.solvers.decision_trees import DecisionTrees, Forest, TreeSum
from nd_automl.learners.solvers.network import Network
from nd_automl.learners.solvers.sparse_linear import Bayes, SparseLinear
from nd_automl.learners.solvers.tuned_svm import OnColumns


@singledispatch
def scores(model: Any, X: Tensor) -> Tensor:
    raise ValueError(f"A {type(model).__name__} cannot be exported.")


def _as_scores(logits: Tensor, k: int) -> Tensor:
    return logits.take([1]) - logits.take([0]) if k == 2 else logits


def _from_proba(proba: Tensor, k: int, floor: float) -> Tensor:
    return _as_scores(proba.graph.Log((proba + floor).at_least(TINY)), k)


def _as_matrix(coef: np.ndarray) -> np.ndarray:
    return coef if coef.ndim == 2 else coef[:, None]


@scores.register
def _(model: Calibrated, X: Tensor) -> Tensor:
    return scores(model.model, X) * model.slope + model.bias


@scores.register
def _(model: OnColumns, X: Tensor) -> Tensor:
    return scores(model.model, X.take(model.columns))


@scores.register
def _(model: Linear, X: Tensor) -> Tensor:
    return product(X, _as_matrix(model.coef)) + model.intercept


@scores.register
def _(model: SparseLinear, X: Tensor) -> Tensor:
    return product(X.take(model.columns), _as_matrix(model.coef)) + model.intercept


@scores.register
def _(model: Bayes, X: Tensor) -> Tensor:
    X = X.at_least(0)
    logits = product(X, model.gains) + X.sum() * model.unseen + model.priors
    return _as_scores(logits, len(model.priors))


@scores.register
def _(model: Network, X: Tensor) -> Tensor:
    for layer, bias in zip(model.layers[:-1], model.biases, strict=False):
        X = (product(X, layer) + bias).at_least(0)
    return product(X, model.layers[-1]) + model.biases[-1]


@scores.register
def _(model: gaussian.TwoGaussians, X: Tensor) -> Tensor:
    gaps = X @ model.direction[:, None] - model.means
    density = -(gaps * gaps / model.variances + np.log(model.variances)) / 2
    return _as_scores(density + np.log(model.priors), 2)


@scores.register
def _(model: gaussian.Quadratic, X: Tensor) -> Tensor:
    g, (k, d) = X.graph, model.means.shape
    whites = ((X - mean) @ own for mean, own in zip(model.means, model.whiteners, strict=True))
    distances = g.hstack([(white * white).sum() for white in whites])
    return _as_scores(model.offsets - g.Log(distances / model.tail + 1) * ((model.tail + d) / 2), k)


def _squared_distances(X: Tensor, rows: Any, width: int | None = None) -> Tensor:
    """X has the first `width` columns of `rows`, and zeros beyond."""
    rows = rows.astype(float)
    squares = np.asarray((rows.multiply(rows) if sparse.issparse(rows) else rows**2).sum(axis=1))
    return (product(X, rows[:, :width].T) * -2 + squares.ravel() + (X * X).sum()).at_least(0)


@scores.register
def _(model: kernels.Expansion, X: Tensor) -> Tensor:
    g, scaled = X.graph, _squared_distances(X, model.centres) * model.gamma
    if model.root:
        scaled = g.Sqrt(scaled)
    kernel = (scaled + 1) * g.Exp(-scaled) if model.root else g.Exp(-scaled)
    return kernel @ _as_matrix(model.coef) + model.intercept


@scores.register
def _(model: kernels.Pairwise, X: Tensor) -> Tensor:
    g, (edges, first, second), k = X.graph, model.layout, len(model.counts)
    kernel = g.Exp(_squared_distances(X, model.centres) * -model.gamma)
    votes = g.hstack([kernel.take(range(a, b)) @ model.coef[:, a:b].T for a, b in edges])
    margins = votes.take(first * (k - 1) + second - 1) + votes.take(second * (k - 1) + first)
    odds = g.Exp(-((margins + model.intercept) * kernels.PAIR_SLOPE).clip(-50, 50))
    against = np.argsort(np.concatenate([first, second]), kind="stable").reshape(k, k - 1)
    return -g.Log(g.hstack([odds, 1 / odds]).take(against).sum(2, keepdims=False) + 1)


@scores.register
def _(model: neighbours.Neighbours, X: Tensor) -> Tensor:
    g, k = X.graph, int(model.y.max()) + 1
    squares = _squared_distances(X, model.X, model.X.shape[1] - model.is_nudged)
    squares, nearest = g.TopK(squares, [model.count], largest=0, n_outputs=2)
    distances = g.Sqrt(squares)
    reach = distances + distances.take([-1]) * 0.1 + 1e-6
    say = g.Gather(model.weights, nearest) / (reach * reach)
    votes = scattered(say, g.Gather(model.y, nearest), k)
    return _from_proba(votes / votes.sum(), k, model.floor)


@scores.register
def _(model: neighbours.CosineNeighbours, X: Tensor) -> Tensor:
    g, k = X.graph, int(model.y.max()) + 1
    cosines = product(X / g.Sqrt((X * X).sum()).at_least(1e-30), model.by_column)
    last = g.TopK(cosines, [model.count], n_outputs=2)[0].take([-1])
    nearer = (cosines > last + neighbours.TIE).astype(float)
    ties = (cosines >= last - neighbours.TIE).astype(float) - nearer
    share = nearer + ties * (model.count - nearer.sum()) / ties.sum()
    say = g.Exp((cosines - 1) * model.sharpness) * share * model.weights
    votes = scattered(say, g.Expand(model.y, g.Shape(say, dtype=np.int64)), k)
    return _from_proba(votes / votes.sum(), k, model.floor)


@scores.register
def _(model: Forest, X: Tensor) -> Tensor:
    k = model.shares.shape[1]
    return _from_proba(
        tree_sums(X, model.trees, model.shares) / len(model.trees.roots), k, model.floor
    )


@scores.register
def _(model: TreeSum, X: Tensor) -> Tensor:
    targets = np.arange(len(model.trees.roots)) % model.outputs
    sums = leaf_sums(X, model.trees, model.values, targets, model.outputs)
    return sums if model.floor is None else odds_of_votes(sums, model.floor)


def odds_of_votes(shares: Tensor, floor: Any) -> Tensor:
    return shares.graph.Log((shares + floor).at_least(TINY) / (1 - shares + floor).at_least(TINY))


def leaf_sums(
    X: Tensor, trees: DecisionTrees, values: np.ndarray, targets: np.ndarray, n_targets: int
) -> Tensor:
    """Each tree adds its leaf's value to its own target."""
    nodes = np.arange(len(values))
    entries = values, (nodes, targets[_owners(trees)])
    return tree_sums(X, trees, sparse.coo_matrix(entries, (len(nodes), n_targets)))


def tree_sums(X: Tensor, trees: DecisionTrees, values: Any) -> Tensor:
    """The sum over the trees of their leaves' rows of `values`, a sparse matrix."""
    owners, values = _owners(trees), values.tocoo()
    is_leaf = trees.first_child == np.arange(len(owners))
    # The operator wants each tree's nodes together, and numbered from its root.
    order = np.argsort(owners, kind="stable")
    numbers = np.argsort(order) - np.searchsorted(owners[order], owners)
    below = [np.where(is_leaf, 0, numbers[trees.first_child + side * ~is_leaf]) for side in (0, 1)]
    leaves, targets, weights = (own[is_leaf[values.row]] for own in (*values.coords, values.data))
    by_tree = np.argsort(owners[leaves], kind="stable")
    leaves, targets, weights = leaves[by_tree], targets[by_tree], weights[by_tree]
    return X.graph.TreeEnsembleRegressor(
        X.rounded_to(trees.threshold.dtype),
        n_targets=values.shape[1],
        nodes_treeids=owners[order].tolist(),
        nodes_nodeids=numbers[order].tolist(),
        nodes_featureids=trees.feature[order].tolist(),
        nodes_modes=np.where(is_leaf, "LEAF", "BRANCH_LEQ")[order].tolist(),
        nodes_values_as_tensor=numpy_helper.from_array(trees.threshold[order].astype(float)),
        nodes_truenodeids=below[0][order].tolist(),
        nodes_falsenodeids=below[1][order].tolist(),
        target_treeids=owners[leaves].tolist(),
        target_nodeids=numbers[leaves].tolist(),
        target_ids=targets.tolist(),
        target_weights_as_tensor=numpy_helper.from_array(weights.astype(float)),
        dtype=np.float32,
    ).astype(float)


def _owners(trees: DecisionTrees) -> np.ndarray:
    """The tree of each node."""
    owners, nodes = np.zeros(len(trees.feature), int), trees.roots
    owners[nodes] = range(len(nodes))
    while len(nodes := nodes[trees.first_child[nodes] > nodes]):
        children = trees.first_child[nodes]
        owners[children] = owners[children + 1] = owners[nodes]
        nodes = np.concatenate([children, children + 1])
    return owners
