"""The main study. Each trial is a whole calibrated model, so the best trial is the result."""

import contextlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import optuna
from optuna.trial import TrialState

from nd_automl.evaluation.scoring import row_log_loss
from nd_automl.learners import Learner, Pool, clock
from nd_automl.learners.specs import learners_in
from nd_automl.model import Recipe
from nd_automl.search import assembly, starts
from nd_automl.search.objective import source_of
from nd_automl.search.starts import Configuration
from nd_automl.search.storage import INTERRUPTED, MirroredStudy
from nd_automl.search.workshop import TooCostly, Workshop
from nd_automl.space import configuration
from nd_automl.tree import Tree

# The sources of trials that no sampler chose.
ASSEMBLED = ("flat blend", "nested blend", "select", "blend")
_TRIAL_SHARE = 0.09  # of the budget: the most that one trial should take
_TURN = 2.0  # times that share, for the first trial of a learner that suits the table
_HOPELESS = 1.25  # times the first fold's loss of the best trial of the same learner


@dataclass
class Result:
    """A trial of one learner whose out-of-fold answers are at hand."""

    chosen: Configuration
    learner: Learner
    recipe: Recipe
    score: float
    loss: float  # log-loss, which guides the blends whatever the metric

    @property
    def tempered(self) -> Pool:
        """A flat learner with its temperature."""
        pool = self.recipe.nodes[0]
        assert isinstance(pool, Pool)
        return pool


@dataclass
class _Pending:
    trial: optuna.Trial
    chosen: Configuration
    learner: Learner
    tree: Tree


class MainStudy:
    def __init__(self, shop: Workshop, study: MirroredStudy, assembled_trials: int) -> None:
        self.shop = shop
        self.study = study
        self.held_back = assembled_trials
        self.results: list[Result] = []
        self.effort: dict[str, float] = defaultdict(float)  # seconds, by family
        self.last_error: Exception | None = None
        self._first_fold: dict[str, float] = {}
        self._skipped = 0

    @property
    def asked(self) -> int:
        return len(self.study.finished) + self._skipped

    def ranked(self, flat: bool | None = None) -> list[Result]:
        found = [r for r in self.results if flat is None or r.learner.flat == flat]
        return sorted(found, key=lambda result: (-result.score, result.loss))

    def best_of_each(self, flat: bool | None = None, count: int = 1) -> list[Result]:
        """The `count` distinct learners of each family with the lowest log-loss, lowest first."""
        taken: Counter[str] = Counter()
        found: dict[Learner, Result] = {}
        for result in sorted(self.ranked(flat), key=lambda result: result.loss):
            if result.learner not in found and taken[result.learner.family] < count:
                taken[result.learner.family] += 1
                found[result.learner] = result
        return list(found.values())

    def room(self, until: float) -> int:
        """The trials left before this share of the search is over."""
        budget = self.shop.budget
        if (budget.left(until) if self.study.completed() else budget.for_first_model) <= 0:
            return 0
        if self._skipped > 50 + budget.most_trials:
            return 0
        return math.ceil(until * (budget.most_trials - self.held_back)) - len(self.study.finished)

    def run(self, proposals: Iterable[Configuration | None], until: float) -> None:
        """Try proposals, in which None asks the sampler, until this share of the search is over."""
        proposals = iter(proposals)
        while (room := self.room(until)) > 0:
            if not (batch := list(islice(proposals, min(room, self.shop.batch_size)))):
                return
            allowance = self.allowance()
            budget = self.shop.budget
            seconds = (
                min(4 * allowance, budget.left()) if self._is_timed() else budget.for_first_model
            )
            with clock.limit(seconds):
                self._run_batch(batch, allowance)

    def allowance(self) -> float:
        budget = self.shop.budget
        return min(_TRIAL_SHARE * budget.scale, 0.6 * budget.left()) if budget.seconds else 120.0

    def add(self, recipe: Recipe, source: str) -> None:
        """An assembled model, as a trial."""
        self.held_back = max(0, self.held_back - 1)
        sources = [trial.user_attrs.get("source") for trial in self.study.finished]
        own = [name for name in sources if name in ("flat", source.split()[0], source)]
        if source.endswith(" blend") and own[-1:] == [source]:
            return  # stored before a restart, and nothing is new
        if len(self.study.finished) < (self.shop.budget.n_trials or math.inf):
            recipe, scores = assembly.scored(self.shop.evaluator, recipe)
            self._finish(self.study.ask(), recipe, source, scores)

    def recall(self, until: float) -> None:
        """After a restart, fit the best stored trial of each learner again, for its answers."""
        seen = set()
        for trial in self.study.completed():
            recipe = Recipe.from_json(trial.user_attrs["recipe"])
            learner = learners_in(recipe.nodes[0])[0]
            if trial.user_attrs["source"] in ASSEMBLED or learner.family in seen:
                continue
            seen.add(learner.family)
            left = self.shop.budget.left(until)
            if self.shop.seconds(learner, recipe.tree) < left:
                with contextlib.suppress(clock.OutOfTime), clock.limit(left):
                    chosen = starts.complete(self.shop.space, trial.params)
                    self._keep(chosen, learner, recipe, trial.values[0])

    def tried(self, proposal: Configuration) -> bool:
        params = starts.as_params(proposal)
        return any(
            trial.params
            and all(trial.params.get(name, value) == value for name, value in params.items())
            for trial in self.study.finished
        )

    def _is_timed(self) -> bool:
        return self.shop.budget.seconds is not None and bool(self.study.completed())

    def _run_batch(self, batch: list[Configuration | None], allowance: float) -> None:
        evaluator, pending = self.shop.evaluator, []
        for proposal in batch:
            if proposal and "learner" in proposal and not self._can_afford(proposal, allowance):
                continue
            trial = self.study.ask(proposal and starts.as_params(proposal))
            with self._settling(trial):
                pending.append(
                    self._prepare(trial, allowance, sampled="learner" not in (proposal or {}))
                )
        if self.shop.budget.n_trials is None and len(evaluator.folds) > 1:
            evaluator.prefetch([dict.fromkeys(p.tree, p.learner) for p in pending], [0])
            pending = [p for p in pending if self._survives_first_fold(p)]
        evaluator.prefetch([dict.fromkeys(p.tree, p.learner) for p in pending], self.shop.oof.folds)
        for item in pending:
            with self._settling(item.trial):
                self._score(item)

    def _can_afford(self, proposal: Configuration, allowance: float) -> bool:
        learner = configuration.learner_of(proposal, raw=True)
        try:
            if self.study.completed():
                tree = self.shop.proposer.fallback_tree()
                self.shop.within(learner, tree, self._share(learner, allowance))
        except clock.OutOfTime:
            self._skipped += 1
            self.effort[learner.family] += allowance / 4
            return False
        return True

    def _share(self, learner: Learner, allowance: float) -> float:
        if not self.shop.is_favoured(learner):
            return allowance / 3 if self.shop.layout.is_mixed else allowance
        is_new = all(result.learner.name != learner.name for result in self.results)
        return min(_TURN * allowance, 0.6 * self.shop.budget.left()) if is_new else allowance

    def _prepare(self, trial: optuna.Trial, allowance: float, sampled: bool) -> _Pending:
        shop = self.shop
        chosen = shop.proposer.suggest(trial)
        learner, tree = configuration.learner_of(chosen, raw=True), shop.proposer.fallback_tree()
        trial.set_user_attr("tree", shop.proposer.newick(tree))
        self.effort[learner.family] += 0.05
        if sampled and learner.name not in [
            result.learner.name for result in self.best_of_each()[:3]
        ]:
            allowance /= 4  # a blind guess gets less time than a learner that has done well
        else:
            allowance = self._share(learner, allowance)
        if not learner.flat:
            # Some heuristics fit the learner too, so it must be affordable before they start.
            if chosen.get("structure") != configuration.ENCODING and self.study.completed():
                learner = shop.within(learner, tree, allowance)
            tree = shop.proposer.tree(chosen, learner)
            trial.set_user_attr("tree", shop.proposer.newick(tree))
        if self.study.completed():
            learner = shop.within(learner, tree, allowance)
        return _Pending(trial, chosen, learner, tree)

    def _survives_first_fold(self, item: _Pending) -> bool:
        with self._settling(item.trial):
            family, evaluator = item.learner.family, self.shop.evaluator
            loss = assembly.first_fold_loss(evaluator, item.tree, item.learner)
            best = self._first_fold[family] = min(loss, self._first_fold.get(family, math.inf))
            if loss > _HOPELESS * best + 3:
                self.effort[family] += self.shop.observe(item.learner, item.tree)
                raise optuna.TrialPruned
            return True
        return False

    def _score(self, item: _Pending) -> None:
        shop, learner = self.shop, item.learner
        if learner.flat:
            pool = assembly.temperature(shop.oof, learner)
            recipe = Recipe.shared(shop.tree_of(pool), pool)
        else:
            recipe = assembly.calibrated(shop.oof, item.tree, learner)
        recipe, scores = assembly.scored(shop.evaluator, recipe)
        self._keep(item.chosen, learner, recipe, float(np.mean(scores)))
        self._finish(item.trial, recipe, source_of(item.chosen), scores)

    def _keep(self, chosen: Configuration, learner: Learner, recipe: Recipe, score: float) -> None:
        shop, plain = self.shop, replace(recipe, prior_power=0.0)
        proba = np.hstack([shop.evaluator.proba(plain, fold) for fold in shop.oof.folds])
        loss = float(row_log_loss(proba, shop.oof.y) @ (shop.oof.w * shop.oof.usable))
        self.results.append(Result(chosen, learner, recipe, score, loss))
        shop.evaluator.retain([r.learner for r in self.best_of_each(flat=True, count=2)])  # to pool
        seconds = shop.observe(learner, recipe.tree) * len(shop.oof.folds)
        self.effort[learner.family] += (
            seconds if shop.budget.seconds else shop.seconds(learner, recipe.tree)
        )

    def _finish(
        self, trial: optuna.Trial, recipe: Recipe, source: str, scores: list[float]
    ) -> None:
        shop, score = self.shop, float(np.mean(scores))
        shop.proposer.record(trial, recipe, source, scores)
        trial.set_user_attr("seconds", round(shop.budget.elapsed, 2))
        if all(score >= best.values[0] for best in self.study.completed()[:1]):
            trial.set_user_attr("node_scores", assembly.node_scores(shop.oof, recipe))
        self.study.tell(trial, score)

    @contextlib.contextmanager
    def _settling(self, trial: optuna.Trial) -> Iterator[None]:
        """Whatever stops a trial is recorded on it, and the search goes on."""
        try:
            yield
        except (optuna.TrialPruned, TooCostly):
            self.study.tell(trial, None, TrialState.PRUNED)
        except clock.OutOfTime:
            self._skipped += 1
            if "learner" in trial.params:
                self.effort[configuration.learner_of(trial.params).family] += self.allowance() / 4
            self.study.fail(trial, INTERRUPTED, "It could not finish in the time that it had.")
        except Exception as error:
            if self.study.has_finished(trial):  # the storage or a callback failed, not the trial
                raise
            self.last_error = error
            self.study.fail(trial, "error", f"{type(error).__name__}: {error}")
