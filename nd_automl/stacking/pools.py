"""Flat and nested learners: a temperature for one, and a pool of several."""

from collections.abc import Callable

import numpy as np

from nd_automl.learners.calibration import Fitted
from nd_automl.learners.specs import Learner, Pool
from nd_automl.stacking.out_of_fold import NEGLIGIBLE, OutOfFold, rounded
from nd_automl.stacking.thinning import Price, worthwhile

_PULL = 10.0
# Where few rows are wrong, the prior decides. It falls as the summed loss, plus noise, to a power.
_NOISE, _MERIT = 3.0, 3
_LEAST_SCALE = 0.1  # a learner whose temperature is lower knows nothing


def temperature(oof: OutOfFold, learner: Learner) -> Pool:
    return _as_pool([learner], oof.pool([learner], np.ones(1), np.full(1, 0.1)))


def pool(
    oof: OutOfFold, singles: dict[Pool, float], price: Callable[[list[Learner]], Price]
) -> Pool:
    """Pool learners, each given with its temperature and its log-loss."""
    scales = dict(single.terms[0] for single in singles)
    merits = {
        s.terms[0][0]: (loss * oof.w.sum() + _NOISE) ** -_MERIT for s, loss in singles.items()
    }
    learners, is_thinned = list(scales), False
    while True:
        scale, merit = (
            np.array([own[learner] for learner in learners]) for own in (scales, merits)
        )
        fitted = oof.pool(learners, scale * merit / merit.sum(), _PULL / scale**2)
        shares = fitted.weights[: len(learners)] / scale.clip(_LEAST_SCALE)
        least = min(NEGLIGIBLE * shares.sum(), shares.max())
        kept = [learner for learner, share in zip(learners, shares, strict=True) if share >= least]
        if kept == learners and not is_thinned:
            kept, is_thinned = worthwhile(learners, fitted, price), True
        if kept == learners:
            return _as_pool(learners, fitted)
        learners = kept


def _as_pool(learners: list[Learner], fitted: Fitted) -> Pool:
    return Pool(tuple(zip(learners, rounded(fitted.weights), strict=False)))
