"""What a model will take in service, from its fits on the first fold."""

import math
from collections import defaultdict
from typing import Any

from nd_automl.budget.costs import Costs
from nd_automl.evaluation import Evaluator
from nd_automl.learners import Learner
from nd_automl.learners.descent import AT_ONCE_SECONDS
from nd_automl.model import Recipe
from nd_automl.model.fitted import unlikely_for
from nd_automl.model.recipe import Fit, fits_needed

# User attributes of a trial.
PREDICT_MS, MODEL_BYTES, FOREIGN = "predict_ms", "model_bytes", "not exportable"

_CALL_SECONDS, _TREE_SECONDS, _LEVEL_SECONDS = 3e-5, 6e-5, 3e-5  # beside the fits' own
_DETOURS = 2  # the nodes that a row enters, over those on its class's path
_COLD = 1.2  # the parts are timed alone, and slow each other down in the processor's cache


class Serving:
    def __init__(self, evaluator: Evaluator, costs: Costs, n_rows: int) -> None:
        """For models that will be fitted on `n_rows`."""
        self.evaluator, self.costs, self.n_rows = evaluator, costs, n_rows
        self._may_skip = unlikely_for(evaluator.problem.n_classes) > 0

    def attrs(self, recipe: Recipe) -> dict[str, Any]:
        return self.of(fits_needed(recipe.assignment), len(set(recipe.nodes)) > 1)

    def of(self, fits: list[Fit], by_node: bool = False) -> dict[str, Any]:
        """`by_node` says that the tree is evaluated, though the fits may all be multi-class."""
        found = {fit: self.evaluator.cache.footprints[fit] for fit in fits}
        views = {key: load for own in found.values() for key, load in own.views.items()}.values()
        at_once = sum(own.extra_seconds for (_, split), own in found.items() if split)
        skips = self._may_skip and at_once > AT_ONCE_SECONDS
        seconds = _CALL_SECONDS + sum(view.seconds for view in views)
        visits: dict[Learner, float] = defaultdict(float)
        joint: dict[Learner, float] = {}
        growth = {learner: self._growth(learner) for learner in {fit[0] for fit in fits}}
        for (learner, split), own in found.items():
            share = 1.0 if split is None else self.costs.share_of(split)
            visits[learner] += share * (split is not None)
            if own.extra_seconds < math.inf:
                joint[learner] = max(own.own.seconds, joint.get(learner, 0))
                seconds += own.extra_seconds * (share if skips else 1)
            else:
                reach = min(1, _DETOURS * share) if skips else 1
                seconds += reach * own.own.seconds * growth[learner]
        # Like nodes take one call or, where the unlikely ones are skipped, one for each level.
        seconds += sum(own * (visits[learner] if skips else 1) for learner, own in joint.items())
        if by_node or any(visits.values()):
            seconds += _TREE_SECONDS + skips * _LEVEL_SECONDS * max(visits.values())
        size = sum(load.n_bytes for load in (*views, *(own.own for own in found.values())))
        attrs = {PREDICT_MS: float(f"{1000 * _COLD * seconds:.3g}"), MODEL_BYTES: size}
        return attrs | ({FOREIGN: True} if any(own.is_foreign for own in found.values()) else {})

    def batch_seconds(self, fits: list[Fit]) -> float:
        """For each row of many. The formulas chose as well as timings did, and need no clock."""
        costs, total = self.costs, 0.0
        for fit in fits:
            reach = _DETOURS * costs.share_of(fit[1]) if self._may_skip and fit[1] else 1
            total += min(1, reach) * costs.predicting(fit, costs.n_train)
        return total

    def _growth(self, learner: Learner) -> float:
        """A model that keeps its rows gets slower with more of them."""
        refitted = learner.with_settings(max_rows=self.n_rows)
        before = self.costs.predicting((learner, None), self.costs.n_train)
        return self.costs.predicting((refitted, None), self.n_rows) / before if before else 1.0
