"""The cross-validated objective: a trial chooses a tree, a learner and its settings."""

import contextlib
from collections import Counter
from functools import cached_property
from typing import Any

import numpy as np
import optuna

from nd_automl.audit.examine import examine
from nd_automl.budget.serving import PREDICT_MS, Serving
from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.classifiers.structure import leaves_of
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.cache import CACHE_BYTES
from nd_automl.evaluation.folds import warn_of_rare_classes
from nd_automl.evaluation.footprint import one_row_ms
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import Learner
from nd_automl.model import Dataset, Recipe
from nd_automl.packing import attributes_of
from nd_automl.policy.brief import Brief
from nd_automl.policy.history import COST
from nd_automl.policy.sampler import Exhausted
from nd_automl.search.candidate import Candidate, suggest
from nd_automl.search.default_tree import DefaultTree
from nd_automl.search.runner import Runner
from nd_automl.search.trees import Trees
from nd_automl.search.trial import Evaluation
from nd_automl.space import load_space
from nd_automl.stacking.scores import class_losses
from nd_automl.studies import identity
from nd_automl.studies.attributes import record
from nd_automl.tree import Tree

_FAILURES_BEFORE_GIVING_UP = 25
_SEARCH_SECONDS = 5.0  # for each `TreeSearch`
_SUPPORT_SECONDS = 2.0


class NDObjective(Evaluation):
    """Pass this to `study.optimize`, in a study that maximises.

    Parameters
    ----------
    space : a preset's name, a ConfigSpace file or a `ConfigurationSpace`.
    cv : a number of shuffled, stratified folds, or any scikit-learn splitter.
    scoring : any scikit-learn scorer or its name; or a list, for a study with a direction for
        each. There "predict_ms", to minimise, is the time of `predict_proba` on one row.
    time_column : the column to validate forward along. None looks for a date along which the rows
        drift, and False does not.
    taxonomy : groups that must be subtrees: a data frame or file with a column for each level and
        the class last, a nested mapping, or Newick text.
    order : the classes from lowest to highest. Every node then splits a run of them in two runs.
    column_kinds : kinds by column name, where the guess is wrong, such as {"title": "text"}.
    n_jobs : processes that fit the nodes of a trial.

    Attributes
    ----------
    folds : the (training rows, validation rows) on which every trial is scored.
    audit : what the checks of the rows found, as in `AutoNDClassifier.audit_`.

    Every completed trial gets the user attributes `tree`, in Newick, `source`, `learners`,
    `support` and `fold_scores`, and the estimates `predict_ms` and `model_bytes`. A configuration
    that raises fails its trial, with the cause in `error`, and the study goes on.
    """

    def __init__(
        self,
        X: Any,
        y: Any,
        *,
        space: Any = "default",
        cv: Any = 3,
        scoring: Any = "neg_log_loss",
        sample_weight: Any = None,
        groups: Any = None,
        time_column: Any = None,
        taxonomy: Any = None,
        order: Any = None,
        class_weight: Any = None,
        column_kinds: Any = None,
        n_jobs: int | None = None,
        cache_bytes: int = CACHE_BYTES,
        random_state: Any = None,
    ) -> None:
        dataset = Dataset.check(
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            class_weight=class_weight,
            column_kinds=column_kinds,
            taxonomy=taxonomy,
            order=order,
            # Workers and resumed runs must agree on the folds, so no seed means a fixed one.
            random_state=0 if random_state is None else random_state,
        )
        self.class_weight = class_weight
        self.space = space
        audit = examine(dataset.ranked(), time_column, cv)
        audit.warn()
        self.dataset, self.folds, self.audit = audit.dataset, audit.folds(cv), audit.to_json()
        warn_of_rare_classes(self.dataset, len(self.folds))
        self._is_list = isinstance(scoring, list | tuple)
        wanted, classes = scoring if self._is_list else [scoring], self.dataset.classes
        self._scorers = [None if own == PREDICT_MS else Scorer(own, classes) for own in wanted]
        if not any(self._scorers):
            raise ValueError(f"scoring needs a metric of the predictions, got {scoring!r}.")
        # The evaluator keeps the validation rows themselves only for a scorer that may read them.
        scorer = min(filter(None, self._scorers), key=lambda scorer: scorer.is_own)
        evaluator = Evaluator(
            self.dataset.problem, self.folds, scorer, n_jobs, cache_bytes, metered=True
        )
        trees = Trees(evaluator, DefaultTree(self.dataset, _SUPPORT_SECONDS), _SEARCH_SECONDS)
        super().__init__(trees, Serving(evaluator, trees.costs, len(self.dataset.problem.y)))
        self.reports = len(wanted) == 1
        self._space = load_space(space)
        self._identity = identity.describe(audit, self._scorers, self._space, self.folds)
        self._outcomes: Counter[str] = Counter()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "brief"}

    @cached_property
    def brief(self) -> Brief:
        return Brief.of(
            self._space, self.dataset.hierarchy, self.trees.costs, self.trees.default.tree
        )

    def __call__(self, trial: optuna.Trial) -> Any:
        if isinstance(trial, optuna.Trial):
            self._claim(trial.study)
        try:
            candidate = Candidate.of(suggest(trial, self.brief), self.dataset.hierarchy)
        except Exhausted:
            with contextlib.suppress(RuntimeError):  # outside `optimize`, there is no loop to stop
                trial.study.stop()
            raise
        try:
            values = self.evaluate(trial, candidate)
        except optuna.TrialPruned:
            raise
        except Exception as error:
            trial.set_user_attr("error", f"{type(error).__name__}: {error}")
            self._outcomes["failed"] += 1
            if self._outcomes["failed"] >= _FAILURES_BEFORE_GIVING_UP and not self._outcomes["ok"]:
                raise
            optuna.logging.get_logger("optuna").warning("Trial %d: %r", trial.number, error)
            values = [float("nan")] * len(self._scorers)  # Optuna fails this trial, and goes on
        else:
            self._outcomes["ok"] += 1
        return values if self._is_list else values[0]

    def evaluate(self, trial: Any, candidate: Candidate) -> list[float]:
        return Runner(self.evaluator).complete(self.steps(trial, candidate))

    def build(self, trial: Any) -> NestedDichotomyClassifier:
        """The unfitted model that a trial scored. Fit it with the weights and groups given here."""
        if "recipe" not in (attrs := attributes_of(trial)):
            why = trial.user_attrs.get("error", "it was pruned, or has not finished.")
            raise ValueError(f"Trial {trial.number} was not scored: {why}")
        stored = attrs["recipe"]
        places = leaves_of(stored["classes"], self.dataset.labels)
        return self.classifier(Recipe.from_json(stored).renumbered(places))

    def classifier(self, recipe: Recipe) -> NestedDichotomyClassifier:
        return NestedDichotomyClassifier.from_recipe(
            recipe,
            self.dataset.labels,
            **self.dataset.hierarchy.options,
            class_weight=self.class_weight,
            column_kinds=self.dataset.named_kinds or None,
            random_state=self.dataset.problem.seed,
        )

    def conclude(
        self, trial: Any, candidate: Candidate, learner: Learner, tree: Tree
    ) -> list[float]:
        evaluator = self.evaluator
        recipe = Recipe.shared(tree, learner)
        probas = [evaluator.proba(recipe, i) for i in range(len(self.folds))]
        scores = {
            own: [evaluator.score_of(proba, recipe, i, own) for i, proba in enumerate(probas)]
            for own in filter(None, self._scorers)
        }
        attrs = self.attrs(recipe, candidate.source, next(iter(scores.values())))
        attrs[COST] = round(self.trees.costs.of_trial(learner, recipe.tree), 4)
        y, w = (np.concatenate([getattr(own, name) for own in evaluator.held]) for name in "yw")
        record(trial, attrs | {"class_losses": class_losses(np.hstack(probas), y, w)})
        return [
            float(np.mean(scores[own])) if own else self._predict_ms(recipe)
            for own in self._scorers
        ]

    def record(self, trial: Any, attrs: dict[str, Any]) -> None:
        record(trial, attrs)

    def _predict_ms(self, recipe: Recipe) -> float:
        """Of the model that `build` gives, fitted on all rows."""
        problem = self.dataset.problem
        y = self.dataset.classes[problem.y]
        model = self.classifier(recipe).fit(problem.X, y, groups=self.dataset.given_groups)
        return one_row_ms(model, problem.X)

    def _claim(self, study: optuna.Study) -> None:
        wanted = ["maximize" if own else "minimize" for own in self._scorers]
        if [direction.name.lower() for direction in study.directions] != wanted:
            needs = f"directions={wanted}" if wanted[1:] else "direction='maximize'"
            raise ValueError(f"Higher scores are better, so the study needs {needs}.")
        if (
            begun := identity.earlier_space(study, self.space, self._identity["space"])
        ) is not None:
            self._space = self.brief.space = begun
            self._identity["space"] = identity.of_space(begun)
        identity.claim(study, self._identity)
