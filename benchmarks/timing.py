"""How long a fitted model takes to answer, once it has answered before."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np


def _take(X: Any, rows: Any) -> Any:
    return X.iloc[rows] if hasattr(X, "iloc") else X[rows]


def median_ms(predict: Callable[[Any], Any], inputs: list[Any]) -> float:
    predict(inputs[0])
    times = []
    for X in inputs:
        start = time.perf_counter()
        predict(X)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 3)


def one_row_ms(predict: Callable[[Any], Any], X: Any, count: int = 50) -> float:
    return median_ms(predict, [_take(X, [i % X.shape[0]]) for i in range(count)])


def batch_ms(predict: Callable[[Any], Any], X: Any) -> float:
    """For 1,000 rows in one call. Fewer are repeated."""
    return median_ms(predict, [_take(X, np.arange(1000) % X.shape[0])] * 5)
