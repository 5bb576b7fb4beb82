"""The compiled loops of `cart`. They keep to plain indexing, which Numba compiles quickly."""

from typing import Any

import numba
import numpy as np

# A cell holds its row in the low bits, then whether that is on the left, then its value's place.
# What it does not hold is looked up by row, which is slow once the rows outgrow the cache.
_ROW, _LEFT = 2**31 - 1, 31


def _compiled(function: Any) -> Any:
    try:
        return numba.njit(function, cache=True)
    except RuntimeError:  # no folder is writable, as in a read-only container
        return numba.njit(function)


@_compiled
def _best_cut(
    cells: Any, lowest: Any, weights: Any, totals: Any, min_leaf: int
) -> tuple[float, int]:
    """Gini's best gain, and the last cell above that cut. `totals` is (rows, weight, positive).

    Empty `weights` are all 1.
    """
    rows, total, rate = totals[0], totals[1], totals[2] / totals[1]
    best, last = -1.0, -1
    count, weight, gap, feature = 0, 0.0, 0.0, -1
    for i in range(len(cells)):
        row, value = cells[i] & _ROW, np.uint64(cells[i] >> 32)
        if lowest[value] != feature:
            count, weight, gap, feature = 0, 0.0, 0.0, lowest[value]
        count += 1
        own = weights[row] if len(weights) else 1.0
        weight += own
        gap += own * ((cells[i] >> _LEFT & 1) - rate)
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
def _partition(cells: Any, spare: Any, is_high: Any) -> int:
    """Move the high rows' cells behind the others, keeping their order. Returns the border."""
    kept, moved = 0, 0
    for i in range(len(cells)):
        # Writing to both places is faster than a branch that cannot be predicted.
        cells[np.uint64(kept)] = spare[np.uint64(moved)] = cell = cells[i]
        goes = is_high[cell & _ROW]
        moved += goes
        kept += 1 - goes
    behind = cells[kept:]
    for i in range(moved):
        behind[i] = spare[i]
    return kept


@_compiled
def _grow(
    table: Any, lowest: Any, weights: Any, signs: Any, limits: Any, work: Any, nodes: Any
) -> int:
    min_gain, max_depth, min_leaf = limits
    cells, spare, is_high = work
    first_child, above, below, totals, spans = nodes
    size = 0
    for i in range(len(table)):
        sign = signs[table[i] & _ROW]
        cells[np.uint64(size)] = table[i] | np.int64(sign > 0) << _LEFT
        size += sign != 0
    spans[0, 1] = size

    node, count = -1, 1
    while node + 1 < count:
        node += 1
        start, stop, depth = spans[node, 0], spans[node, 1], spans[node, 2]
        if depth >= max_depth or not 1e-12 < totals[node, 2] / totals[node, 1] < 1 - 1e-12:
            continue
        own = cells[start:stop]
        gain, last = _best_cut(own, lowest, weights, totals[node], min_leaf)
        if last < 0 or gain < min_gain:
            continue
        low, high, feature = count, count + 1, lowest[own[last] >> 32]
        count += 2
        first_child[node], above[node], below[node] = low, own[last] >> 32, feature
        if last + 1 < len(own) and lowest[own[last + 1] >> 32] == feature:
            below[node] = own[last + 1] >> 32
        first = last
        while first >= 0 and lowest[own[first] >> 32] == feature:
            row = own[first] & _ROW
            weight, is_high[row] = weights[row] if len(weights) else 1.0, True
            totals[high, 0] += 1
            totals[high, 1] += weight
            totals[high, 2] += weight * (own[first] >> _LEFT & 1)
            first -= 1
        for j in range(3):
            totals[low, j] = totals[node, j] - totals[high, j]
        border = start + _partition(own, spare, is_high)
        for i in range(border, stop):
            is_high[cells[i] & _ROW] = False
        spans[low, 0], spans[low, 1], spans[low, 2] = start, border, depth + 1
        spans[high, 0], spans[high, 1], spans[high, 2] = border, stop, depth + 1
    return count


def grow(
    table: np.ndarray,
    lowest: np.ndarray,
    weights: np.ndarray | None,
    signs: np.ndarray,
    *limits: float,
) -> tuple[np.ndarray, ...]:
    """The tree of the rows that have a sign, within (least gain, depth, least rows in a leaf).

    For each node: its first child, the places of the values above and below its cut, and its
    share of the positive sign.
    """
    rows = np.count_nonzero(signs)
    first_child, above, below = np.zeros((3, 2 * rows), np.uint32)
    totals = np.zeros((2 * rows, 3))
    totals[0] = (
        rows,
        *(own.sum() if weights is None else own @ weights for own in (signs != 0, signs > 0)),
    )
    spans = np.zeros((2 * rows, 3), np.int64)  # each node's first cell, end, and depth
    work = np.empty_like(table), np.empty_like(table), np.zeros(len(signs), np.bool_)
    nodes = first_child, above, below, totals, spans
    weights = np.zeros(0) if weights is None else weights
    count = _grow(table, lowest, weights, signs, limits, work, nodes)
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
