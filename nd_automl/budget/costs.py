"""How long a fit will take: the learner's own formula, corrected by what this machine shows."""

from collections.abc import Sequence
from statistics import median

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.learners import Learner
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.kind import Size
from nd_automl.learners.views.choice import view_name, view_shape
from nd_automl.learners.views.layouts import Layout
from nd_automl.model.recipe import Fit, fits_needed
from nd_automl.tree.splits import Split, members

USUAL_VIEW = Learner("logistic")  # it takes the view that the cheap tree comes from
_USUAL = 2.0  # the formulas are for the best case, and an untried learner is taken at this multiple
_NODE_SECONDS = 5e-4  # to calibrate and record one node of a binary trial
_SCREENED_WIDTH = 30  # about what a test of significance leaves
_PATHS = 4  # the nodes at one depth that a nested model asks about a row


class Costs:
    def __init__(self, evaluator: Evaluator, learn: bool = False) -> None:
        self.layout = Layout.of(evaluator.prepare(USUAL_VIEW))
        problem = evaluator.problem
        self.shares = np.bincount(problem.y, minlength=problem.n_classes) / len(problem.y)
        self.n_folds = len(evaluator.folds)
        self.n_train, self.n_held = map(len, evaluator.folds[0])
        self.learn = learn  # off where the trials must not depend on the clock
        self._ratios: dict[str, list[float]] = {}
        self._split_shares: dict[Split, float] = {}

    def seconds(self, fits: list[Fit], n: float, m: float = 0) -> float:
        """To make these fits on n rows in all, and predict m rows."""
        corrections = {learner: self._correction(learner) for learner in {f[0] for f in fits}}
        return sum(self._rough(fit, n, m) * corrections[fit[0]] for fit in fits) + (
            _NODE_SECONDS * (len(fits) - 1) if m and fits else 0
        )

    def of_trial(self, learner: Learner, splits: Sequence[Split]) -> float:
        """To cross-validate a learner at these nodes, on one core."""
        fits = fits_needed(dict.fromkeys(splits, learner))
        return self.n_folds * self.seconds(fits, self.n_train, self.n_held)

    def node_seconds(self, learner: Learner, n: float, m: float) -> float:
        return _NODE_SECONDS + self._one(learner, n, m, 2) * self._correction(learner)

    def predicting(self, fit: Fit, n: float) -> float:
        """For each row of many, after a fit on n rows in all."""
        return (self._rough(fit, n, 1000) - self._rough(fit, n, 0)) / 1000

    def share_of(self, split: Split) -> float:
        """Of all rows, those that a node has."""
        if split not in self._split_shares:
            self._split_shares[split] = float(self.shares[members(split[0] | split[1])].sum())
        return self._split_shares[split]

    def growing(self, learner: Learner) -> float:
        """The seconds to find a nested learner's trees. A fold's are shared by all its trials."""
        return learner.n_trees * len(self.shares) ** 2 * 6e-8

    def observe(self, fits: list[Fit], seconds: float) -> None:
        """What these fits took on one fold."""
        if self.learn and fits:
            rough = sum(self._rough(fit, self.n_train, self.n_held) for fit in fits)
            self._ratios.setdefault(fits[0][0].family, []).append(seconds / rough)

    def knows(self, learner: Learner) -> bool:
        return not self.learn or learner.family in self._ratios

    def _rough(self, fit: Fit, n: float, m: float) -> float:
        learner, split = fit
        k = len(self.shares)
        if split is not None:
            return self._one(learner, n * self.share_of(split), m, 2)
        if not learner.n_trees:
            return self._one(learner, n, m, k)
        counts = [min(2**depth, k - 2**depth) for depth in range((k - 1).bit_length())]
        nodes = sum(
            count * (2e-4 + self._one(learner, n / 2**depth, m * min(1, _PATHS / 2**depth), 2))
            for depth, count in enumerate(counts)
        )
        return learner.n_trees * (nodes + m * k * 2e-8)

    def _one(self, learner: Learner, n: float, m: float, k: int) -> float:
        settings = dict(learner.settings)
        width, stored = view_shape(self.layout, view_name(self.layout, learner))
        n = min(n, settings.get("max_rows", n), kind_of(learner.name).most_rows)
        n = max(n, k)  # a sample spares every class
        share = settings.get("features", 1)
        screening = (share < 1) * (
            1e-3 + (n * stored + width * k) * (1e-8 if stored == width else 6e-8)
        )
        if share == 0 and _SCREENED_WIDTH < width == stored:
            stored = width = _SCREENED_WIDTH
        return screening + kind_of(learner.name).cost(Size(n, m, k, stored, width), settings)

    def _correction(self, learner: Learner) -> float:
        if own := self._ratios.get(learner.family):
            return median(own[-3:])
        return max(_USUAL, median([ratios[-1] for ratios in self._ratios.values()] or [1.0]))
