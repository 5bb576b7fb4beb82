"""Dual coordinate ascent over the rows of a CSR matrix, compiled by Numba.

Each row has a dual weight, and the model is the weighted sum of the rows. Setting one row's weight
costs only that row's entries. The two losses are those of liblinear (Hsieh et al., 2008; Yu et al.,
2011). The intercept is the weight of a constant column.
"""

import math

import numpy as np
from numba import njit

_CONSTANT = 3.0  # about a text's length in the sparse view, so the intercept is as free as a word
_ROWS = "i8[::1], i4[::1], f4[::1], f8[::1], f8[::1]"


@njit("i8(i8[::1], i8)", cache=True)
def _shuffle(order: np.ndarray, state: int) -> int:
    for i in range(len(order) - 1, 0, -1):
        state = state * 48271 % 2147483647
        j = state % (i + 1)
        order[i], order[j] = order[j], order[i]
    return state


@njit("f8(f8, f8, f8)", cache=True, fastmath=True)
def _miss(without: float, reach: float, margin: float) -> float:
    """The probability p of the wrong side for which the margin is `without + reach * p`."""
    low, high, miss = without, without + reach, 0.5
    for _ in range(30):
        miss = 1 / (1 + math.exp(min(margin, 50.0)))
        gap = margin - without - reach * miss
        if abs(gap) < 1e-3:
            break
        low, high = (low, margin) if gap > 0 else (margin, high)
        margin -= gap / (1 + reach * miss * (1 - miss))
        if not low < margin < high:
            margin = (low + high) / 2
    return miss


@njit(f"({_ROWS}, i8[::1], i8, b1, i8, i8, f4[::1], i4[::1], f4[::1])", cache=True, fastmath=True)
def fit_node(
    starts: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    squares: np.ndarray,
    costs: np.ndarray,
    rows: np.ndarray,
    n_left: int,
    logistic: bool,
    passes: int,
    state: int,
    w: np.ndarray,
    used: np.ndarray,
    coef: np.ndarray,
) -> tuple[int, float]:
    """Fit the first `n_left` of `rows` against the rest, whose C are `costs`.

    `w` is zero before and after. Returns the length it filled of `used` and `coef`,
    and the intercept.
    """
    duals, order, intercept = np.zeros(len(rows)), np.arange(len(rows)), 0.0
    for _ in range(passes):
        state = _shuffle(order, state)
        moved = total = 0.0
        for t in order:
            i, sign, dual, C = rows[t], 1.0 if t < n_left else -1.0, duals[t], costs[t]
            own, values = columns[starts[i] : starts[i + 1]], entries[starts[i] : starts[i + 1]]
            product = np.float32(0)
            for p in range(len(own)):
                product += w[np.uint32(own[p])] * values[p]
            margin, square = sign * (float(product) + intercept), squares[i] + _CONSTANT**2
            if logistic:
                new = C * _miss(margin - square * dual, square * C, margin)
            else:
                new = max(0.0, dual + (1 - margin - dual / (2 * C)) / (square + 1 / (2 * C)))
            if abs(new - dual) * square > 1e-4:
                duals[t], step = new, np.float32(sign * (new - dual))
                intercept += float(step) * _CONSTANT**2
                for p in range(len(own)):
                    w[np.uint32(own[p])] += step * values[p]
            moved, total = moved + abs(new - dual), total + new
        if moved < 0.01 * total:
            break
    count = 0
    for i in rows:
        for p in range(starts[i], starts[i + 1]):
            if w[columns[p]] != 0:
                used[count], coef[count] = columns[p], w[columns[p]]
                w[columns[p]] = 0
                count += 1
    return count, intercept


@njit(f"({_ROWS}, i8[::1], b1, i8[::1], f4[:, ::1], f4[:, ::1])", cache=True, fastmath=True)
def flat_pass(
    starts: np.ndarray,
    columns: np.ndarray,
    entries: np.ndarray,
    squares: np.ndarray,
    costs: np.ndarray,
    y: np.ndarray,
    logistic: bool,
    order: np.ndarray,
    duals: np.ndarray,
    W: np.ndarray,
) -> None:
    """One pass of a softmax fit, or of each class against the rest. W ends with the intercepts."""
    k = W.shape[1]
    z, step = np.empty(k, np.float32), np.empty(k, np.float32)
    for i in order:
        C, square = costs[i], squares[i] + _CONSTANT**2
        for c in range(k):
            z[c] = W[-1, c]
        for p in range(starts[i], starts[i + 1]):
            row, value = W[columns[p]], entries[p]
            for c in range(k):
                z[c] += value * row[c]
        length = 1.0
        if logistic:
            top, total, curved, size = -1e30, 0.0, 0.0, 1e-30
            for c in range(k):
                top = max(top, z[c])
            for c in range(k):
                z[c] = math.exp(max(z[c] - top, -30.0))
                total += z[c]
            for c in range(k):
                step[c] = C * ((c == y[i]) - z[c] / total) - duals[i, c]
                curved += max(z[c] / total, (c == y[i]) - duals[i, c] / C) * step[c] ** 2
                size += step[c] ** 2
            length = 1 / (1 + square * C * min(curved / size, 0.5))  # a Newton step along `step`
        else:
            for c in range(k):
                sign = 1.0 if c == y[i] else -1.0
                dual = sign * duals[i, c]
                slope = 1 - sign * z[c] - dual / (2 * C)
                step[c] = sign * max(-dual, slope / (square + 1 / (2 * C)))
        for c in range(k):
            step[c] *= length
            duals[i, c] += step[c]
            W[-1, c] += step[c] * _CONSTANT**2
        for p in range(starts[i], starts[i + 1]):
            row, value = W[columns[p]], entries[p]
            for c in range(k):
                row[c] += value * step[c]
