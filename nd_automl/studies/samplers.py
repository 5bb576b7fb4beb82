"""Copies of a user's sampler, so that a search leaves the original as it was."""

import copy
import threading
from typing import Any

import numpy as np
from optuna.samplers import BaseSampler


def copied(sampler: BaseSampler, salt: int = 0) -> BaseSampler:
    """A copy with a `salt` draws other numbers than the original, but the same ones each time."""
    # The genetic samplers hold a lock, which `deepcopy` refuses.
    locks = [part for part in _parts(sampler) if isinstance(part, type(threading.Lock()))]
    twin = copy.deepcopy(sampler, {id(lock): threading.Lock() for lock in locks})
    if salt:
        held = (getattr(part, "rng", None) for part in _parts(twin))
        states = [state for state in held if isinstance(state, np.random.RandomState)]
        for state in states:
            state.seed([state.randint(2**31), salt])
        if not states:
            twin.reseed_rng()
    return twin


def _parts(sampler: BaseSampler) -> list[Any]:
    """What a sampler holds, and what the samplers inside it hold."""
    parts: list[Any] = [sampler]
    for part in parts:
        if isinstance(part, BaseSampler):
            parts += [own for own in vars(part).values() if all(own is not seen for seen in parts)]
    return parts
