"""Leave out the terms of a blend that take more time than they are worth."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from nd_automl.learners.calibration import Fitted

S = TypeVar("S")

_WORTH = 0.025  # the share of the loss that a term must remove, if it takes all of the time
_FREE_SECONDS = 1e-5  # for each row; a model that takes far less has little to gain


class Price(NamedTuple):
    seconds: float  # for each row of many
    one_row: float
    is_allowed: bool


def worthwhile(
    sources: Sequence[S], fitted: Fitted, price: Callable[[list[S]], Price], n_kept: int = 0
) -> list[S]:
    """Drop terms one by one: while the blend is not allowed, and then while that pays.

    The loss that a term removes is Hassibi and Stork's (1993) estimate, in which the others make
    up for it as well as they can. The first `n_kept` sources stay.
    """
    kept, count = list(range(len(sources))), len(sources)
    weights, inverse = fitted.weights[:count], np.linalg.inv(fitted.hessian[:count, :count])
    while len(kept) > max(1, n_kept):
        now, open_ = price([sources[i] for i in kept]), kept[n_kept:]
        rises = weights[open_] ** 2 / (2 * inverse[open_, open_])
        prices = [price([sources[i] for i in kept if i != out]) for out in open_]
        seconds, one_row, _ = np.array(prices).T
        saved = now.seconds - seconds if now.is_allowed else now.one_row - one_row
        best = int(np.argmax(saved / (rises + 1e-12)))
        gain = _WORTH * fitted.loss * saved[best] / (now.seconds + _FREE_SECONDS)
        if now.is_allowed and rises[best] >= gain:
            break
        kept.remove(out := open_[best])
        column = inverse[:, out] / inverse[out, out]
        weights, inverse = weights - column * weights[out], inverse - np.outer(column, inverse[out])
    return [sources[i] for i in kept]
