"""The binary hierarchical classifier's tree, by annealing, after Kumar et al. (2002)."""

from dataclasses import replace

import numpy as np
from scipy.special import entr, expit

from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.learners import clock
from nd_automl.learners.solvers.gaussian import Moments, shrunk, solve
from nd_automl.learners.views import screening
from nd_automl.tags import stored
from nd_automl.tree import Tree

_MAX_COOLINGS, _MAX_UPDATES = 60, 20
_MAX_CELLS = 20_000_000


@stored("bhc")
class BHC(Heuristic):
    """Anneal each class's association with two sides, along their Fisher direction.

    The result depends on the class that starts a side, so `n_starts` classes are tried at each
    node, and the split with the largest Fisher discriminant is kept.
    """

    def __init__(self, n_starts: int = 6) -> None:
        self.n_starts = n_starts

    def build(self, task: Task) -> Tree:
        problem = task.numbers("standard", narrow=True)
        width = min(150, int((_MAX_CELLS / task.n_classes) ** 0.5))
        moments = Moments(replace(problem, X=problem.X[:, screening.best_columns(problem, width)]))

        def divide(classes: list[int]) -> list[int]:
            starts = task.rng.permutation(len(classes))[: self.n_starts]
            found = [_anneal(moments, classes, start) for start in starts]
            side = max(found, key=lambda side: _fisher(moments, classes, side * 1.0)[0])
            return np.array(classes)[side].tolist()

        return task.constraint.grow_toward(divide)


def _fisher(moments: Moments, classes: list[int], a: np.ndarray) -> tuple[float, np.ndarray]:
    """The discriminant J, and each class's mean log-likelihood on side A less that on side B."""
    sides = [moments.mix(classes, shares) for shares in (a, 1 - a)]
    (n_a, mean_a, scatter_a), (n_b, mean_b, scatter_b) = sides
    w = solve(shrunk((scatter_a + scatter_b) / (n_a + n_b), 1e-3), mean_a - mean_b)
    own_variance = moments.scatters[classes] @ w @ w / moments.totals[classes]
    likelihoods = []
    for n, mean, scatter in sides:
        v = max(w @ scatter @ w / n, 0) + 1e-9
        gap = (moments.means[classes] - mean) @ w
        likelihoods.append(-np.log(v) / 2 - (own_variance + gap**2) / (2 * v))
    return float(w @ (mean_a - mean_b)), likelihoods[0] - likelihoods[1]


def _anneal(moments: Moments, classes: list[int], start: int) -> np.ndarray:
    a = np.full(len(classes), 0.5)
    a[start] = 1
    for temperature in 0.8 ** np.arange(_MAX_COOLINGS):
        clock.check()
        last = 0.0
        for _ in range(_MAX_UPDATES):
            discriminant, preference = _fisher(moments, classes, a)
            a = expit(preference / temperature).clip(max=1 - 1e-9)
            a[start] = 1
            if discriminant < 1.05 * last:
                break
            last = discriminant
        if np.mean(entr(a) + entr(1 - a)) / np.log(2) < 0.05:
            break
    side = a > 0.5
    if side.all():
        preference[start] = np.inf
        side[preference.argmin()] = False
    return side
