"""The compiled loops of `cart`. They keep to plain indexing, which Numba compiles quickly."""

from typing import Any

import numba
import numpy as np

_ROW = 2**32 - 1  # the bits of a cell that hold its row; those above hold its value's place


def _compiled(function: Any) -> Any:
    try:
        return numba.njit(function, cache=True)
    except RuntimeError:  # no folder is writable, as in a read-only container
        return numba.njit(function)


@_compiled
def _best_cut(
    cells: Any, lowest: Any, weights: Any, positive: Any, totals: Any, min_leaf: int
) -> tuple[float, int]:
    """Gini's best gain, and the last cell above that cut. `totals` is (rows, weight, positive)."""
    rows, total, rate = totals[0], totals[1], totals[2] / totals[1]
    best, last = -1.0, -1
    count, weight, gap, feature = 0, 0.0, 0.0, -1
    for i in range(len(cells)):
        row, value = cells[i] & _ROW, np.uint64(cells[i] >> 32)
        if lowest[value] != feature:
            count, weight, gap, feature = 0, 0.0, 0.0, lowest[value]
        count += 1
        weight += weights[row]
        gap += positive[row] - rate * weights[row]
        spread = weight * (total - weight)
        # The rarely true test comes first. Its margin keeps rounding from breaking ties.
        if (
            gap * gap > best * spread * (1 + 1e-9)
            and (i + 1 == len(cells) or cells[i + 1] >> 32 != cells[i] >> 32)
            and min_leaf <= count <= rows - min_leaf
            and spread > 1e-12 * total * total
        ):
            best, last = gap * gap / spread, i
    return best * total, last


@_compiled
def _partition(cells: Any, spare: Any, node_of: Any, node: int) -> int:
    """Move the cells of `node` behind the others, keeping their order. Returns the border."""
    kept, moved = 0, 0
    for i in range(len(cells)):
        # Writing to both places is faster than a branch that cannot be predicted.
        cells[np.uint64(kept)] = spare[np.uint64(moved)] = cell = cells[i]
        goes = node_of[cell & _ROW] == node
        moved += goes
        kept += 1 - goes
    behind = cells[kept:]
    for i in range(moved):
        behind[i] = spare[i]
    return kept


@_compiled
def _grow(
    table: Any, lowest: Any, weights: Any, positive: Any, limits: Any, work: Any, nodes: Any
) -> int:
    min_gain, max_depth, min_leaf = limits
    cells, spare, node_of = work
    first_child, above, below, totals, spans = nodes
    size = 0
    for i in range(len(table)):
        cells[np.uint64(size)] = table[i]
        size += weights[table[i] & _ROW] > 0
    spans[0, 1] = size

    node, count = -1, 1
    while node + 1 < count:
        node += 1
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        if depth >= max_depth or not 1e-12 < totals[node, 2] / totals[node, 1] < 1 - 1e-12:
            continue
        own = cells[start:stop]
        gain, last = _best_cut(own, lowest, weights, positive, totals[node], min_leaf)
        if last < 0 or gain < min_gain:
            continue
        low, high, feature = count, count + 1, lowest[own[last] >> 32]
        count += 2
        first_child[node], above[node], below[node] = low, own[last] >> 32, feature
        if last + 1 < len(own) and lowest[own[last + 1] >> 32] == feature:
            below[node] = own[last + 1] >> 32
        while last >= 0 and lowest[own[last] >> 32] == feature:
            row = own[last] & _ROW
            node_of[row] = high
            totals[high, 0] += 1
            totals[high, 1] += weights[row]
            totals[high, 2] += positive[row]
            last -= 1
        for j in range(3):
            totals[low, j] = totals[node, j] - totals[high, j]
        border = start + _partition(own, spare, node_of, high)
        spans[low, 0], spans[low, 1], spans[low, 2] = start, border, depth + 1
        spans[high, 0], spans[high, 1], spans[high, 2] = border, stop, depth + 1
    return count


def grow(
    table: np.ndarray,
    lowest: np.ndarray,
    weights: np.ndarray,
    positive: np.ndarray,
    *limits: float,
) -> tuple[np.ndarray, ...]:
    """The tree of the rows that have weight, within (least gain, depth, least rows in a leaf).

    For each node: its first child, the places of the values above and below its cut, and its
    share of `positive`.
    """
    rows = np.count_nonzero(weights)
    first_child, above, below = np.zeros((3, 2 * rows), np.uint32)
    totals = np.zeros((2 * rows, 3))
    totals[0] = rows, weights.sum(), positive.sum()
    spans = np.zeros((2 * rows, 3), np.int64)  # each node's first cell, end, and depth
    work = np.empty_like(table), np.empty_like(table), np.zeros(len(weights), np.int32)
    nodes = first_child, above, below, totals, spans
    count = _grow(table, lowest, weights, positive, limits, work, nodes)
    share = totals[:count, 2] / totals[:count, 1]
    return first_child[:count].copy(), above[:count], below[:count], share


@_compiled
def descend(X: Any, feature: Any, threshold: Any, first_child: Any) -> np.ndarray:
    """The leaf of each row. As in scikit-learn, values are rounded to single precision."""
    leaves = np.empty(len(X), np.int64)
    for i in range(len(X)):
        node = 0
        while first_child[node] > node:
            node = first_child[node] + (np.float32(X[i, feature[node]]) > threshold[node])
        leaves[i] = node
    return leaves
