"""Ensembles of nested dichotomies (Frank and Kramer, 2004)."""

from typing import Any, Self

import numpy as np

from nd_automl.classifiers import structure as structures
from nd_automl.classifiers.base import ProbabilisticClassifier
from nd_automl.model import fit_nodes, node_workers
from nd_automl.model.workers import releasing
from nd_automl.packing import attributes_of
from nd_automl.tree import NestedDichotomy


class NestedDichotomyEnsemble(ProbabilisticClassifier):
    """The mean probabilities of several trees. A node that they share is fitted once.

    `structure` is a heuristic that is run `n_estimators` times, or a list of trees. The other
    parameters are those of `NestedDichotomyClassifier`.

    Attributes
    ----------
    trees_ : the `NestedDichotomy` of each member.
    n_classifiers_ : the number of distinct nodes.
    """

    def __init__(
        self,
        estimator: Any = "logistic",
        structure: Any = "rpnd",
        n_estimators: int = 10,
        *,
        taxonomy: Any = None,
        order: Any = None,
        class_weight: Any = None,
        column_kinds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.structure = structure
        self.n_estimators = n_estimators
        self.taxonomy = taxonomy
        self.order = order
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_study(
        cls, study: Any, estimator: Any = "logistic", n_estimators: int = 10, **options: Any
    ) -> Self:
        """An unfitted ensemble of an Optuna study's best distinct trees."""
        done = [trial for trial in study.trials if trial.state.name == "COMPLETE"]
        done.sort(key=lambda trial: trial.values[0], reverse=study.directions[0].name == "MAXIMIZE")
        found = filter(None, (attributes_of(trial).get("tree") for trial in done))
        trees = [*map(str, dict.fromkeys(map(NestedDichotomy.parse, found)))][:n_estimators]
        return cls(estimator, trees, len(trees), **options)

    @releasing()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        dataset = self._check_training(X, y, sample_weight, groups)
        listed = isinstance(self.structure, list | tuple)
        given = [structures.given_tree(s) for s in (self.structure if listed else [self.structure])]
        if self.n_estimators < 1 or not given:
            raise ValueError("An ensemble needs at least one tree.")
        if trees := [tree for tree in given if tree is not None]:
            if len(trees) < len(given):
                raise ValueError("A list for structure must hold only trees or Newick texts.")
            dataset = structures.with_leaves_of(trees[0], dataset)
        ranked = dataset.ranked()
        hierarchy, workers = ranked.hierarchy, node_workers(ranked.problem, self.n_jobs)
        leaves = hierarchy.labels
        shapes = [hierarchy.check_tree(tree.to_splits(leaves)) for tree in trees]
        shapes = shapes or structures.heuristic_trees(
            self.structure, self.estimator, hierarchy, workers, self.n_estimators
        )
        splits = list(dict.fromkeys(split for tree in shapes for split in tree))
        assignment = structures.assign(self.estimator, splits, leaves)
        self.nodes_ = fit_nodes(workers, assignment, shapes)
        self.trees_ = [NestedDichotomy.from_splits(tree, leaves) for tree in shapes]
        self.hierarchy_ = hierarchy
        self.n_classifiers_ = len(splits)
        self.class_leaves_ = structures.leaves_of(self.classes_.tolist(), leaves)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        X = self._check_rows(X)
        return self.nodes_.proba(X)[self.class_leaves_].T
