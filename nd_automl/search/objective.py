"""The cross-validated objective: a trial chooses a tree, a learner and its settings."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
import optuna
from ConfigSpace import ConfigurationSpace

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.evaluation.evaluator import CACHE_BYTES, Evaluator
from nd_automl.evaluation.folds import resolve_folds, warn_of_rare_classes
from nd_automl.evaluation.scoring import Scorer
from nd_automl.heuristics import Heuristic, Task
from nd_automl.heuristics.confusion import confusion_tree
from nd_automl.learners import Learner, Training, clock
from nd_automl.learners.nested import cheap_tree
from nd_automl.model import Dataset, Recipe
from nd_automl.model.dataset import warn_of_left_out
from nd_automl.search import identity
from nd_automl.space import bridge, configuration, load_space
from nd_automl.space.files import choices
from nd_automl.tree import NestedDichotomy, Tree

_BLIND_TO_LEARNER = {"NDC", "ACND", "BHC", "CBND", "RandomTree"}
_FAILURES_BEFORE_GIVING_UP = 25
CHEAP = Learner("logistic")  # it takes the view that the cheap tree comes from


class NDObjective:
    """Pass this to `study.optimize`, in a study that maximises.

    Parameters
    ----------
    space : a preset's name, a ConfigSpace file or a `ConfigurationSpace`.
    cv : a number of shuffled, stratified folds, or any scikit-learn splitter.
    scoring : any scikit-learn scorer, or its name.
    column_kinds : kinds by column name, where the guess is wrong, such as {"title": "text"}.
    n_jobs : processes that fit the nodes of a trial.

    Attributes
    ----------
    folds : the (training rows, validation rows) on which every trial is scored.

    Every trial gets the user attributes `tree`, in Newick, `source`, `learners` and
    `fold_scores`. A configuration that raises fails its trial, with the cause in `error`, and the
    study goes on.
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
        class_weight: Any = None,
        column_kinds: Any = None,
        n_jobs: int | None = None,
        cache_bytes: int = CACHE_BYTES,
        random_state: Any = None,
    ) -> None:
        self.dataset = Dataset.check(
            X,
            y,
            sample_weight=sample_weight,
            groups=groups,
            class_weight=class_weight,
            column_kinds=column_kinds,
            # Workers and resumed runs must agree on the folds, so no seed means a fixed one.
            random_state=0 if random_state is None else random_state,
        )
        self.class_weight = class_weight
        self.space = space
        warn_of_left_out(self.dataset)
        self.folds = resolve_folds(cv, self.dataset)
        warn_of_rare_classes(self.dataset, len(self.folds))
        scorer = Scorer(scoring, self.dataset.classes)
        self.evaluator = Evaluator(self.dataset.problem, self.folds, scorer, n_jobs, cache_bytes)
        self.proposer = Proposer(self.evaluator, load_space(space), self.dataset.labels)
        self._identity = identity.describe(self.dataset, scorer, self.proposer.space, self.folds)
        self._outcomes: Counter[str] = Counter()

    def __call__(self, trial: optuna.Trial) -> float:
        if isinstance(trial, optuna.Trial):
            if (
                begun := identity.earlier_space(trial.study, self.space, self._identity["space"])
            ) is not None:
                self.proposer.space, self._identity["space"] = begun, identity.of_space(begun)
            identity.claim(trial.study, self._identity)
        chosen = self.proposer.suggest(trial)
        try:
            score = self._score(trial, chosen)
        except optuna.TrialPruned:
            raise
        except Exception as error:
            trial.set_user_attr("error", f"{type(error).__name__}: {error}")
            self._outcomes["failed"] += 1
            if self._outcomes["failed"] >= _FAILURES_BEFORE_GIVING_UP and not self._outcomes["ok"]:
                raise
            optuna.logging.get_logger("optuna").warning("Trial %d: %r", trial.number, error)
            return float("nan")  # Optuna fails this trial, and goes on
        self._outcomes["ok"] += 1
        return score

    def build(self, trial: Any) -> NestedDichotomyClassifier:
        """The unfitted model that a trial scored. Fit it with the weights and groups given here."""
        if "recipe" not in trial.user_attrs:
            raise ValueError(
                f"Trial {trial.number} was not scored: {trial.user_attrs.get('error')}"
            )
        return self.classifier(Recipe.from_json(trial.user_attrs["recipe"]))

    def classifier(self, recipe: Recipe) -> NestedDichotomyClassifier:
        return NestedDichotomyClassifier.from_recipe(
            recipe,
            self.dataset.labels,
            class_weight=self.class_weight,
            column_kinds=self.dataset.named_kinds or None,
            random_state=self.dataset.problem.seed,
        )

    def _score(self, trial: optuna.Trial, chosen: dict[str, Any]) -> float:
        learner = configuration.learner_of(chosen)
        trial.set_user_attr("tree", self.proposer.newick(self.proposer.fallback_tree()))
        recipe = Recipe.shared(self.proposer.tree(chosen, learner), learner)
        trial.set_user_attr("tree", self.proposer.newick(recipe.tree))
        if self.evaluator.workers.count > 1:
            self.evaluator.prefetch([recipe.assignment], range(len(self.folds)))
        scores = []
        for fold in range(len(self.folds)):
            scores.append(self.evaluator.score(recipe, fold))
            trial.report(float(np.mean(scores)), fold)
            if fold < len(self.folds) - 1 and trial.should_prune():
                raise optuna.TrialPruned
        if learner.flat:
            recipe = replace(recipe, tree=confusion_tree(self.evaluator, learner))
        self.proposer.record(trial, recipe, source_of(chosen), scores)
        return float(np.mean(scores))


def source_of(chosen: dict[str, Any]) -> str:
    return (
        chosen["scope"]
        if chosen.get("scope") in configuration.MULTI_CLASS
        else chosen.get("structure", "only tree")
    )


class Proposer:
    """Turns a trial into a configuration and its tree, and writes what was scored onto it."""

    def __init__(self, evaluator: Evaluator, space: ConfigurationSpace, labels: list[Any]) -> None:
        self.evaluator = evaluator
        self.space = space
        self.labels = labels
        self.training = Training(evaluator.problem)
        self._trees: dict[Any, Tree] = {}

    def suggest(self, trial: Any) -> dict[str, Any]:
        chosen = bridge.suggest(
            trial, self.space, wanted=lambda n: not configuration.is_structural(n)
        )
        k = len(self.labels)
        if k == 2 or chosen.get("scope") in configuration.MULTI_CLASS:  # the tree changes nothing
            return chosen
        if k == 3 and configuration.ENCODING in choices(self.space, "structure"):
            chosen["structure"] = configuration.ENCODING  # three trees need no heuristic
        else:
            # The learner's parameters are asked again, as conditions may span both halves.
            chosen = bridge.suggest(trial, self.space, wanted=lambda n: not n.startswith("tree:"))
        if chosen.get("structure") == configuration.ENCODING:
            chosen |= configuration.suggest_code(trial, k)
        return chosen

    def tree(self, chosen: dict[str, Any], learner: Learner) -> Tree:
        structure = configuration.structure_of(chosen, self.labels)
        if isinstance(structure, NestedDichotomy):
            return structure.to_splits(self.labels)
        return self._build(structure, learner, chosen.get(configuration.SEED, 0))

    def fallback_tree(self) -> Tree:
        with clock.one_thread():
            return cheap_tree(self.evaluator.prepare(CHEAP))

    def newick(self, tree: Tree) -> str:
        return str(NestedDichotomy.from_splits(tree, self.labels))

    def record(self, trial: Any, recipe: Recipe, source: str, scores: list[float]) -> None:
        stored = recipe.to_json(self.labels)
        families = Counter(spec.family for spec in recipe.nodes)
        trial.set_user_attr("tree", stored["tree"])
        trial.set_user_attr("source", source)
        trial.set_user_attr("learners", "; ".join(name for name, _ in families.most_common(5)))
        trial.set_user_attr("fold_scores", scores)
        trial.set_user_attr("recipe", stored)

    def _build(self, heuristic: Heuristic, learner: Learner, seed: int) -> Tree:
        blind = type(heuristic).__name__ in _BLIND_TO_LEARNER
        key = (type(heuristic), tuple(vars(heuristic).items()), None if blind else learner, seed)
        if key not in self._trees:
            rng = np.random.default_rng(seed)
            task = Task(self.training, learner, rng, shared=self.evaluator)
            self._trees[key] = heuristic.tree_for(task)
        return self._trees[key]
