"""Flat and nested learners: a temperature for one, and a pool of several."""

import numpy as np

from nd_automl.learners.specs import Learner, Pool
from nd_automl.stacking.out_of_fold import NEGLIGIBLE, OutOfFold

_PULL = 10.0
_LEAST_SCALE = 0.1  # a learner whose temperature is lower knows nothing


def temperature(oof: OutOfFold, learner: Learner) -> Pool:
    return oof.pool([learner], np.ones(1), np.full(1, 0.1))


def pool(oof: OutOfFold, singles: list[Pool]) -> Pool:
    """Pool flat learners, each given with its temperature."""
    scales = dict(single.terms[0] for single in singles)
    learners = list(scales)
    while True:
        scale = np.array([scales[learner] for learner in learners])
        pool = oof.pool(learners, scale / len(learners), _PULL / scale**2)
        shares = np.array([weight for _, weight in pool.terms]) / scale.clip(_LEAST_SCALE)
        kept = shares >= min(NEGLIGIBLE * shares.sum(), shares.max())
        if kept.all():
            return pool
        learners = [learner for learner, keep in zip(learners, kept, strict=True) if keep]
