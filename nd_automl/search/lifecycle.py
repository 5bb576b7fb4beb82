"""One search from start to end: open or resume its study, run the plan, and refit."""

import math
import numbers
import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
import optuna
import pandas as pd

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.folds import resolve_folds, warn_of_rare_classes
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import clock
from nd_automl.learners.specs import learners_in
from nd_automl.learners.training import subsample, take
from nd_automl.model import Dataset, Recipe
from nd_automl.model.dataset import check_features
from nd_automl.model.recipe import fits_needed
from nd_automl.search import identity, refit
from nd_automl.search.budget import Budget, default_folds, search_rows
from nd_automl.search.objective import Proposer
from nd_automl.search.plan import MODES, Plan
from nd_automl.search.progress import Progress
from nd_automl.search.sampler import TreeSampler
from nd_automl.search.storage import MirroredStudy, open_storage, quiet_optuna
from nd_automl.search.workshop import Workshop
from nd_automl.space import load_space

_SETUP, _FINISHED = "nd_automl setup", "nd_automl finished"  # study attributes


def _drop_false_start(storage: Any, name: str) -> None:
    """A study of ours in which no trial was scored holds nothing, and must not block a new try."""
    if storage is not None and name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
        if _SETUP in study.user_attrs and all(trial.value is None for trial in study.trials):
            optuna.delete_study(study_name=name, storage=storage)


class Search:
    def __init__(
        self,
        options: Any,
        dataset: Dataset,
        budget: Budget,
        refit_rows: list[int],
        test_rows: int = 0,
    ) -> None:
        """`options` is an AutoNDClassifier. `refit_rows` holds the size of each refit to come,
        and `test_rows` are predicted within the budget too."""
        if options.node_learners not in MODES:
            raise ValueError(
                f"node_learners must be one of {MODES}, got {options.node_learners!r}."
            )
        self.options = options
        self.budget = budget
        self.labels = dataset.labels
        self.interrupted = False
        self.refit_rows = list(refit_rows)
        space, scorer = load_space(options.space), Scorer(options.scoring, dataset.classes)
        storage = open_storage(options.storage)
        with quiet_optuna():
            _drop_false_start(storage, options.study_name)
            self.study = MirroredStudy(options.study_name, storage, list(options.callbacks or []))

        begun = identity.earlier_space(self.study.stored, options.space, identity.of_space(space))
        space = space if begun is None else begun
        self.column_kinds = dataset.named_kinds or None

        # A resumed study keeps the seed, rows and folds that it began with.
        setup = {"seed": dataset.problem.seed, "seconds": budget.scale}
        setup = self.study.study.user_attrs.get(_SETUP, setup)
        dataset = replace(dataset, problem=replace(dataset.problem, seed=setup["seed"]))
        sample, cv = dataset, options.cv
        if cv is None or isinstance(cv, numbers.Integral):
            rows = search_rows(dataset.problem, setup["seconds"])
            sample = replace(dataset, problem=dataset.problem.take(rows))
        folds = resolve_folds(
            default_folds(sample.problem, setup["seconds"]) if cv is None else cv, sample
        )
        if storage is not None:
            own = identity.describe(dataset, scorer, space, cv and folds)
            if isinstance(options.random_state, numbers.Integral):
                own["seed"] = str(options.random_state)
            own = {"seed": str(setup["seed"]), "node learners": options.node_learners} | own
            identity.claim(self.study.stored, own)
        self.study.set_user_attr(_SETUP, setup)
        warn_of_rare_classes(dataset, 5 if cv is None else len(folds))

        self.study.study.sampler = options.sampler or TreeSampler(seed=setup["seed"])
        budget.spent_before = max(
            (t.user_attrs.get("seconds", 0) for t in self.study.finished), default=0
        )
        evaluator = Evaluator(sample.problem, folds, scorer, options.n_jobs)
        with clock.one_thread():
            self.shop = Workshop(Proposer(evaluator, space, self.labels), budget, test_rows)
        self.plan = Plan(self.shop, self.study, storage, options.node_learners, refit_rows)

    def run(self) -> Self:
        goal = [self.budget.seconds, self.budget.n_trials]
        if self._is_finished():
            return self
        try:
            with (
                quiet_optuna(),
                clock.one_thread(),
                Progress(self.study, self.budget, self.options.verbose),
            ):
                self.plan.run()
                self.study.set_user_attr(_FINISHED, goal)
        except KeyboardInterrupt:
            if not self.study.completed():
                raise
            self.interrupted = True
            warnings.warn("Interrupted: keeping the best model so far.", stacklevel=3)
        if not self.study.completed():
            raise self.plan.main.last_error or ValueError(self._why_no_model())
        return self

    def _why_no_model(self) -> str:
        budget = self.budget
        if budget.for_first_model > 0:
            return "No trial finished: is all forbidden?"
        return (
            f"A time budget of {budget.seconds:g} s is too short for any model of "
            f"{self.refit_rows[0]:,} rows and {len(self.labels):,} classes: none was ready after "
            f"{budget.elapsed:.1f} s. Try {math.ceil(4 * budget.elapsed)} s or more."
        )

    def best(self) -> Recipe:
        return Recipe.from_json(self.study.completed()[0].user_attrs["recipe"])

    def best_flat(self) -> Recipe:
        """The best flat trial or, in a space without any, the best learner fitted flat."""
        for trial in self.study.completed():
            if trial.user_attrs["source"].startswith("flat"):
                return Recipe.from_json(trial.user_attrs["recipe"])
        best = self.best()
        return Recipe.shared(
            best.tree, replace(learners_in(best.nodes[0])[0].at_nodes, flat=True, raw=False)
        )

    def build(self, recipe: Recipe) -> NestedDichotomyClassifier:
        return NestedDichotomyClassifier.from_recipe(
            recipe,
            self.labels,
            class_weight=self.options.class_weight,
            column_kinds=self.column_kinds,
            n_jobs=self.options.n_jobs,
            random_state=self.shop.seed,
        )

    def refit(
        self, recipe: Recipe, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> NestedDichotomyClassifier:
        """The next of the planned refits, within its share of the time that is left."""
        is_best, budget = recipe == self.best(), self.budget
        seconds = 600.0
        if budget.seconds is not None:
            left = 1.04 * budget.seconds + 0.5 - budget.elapsed
            if self.refit_rows[1:]:  # the test comes after the last refit but one
                left -= refit.seconds_to_test(self.shop, fits_needed(self.best().assignment))
            # A resumed run has spent its time already, and still owes a whole model.
            left = max(left, budget.seconds / 2) if budget.spent_before else left
            seconds = 0.85 * left * self.refit_rows[0] / sum(self.refit_rows)
        n_rows = self.refit_rows.pop(0)
        if (fewer := refit.rows_to_encode(self.shop, recipe, n_rows, seconds)) < n_rows:
            rows = subsample(pd.factorize(np.ravel(y))[0], fewer, self.shop.seed)
            warnings.warn(
                f"There is time to encode only {len(rows):,} of the {n_rows:,} rows, so the model "
                "is fitted on those. A larger time budget would use more.",
                stacklevel=3,
            )
            X, n_rows = take(check_features(X), rows), len(rows)
            y, sample_weight, groups = (
                np.asarray(part)[rows] if np.ndim(part) else part
                for part in (y, sample_weight, groups)
            )
        model = self.build(refit.sized(self.shop, recipe, n_rows, seconds))
        model.fit(X, y, sample_weight, groups)
        if is_best:
            model.node_scores_ = self.study.completed()[0].user_attrs.get("node_scores", [])
        return model

    def _is_finished(self) -> bool:
        budget = self.budget
        if len(self.study.finished) >= (budget.n_trials or math.inf):
            return True
        seconds, n_trials = self.study.study.user_attrs.get(_FINISHED, (0, 0))
        before = np.array([math.inf if x is None else x for x in (seconds, n_trials)])
        if not self.study.completed():
            return False
        return bool(np.all(before >= [budget.seconds or math.inf, budget.n_trials or math.inf]))
