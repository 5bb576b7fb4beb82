"""How every trial is evaluated. Each kind of study says only how its fits become a score."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import optuna

from nd_automl.budget.serving import Serving
from nd_automl.learners import Learner
from nd_automl.model import Recipe
from nd_automl.search.candidate import Candidate
from nd_automl.search.runner import Steps, Wait, raise_failures
from nd_automl.search.trees import Trees
from nd_automl.tree import NestedDichotomy, Tree


class Evaluation(ABC):
    reports = True  # each fold's score, to the study's pruner

    def __init__(self, trees: Trees, serving: Serving) -> None:
        self.trees, self.serving = trees, serving
        self.evaluator = trees.evaluator
        self.labels = trees.hierarchy.labels

    def steps(self, trial: Any, candidate: Candidate) -> Steps:
        evaluator, folds = self.evaluator, range(len(self.evaluator.folds))
        learner = self.sized(candidate)
        tree = yield from self.trees.grow(candidate, learner)
        recipe = Recipe.shared(tree, learner)
        begin, scores = partial(evaluator.begin, recipe.assignment), []
        for fold in folds[:-1] if self.reports else ():
            yield Wait(batches := begin([fold]), ahead=partial(begin, folds))
            if not fold:
                self.note_tree(trial, recipe.tree)
            raise_failures(batches)
            scores.append(self.fold_score(recipe, fold))
            trial.report(float(np.mean(scores)), fold)
            if trial.should_prune():
                self.pruned(trial, recipe, fold + 1)
                raise optuna.TrialPruned
        yield Wait(batches := begin(folds))
        self.note_tree(trial, recipe.tree)
        raise_failures(batches)
        values = self.conclude(trial, candidate, learner, tree)
        if self.reports:
            trial.report(values[0], folds[-1])
        return values

    def sized(self, candidate: Candidate) -> Learner:
        return candidate.learner

    def fold_score(self, recipe: Recipe, fold: int) -> float:
        return self.evaluator.score(recipe, fold)

    def pruned(self, trial: Any, recipe: Recipe, n_folds: int) -> None:
        return None

    @abstractmethod
    def conclude(
        self, trial: Any, candidate: Candidate, learner: Learner, tree: Tree
    ) -> list[float]:
        """The trial's values, once its fits are at hand."""

    def record(self, trial: Any, attrs: dict[str, Any]) -> None:
        for key, value in attrs.items():
            trial.set_user_attr(key, value)

    def note_tree(self, trial: Any, tree: Tree) -> None:
        self.record(trial, {"tree": str(NestedDichotomy.from_splits(tree, self.labels))})

    def attrs(self, recipe: Recipe, source: str, scores: Sequence[float]) -> dict[str, Any]:
        stored = recipe.to_json(self.labels)
        families = Counter(spec.family for spec in recipe.nodes)
        return {
            "tree": stored["tree"],
            "source": source,
            "learners": "; ".join(name for name, _ in families.most_common(5)),
            "fold_scores": list(scores),
            "recipe": stored,
            "support": self.trees.default.support.of(recipe.tree),
            **self.serving.attrs(recipe),
        } | ({"names": names} if (names := self._names(recipe.tree)) else {})

    def _names(self, tree: Tree) -> list[str]:
        """Of the nodes, where a taxonomy or an order gives some."""
        hierarchy = self.trees.hierarchy
        return [] if hierarchy.constraint.is_free else [hierarchy.name(sum(s)) for s in tree]
