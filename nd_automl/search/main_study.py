"""The main study. Each trial is a whole calibrated model, so the best trial is the result."""

import contextlib
import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from optuna.distributions import CategoricalDistribution, FloatDistribution
from optuna.trial import create_trial

from nd_automl.budget.limits import Limits
from nd_automl.budget.serving import Serving
from nd_automl.budget.sizing import Sizer
from nd_automl.learners import Learner, Pool, clock
from nd_automl.learners.specs import NodeSpec, learners_in
from nd_automl.model import Recipe
from nd_automl.model.calibration import Calibration
from nd_automl.policy.history import LOG_LOSS
from nd_automl.policy.sampler import TreeSampler
from nd_automl.search.budgeted import OVERRUN, SETTINGS, Budgeted
from nd_automl.search.candidate import Candidate
from nd_automl.search.runner import raise_failures
from nd_automl.search.trees import Trees
from nd_automl.space.bridge import Configuration
from nd_automl.stacking import modesty, nodes, pools, scores
from nd_automl.stacking.out_of_fold import OutOfFold
from nd_automl.studies.mirror import MirroredStudy
from nd_automl.studies.storage import excess
from nd_automl.tree import Tree

ASSEMBLIES = ("flat blend", "nested blend", "select", "blend")
_RECALIBRATING = 0.05  # of the budget


@dataclass
class Result:
    """A trial of one learner whose out-of-fold answers are at hand."""

    params: Configuration
    learner: Learner
    recipe: Recipe
    loss: float

    @property
    def tempered(self) -> Pool:
        """A multi-class learner with its temperature."""
        pool = self.recipe.nodes[0]
        assert isinstance(pool, Pool)
        return pool


class MainStudy(Budgeted):
    def __init__(
        self, trees: Trees, sizer: Sizer, serving: Serving, study: MirroredStudy, limits: Limits
    ) -> None:
        super().__init__(trees, sizer, serving, study, limits)
        self.oof = OutOfFold(self.evaluator)
        self.results: list[Result] = []
        self._answers: dict[
            Recipe, list[np.ndarray]
        ] = {}  # the best trial's, which no cache evicts

    def best(self, flat: bool | None = None, count: int = 1) -> list[Result]:
        """The `count` distinct learners of each family with the lowest log-loss, lowest first."""
        taken: Counter[str] = Counter()
        found: dict[Learner, Result] = {}
        for result in sorted(self.results, key=lambda result: result.loss):
            learner = result.learner
            if (
                flat in (None, learner.flat)
                and learner not in found
                and taken[learner.family] < count
            ):
                taken[learner.family] += 1
                found[learner] = result
        return list(found.values())

    def allowance(self) -> float:
        """Our sampler's first trial is the cheapest, and is run whatever it costs. Another
        sampler's get more and more time, until one gives a model."""
        if not self._lacks_a_model:
            return super().allowance()
        if isinstance(self.study.stored.sampler, TreeSampler):
            return math.inf
        return super().allowance() * 1.5 ** min(len(self.study.finished), 50)

    def seconds(self) -> float:
        if not self._lacks_a_model:
            return super().seconds()
        return min(OVERRUN * self.allowance(), self.budget.for_first_model)

    @property
    def _lacks_a_model(self) -> bool:
        return self.budget.seconds is not None and not (self.results or self.study.completed())

    def fold_score(self, recipe: Recipe, fold: int) -> float:
        return scores.rough_score(self.evaluator, recipe, fold)

    def conclude(
        self, trial: Any, candidate: Candidate, learner: Learner, tree: Tree
    ) -> list[float]:
        if learner.flat:
            recipe = Recipe.shared(tree, pools.temperature(self.oof, learner))
        else:
            recipe = nodes.calibrated(self.oof, tree, learner)
        recipe, score, attrs = self._scored(recipe, candidate.source)
        if self.limits.allows(attrs):
            self._keep(Result(trial.params, learner, recipe, attrs[LOG_LOSS]))
        self.account(trial, candidate.learner, learner, recipe.tree)
        self.record(trial, attrs)
        for key, value in self.limits.constraints(attrs).items():
            trial.set_constraint(key, value)
        return [score]

    def add(self, recipe: Recipe, assembly: str) -> None:
        """An assembled model as a trial, whose parameters give each family's share of it."""
        recipe, score, attrs = self._scored(recipe, assembly)
        shares: dict[str, float] = defaultdict(float)
        for spec, count in Counter(recipe.nodes).items():
            for learner, share in _shares(spec):
                shares[f"share:{learner.family}"] += share * count / len(recipe.nodes)
        self.study.add(
            create_trial(
                value=score,
                params={"assembly": assembly} | {n: round(s, 4) for n, s in shares.items()},
                distributions={"assembly": CategoricalDistribution(ASSEMBLIES)}
                | dict.fromkeys(shares, FloatDistribution(0, 1)),
                user_attrs=attrs | {SETTINGS: _mixture(shares)},
                constraints=self.limits.constraints(attrs) or None,
            )
        )

    def recall(self, until: float) -> None:
        """After a restart, fit the best stored trial of each learner again, for its answers."""
        seen = set()
        for trial in self.study.completed():
            recipe = Recipe.from_json(trial.user_attrs["recipe"])
            learner, left = learners_in(recipe.nodes[0])[0], self.budget.left(until)
            is_assembly = trial.user_attrs["source"] in ASSEMBLIES
            if is_assembly or learner.family in seen or excess(trial):
                continue
            seen.add(learner.family)
            if self.sizer.seconds(learner, recipe.tree) < left:
                with contextlib.suppress(clock.OutOfTime), clock.limit(left):
                    raise_failures(self.evaluator.begin(recipe.assignment, self.oof.folds))
                    self.sizer.charge(learner, recipe.tree, 0)
                    loss = scores.log_loss(self.oof, recipe)
                    self._keep(Result(trial.params, learner, recipe, loss))

    def calibration(self, recipe: Recipe, held: list[np.ndarray]) -> Calibration:
        """From the best trial's answers. One of an earlier sitting is fitted again for them, on
        as many folds as there is time for. `held` numbers each fold's rows in the dataset."""
        probas = self._answers.get(recipe, [])
        until = self.budget.elapsed + _RECALIBRATING * self.budget.scale
        for fold in self.oof.folds[len(probas) :]:
            if not probas or self.budget.seconds is None or self.budget.elapsed < until:
                probas.append(self.evaluator.proba(recipe, fold))
        default = self.trees.default
        trees = default.without(held[: len(probas)]) if recipe.tree == default.tree else []
        return self.oof.calibration(recipe.tree, probas, trees)

    def _keep(self, result: Result) -> None:
        self.results.append(result)
        to_pool = self.best(flat=True, count=2)
        self.evaluator.cache.retain([(r.learner, None, i) for r in to_pool for i in self.oof.folds])

    def _scored(self, recipe: Recipe, source: str) -> tuple[Recipe, float, dict[str, Any]]:
        probas = self.oof.probas(recipe)
        recipe, by_fold = scores.scored(self.oof, recipe, probas)
        score = float(np.mean(by_fold))
        attrs = self.attrs(recipe, source, by_fold) | {LOG_LOSS: scores.mean_loss(self.oof, probas)}
        attrs[modesty.EVIDENCE] = round(modesty.evidence(self.oof, probas), 2)
        attrs["class_losses"] = scores.class_losses(np.hstack(probas), self.oof.y, self.oof.w)
        rivals = [best.values[0] for best in self.study.completed()[:1] if not excess(best)]
        if not rivals or (score >= rivals[0] and self.limits.allows(attrs)):
            attrs["node_scores"] = scores.node_scores(self.oof, recipe)
            self._answers = dict([*self._answers.items()][-1:]) | {recipe: probas}  # and a tie's
        return recipe, score, attrs | {"seconds": round(self.budget.elapsed, 2)}


def _mixture(shares: dict[str, float]) -> str:
    heaviest = sorted(shares, key=lambda name: -shares[name])
    return ", ".join(f"{shares[name]:.0%} {name.removeprefix('share:')}" for name in heaviest)


def _shares(spec: NodeSpec) -> list[tuple[Learner, float]]:
    if isinstance(spec, Learner):
        return [(spec, 1.0)]
    total = sum(weight for _, weight in spec.terms) or 1.0
    return [(own, share * w / total) for term, w in spec.terms for own, share in _shares(term)]
