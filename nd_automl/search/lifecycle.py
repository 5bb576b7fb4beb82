"""One search from start to end: put its parts together, run the plan, and refit."""

import math
import warnings
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
from optuna.pruners import BasePruner, NopPruner
from optuna.samplers import BaseSampler

from nd_automl.budget.limits import Limits
from nd_automl.budget.refit import Refit
from nd_automl.budget.serving import FOREIGN, Serving
from nd_automl.budget.sizing import Sizer
from nd_automl.budget.time import Budget
from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.classifiers.structure import leaves_of
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.folds import warn_of_rare_classes
from nd_automl.evaluation.footprint import one_row_ms
from nd_automl.export.labels import check_labels
from nd_automl.learners import clock
from nd_automl.learners.specs import learners_in
from nd_automl.learners.training import subsample
from nd_automl.model import Dataset, Recipe
from nd_automl.model.calibration import Calibration
from nd_automl.model.dataset import Labelled
from nd_automl.policy import rules
from nd_automl.policy.brief import Brief
from nd_automl.policy.pruner import FoldPruner
from nd_automl.policy.sampler import TreeSampler
from nd_automl.search import steering
from nd_automl.search.default_tree import DefaultTree
from nd_automl.search.main_study import MainStudy
from nd_automl.search.plan import MODES, Plan
from nd_automl.search.progress import Progress
from nd_automl.search.trees import Trees
from nd_automl.signals import sigterm_as_ctrl_c
from nd_automl.space import load_space
from nd_automl.space.files import choices
from nd_automl.stacking import modesty
from nd_automl.studies.mirror import MirroredStudy
from nd_automl.studies.sitting import Sitting, node_prefix
from nd_automl.studies.storage import quiet_optuna
from nd_automl.tree.splits import carried

_SEARCH_SHARE = 0.04  # of the budget, for each `TreeSearch`
_SUPPORT_SHARE = 0.016  # of a budget of up to two minutes
_SLACK_ROWS = 3  # the errors by which a trial may fall behind on one fold, beyond the margin


class Search:
    def __init__(self, options: Any, dataset: Dataset, budget: Budget) -> None:
        """`options` is an AutoNDClassifier."""
        self.options, self.budget = options, budget
        self.interrupted = False
        self._calibrations: dict[Recipe, Calibration] = {}
        mode = options.node_learners
        if mode not in MODES:
            raise ValueError(f"node_learners must be one of {tuple(MODES)}, got {mode!r}.")
        for name, kind in ("sampler", BaseSampler), ("pruner", BasePruner), ("callbacks", Sequence):
            if not isinstance(given := getattr(options, name), kind | None):
                raise ValueError(f"{name} must be a {kind.__name__} or None, got {given!r}.")
        if mode == "flat" and "flat" not in choices(load_space(options.space), "scope"):
            raise ValueError("node_learners='flat' needs a space whose scope can be 'flat'.")
        self.limits = Limits(options.max_predict_ms, options.exportable)
        if options.exportable:
            check_labels(dataset.classes)
        self.sitting = Sitting(options, dataset, budget)
        self.study, self.dataset = self.sitting.study, self.sitting.dataset
        self.sitting.audit.warn()
        self.study.constraints = self.limits.constraints

    def run(self, refit_rows: list[int], test_rows: int = 0) -> Self:
        """`refit_rows` holds the size of each refit to come. `test_rows` are predicted in time."""
        self.n_rows = refit_rows[0]
        with quiet_optuna(), clock.one_thread(), sigterm_as_ctrl_c():
            self.plan = self._plan(refit_rows, test_rows)
            try:
                if not self.sitting.is_finished:
                    with Progress(self.study, self.budget, self.options.verbose):
                        self.plan.run()
                    self.sitting.finish()
            except KeyboardInterrupt:
                if not self.study.completed():
                    raise
                self.interrupted = True
                warnings.warn("Interrupted: keeping the best model so far.", stacklevel=3)
        if not self.study.completed():
            raise self.plan.main.last_error or ValueError(self._why_no_model())
        return self

    def _plan(self, refit_rows: list[int], test_rows: int) -> Plan:
        options, budget, mode = self.options, self.budget, self.options.node_learners
        sitting = self.sitting
        problem, folds, rows, self.spared = sitting.validation()
        warn_of_rare_classes(self.dataset, 5 if options.cv is None else len(folds))
        evaluator = Evaluator(problem, folds, sitting.scorer, options.n_jobs, metered=True)
        evaluator.workers.start()
        sizer = Sizer(evaluator, budget)
        seconds = min(_SEARCH_SHARE * budget.scale, 5)
        default = DefaultTree(self.dataset, _SUPPORT_SHARE * min(budget.scale, 120), self.spared)
        trees = Trees(evaluator, default, seconds)
        serving = Serving(evaluator, sizer.planned, max(refit_rows))
        main = MainStudy(trees, sizer, serving, self.study, self.limits)
        self._held = [rows[held] for _, held in folds]
        main.brief = brief = Brief.of(
            sitting.space, trees.hierarchy, sizer.planned, default.tree, anchor=default.tree,
            seconds=budget.scale, affords=main.affords, most_trials=budget.most_trials,
        )  # fmt: skip
        brief.pools = mode in ("blend", "flat") and "flat" in brief.scopes
        brief.scopes = ["flat"] if mode == "flat" else brief.scopes
        supports = zip(default.tree, default.support.of(default.tree), strict=False)
        brief.firm = frozenset(sum(s) for s, own in supports if brief.pools and own >= rules.FIRM)
        sampler, pruner = options.sampler or TreeSampler(seed=sitting.seed), options.pruner
        if pruner is None and budget.n_trials is None:  # pruning saves time, but no trials
            pruner = FoldPruner(slack=_SLACK_ROWS / sizer.costs.n_held)
        main.reports = pruner is not None
        self.study.name_metric(sitting.scorer.name)
        self.study.load(sampler, pruner or NopPruner(), sitting.since)

        def open_study(name: str) -> MirroredStudy:
            since = f" (from trial {sitting.since})" if sitting.since else ""
            study = MirroredStudy(f"{node_prefix(self.study.stored)}{name}{since}", sitting.storage)
            study.name_metric("neg_log_loss of the node")
            study.load(sampler, NopPruner(), salt=zlib.crc32(name.encode()) // 2)
            return study

        refit = Refit(sizer, refit_rows, test_rows + len(self.spared), set(sitting.space))
        return Plan(main, refit, mode, open_study)

    def _why_no_model(self) -> str:
        budget = self.budget
        if budget.for_first_model > 0:
            return "No trial gave a model: each was pruned, or forbidden by the space."
        return (
            f"A time budget of {budget.seconds:g} s is too short for any model of "
            f"{self.n_rows:,} rows and {len(self.dataset.classes):,} classes: none was ready after "
            f"{budget.elapsed:.1f} s. Try {math.ceil(4 * budget.elapsed)} s or more."
        )

    def announce(self) -> None:
        """A callback may sum up: it is given the stored study, and the trial that was refitted."""
        best = self.study.stored_number(self.study.completed()[0])
        for callback in self.options.callbacks or ():
            if hasattr(callback, "after_search"):
                callback.after_search(self.study.stored, best)

    def best(self) -> Recipe:
        return self._recipe_of(self.study.completed()[0].user_attrs)

    def _recipe_of(self, attrs: dict[str, Any]) -> Recipe:
        nats, n_tried = attrs.get(modesty.EVIDENCE, math.inf), len(self.study.completed())
        recipe = Recipe.from_json(attrs["recipe"])
        return modesty.modest(recipe, nats, n_tried, self.dataset.problem.counts)

    def calibration(self, recipe: Recipe) -> Calibration:
        if recipe not in self._calibrations:
            with clock.one_thread():
                self._calibrations[recipe] = self.plan.main.calibration(recipe, self._held)
        return self._calibrations[recipe]

    def constraint_cost(self) -> dict[str, Any] | None:
        """With whether it bears on the best model: a multi-class one is the same on any tree."""
        if cost := self.study.stored.user_attrs.get(steering.COST):
            learners = (learner for spec in set(self.best().nodes) for learner in learners_in(spec))
            return cost | {"applies": not all(learner.flat for learner in learners)}
        return None

    def best_flat(self) -> Recipe:
        """The best flat trial or, in a space without any, the best learner fitted flat."""
        for trial in self.study.completed():
            if trial.user_attrs["source"].startswith("flat"):
                return self._recipe_of(trial.user_attrs)
        best = self.best()
        return Recipe.shared(
            best.tree, replace(learners_in(best.nodes[0])[0].at_nodes, flat=True, raw=False)
        )

    def build(self, recipe: Recipe) -> NestedDichotomyClassifier:
        return NestedDichotomyClassifier.from_recipe(
            recipe,
            self.dataset.labels,
            **self.dataset.hierarchy.options,
            class_weight=self.options.class_weight,
            column_kinds=self.dataset.named_kinds or None,
            n_jobs=self.options.n_jobs,
            random_state=self.sitting.seed,
        )

    def refit_within_limits(self, rows: Labelled) -> NestedDichotomyClassifier:
        """The best model that is measured to be fast enough. Its trial has only an estimate."""
        limits, limit = self.limits, self.limits.max_predict_ms
        while True:
            attrs, n_rows = self.study.completed()[0].user_attrs, self.plan.refit.rows[0]
            if limits.exportable and FOREIGN in attrs:
                raise ValueError(f"No trial can be exported. The best has {attrs['learners']}.")
            if not limits.is_worth_timing(attrs):
                fastest = min(timing.milliseconds for timing in limits.timings)
                raise ValueError(
                    f"No model is within max_predict_ms={limit:g}: the fastest took "
                    f"{fastest:.3g} ms for one row. Raise the limit, or the time budget."
                )
            model = self.refit(self.best(), rows, self.spared)
            if limit is None:
                return model
            limits.note(attrs, milliseconds := one_row_ms(model, self.dataset.problem.X))
            self.study.judge_again()
            if milliseconds <= limit:
                return model
            self.plan.refit.rows.insert(0, n_rows)

    def refit(
        self, recipe: Recipe, rows: Labelled, spared: np.ndarray
    ) -> NestedDichotomyClassifier:
        """The next of the planned refits, within its share of the time that is left.

        Any `spared` rows are left out, and calibrate it in place of the validation rows.
        """
        refit, best, is_best = self.plan.refit, self.study.completed()[0], recipe == self.best()
        calibration = self.calibration(recipe) if is_best and not len(spared) else None
        n_given, seconds = refit.rows[0], refit.next_seconds(self.best())
        n_rows = len(kept := np.delete(np.arange(n_given), spared))
        if (fewer := refit.rows_to_encode(recipe, n_rows, seconds)) < n_rows:
            codes = pd.factorize(np.ravel(rows.y)[kept])[0]
            kept = kept[subsample(codes, fewer, self.sitting.seed)]
            warnings.warn(
                f"There is time to encode only {len(kept):,} of the {n_rows:,} rows, so the model "
                "is fitted on those. A larger time budget would use more.",
                stacklevel=3,
            )
        model = self.build(refit.sized(recipe, len(kept), seconds))
        model._fit(*(rows if len(kept) == n_given else rows.take(kept)))
        tree, places = recipe.tree, leaves_of(self.dataset.labels, model.leaves_)
        model.support_ = carried(self.plan.main.trees.default.support.of(tree), tree, places)
        if is_best:
            model.node_scores_ = carried(best.user_attrs.get("node_scores", []), tree, places)
            if calibration is None:
                model.calibrate(*rows.take(spared)[:2])
            else:
                model.calibration_ = calibration.renumbered(places)
        return model
