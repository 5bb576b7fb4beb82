"""Flat and nested learners: a temperature for one, and a pool of several."""

import numpy as np

from nd_automl.learners.specs import Learner, Pool
from nd_automl.stacking.out_of_fold import NEGLIGIBLE, OutOfFold

_PULL = 10.0
# Where few rows are wrong, the prior decides. It falls as the summed loss, plus noise, to a power.
_NOISE, _MERIT = 3.0, 3
_LEAST_SCALE = 0.1  # a learner whose temperature is lower knows nothing


def temperature(oof: OutOfFold, learner: Learner) -> Pool:
    return oof.pool([learner], np.ones(1), np.full(1, 0.1))


def pool(oof: OutOfFold, singles: dict[Pool, float]) -> Pool:
    """Pool learners, each given with its temperature and its log-loss."""
    scales = dict(single.terms[0] for single in singles)
    merits = {
        s.terms[0][0]: (loss * oof.w.sum() + _NOISE) ** -_MERIT for s, loss in singles.items()
    }
    learners = list(scales)
    while True:
        scale, merit = (
            np.array([own[learner] for learner in learners]) for own in (scales, merits)
        )
        pool = oof.pool(learners, scale * merit / merit.sum(), _PULL / scale**2)
        shares = np.array([weight for _, weight in pool.terms]) / scale.clip(_LEAST_SCALE)
        kept = shares >= min(NEGLIGIBLE * shares.sum(), shares.max())
        if kept.all():
            return pool
        learners = [learner for learner, keep in zip(learners, kept, strict=True) if keep]
