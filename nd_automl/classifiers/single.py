"""One nested dichotomy as a scikit-learn classifier."""

from typing import Any, Self

import numpy as np

from nd_automl.classifiers import structure as structures
from nd_automl.classifiers.readable import TreeClassifier
from nd_automl.evaluation.centroids import Centroids
from nd_automl.evaluation.support import Support
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import Blend, Training, clock
from nd_automl.model import Recipe, fit_nodes, node_workers
from nd_automl.model.clues import Clues
from nd_automl.model.workers import releasing
from nd_automl.tree import NestedDichotomy
from nd_automl.tree.splits import carried

_RULES = ("probabilistic", "deterministic")
_SUPPORT_SECONDS = 1.0  # only hundreds of classes take so long


class NestedDichotomyClassifier(TreeClassifier):
    """A binary tree over the classes, with a binary classifier at each inner node.

    Parameters
    ----------
    estimator : a catalogue name, a `Learner`, a scikit-learn classifier, or a mapping to those
        from splits, each as (left labels, right labels). The key "default" covers the rest.
    structure : a `NestedDichotomy`, its Newick text, a heuristic, or a heuristic's name.
    taxonomy : groups that must be subtrees: a data frame or file with a column for each level and
        the class last, a nested mapping, or Newick text.
    order : the classes from lowest to highest. Every node then splits a run of them in two runs.
    inference : "probabilistic" for the chain rule, or "deterministic" to follow one path.
    class_weight : "balanced", or weights by label.
    column_kinds : kinds by column name, where the guess is wrong, such as {"title": "text"}.
    prior_power : `predict` divides the probabilities by the classes' training shares to this power.
    n_jobs : processes that fit the nodes.
    random_state : seeds the heuristic, and every learner that has no seed of its own.

    Attributes
    ----------
    tree_ : the fitted `NestedDichotomy`.
    classes_ : the labels, in the order of `predict_proba`'s columns.
    column_kinds_ : the kind of each column that is not a number.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> print(NestedDichotomyClassifier("lda", structure="ndc").fit(X, y).describe())
    ● all 3 classes · lda · 150 rows
    ├─ 0
    └─ ● 1, 2 · support 1.00 · lda · 100 rows
       ├─ 1
       └─ 2
    """

    def __init__(
        self,
        estimator: Any = "logistic",
        structure: Any = "rpnd",
        *,
        inference: str = "probabilistic",
        taxonomy: Any = None,
        order: Any = None,
        class_weight: Any = None,
        column_kinds: Any = None,
        prior_power: float = 0.0,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.structure = structure
        self.inference = inference
        self.taxonomy = taxonomy
        self.order = order
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.prior_power = prior_power
        self.n_jobs = n_jobs
        self.random_state = random_state

    @classmethod
    def from_recipe(cls, recipe: Recipe, labels: list[Any], **options: Any) -> Self:
        """The unfitted classifier that a recipe describes. Class i is `labels[i]`."""
        estimator: Any = recipe.nodes[0]
        if len(set(recipe.nodes)) > 1 or isinstance(estimator, Blend):
            estimator = {
                tuple(structures.labels_of(side, labels) for side in split): spec
                for split, spec in recipe.assignment.items()
            }
        tree = NestedDichotomy.from_splits(recipe.tree, labels)
        return cls(estimator, tree, prior_power=recipe.prior_power, **options)

    @releasing()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Build the tree and fit its nodes. No inner split of the rows divides a group."""
        training, ranked = self._fit(X, y, sample_weight, groups)
        with clock.one_thread():
            try:
                centroids = Centroids.of(training)
            except (ValueError, TypeError):
                if self._reads_columns():
                    raise
                return self  # a user's estimator may take an X that our views cannot read
            support = Support(centroids, ranked.constraint, _SUPPORT_SECONDS)
        (tree,), places = self.nodes_.trees, structures.leaves_of(ranked.labels, self.leaves_)
        self.support_ = carried(support.of(tree), tree, places)
        return self

    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Training, Hierarchy]:
        """All but the support, which a search has measured already. The classes are ranked."""
        if self.inference not in _RULES:
            raise ValueError(f"inference must be one of {list(_RULES)}, got {self.inference!r}.")
        dataset = self._check_training(X, y, sample_weight, groups)
        if (given := structures.given_tree(self.structure)) is not None:
            dataset = structures.with_leaves_of(given, dataset)
        ranked, leaves = dataset.ranked(), dataset.hierarchy.labels
        hierarchy, workers = ranked.hierarchy, node_workers(ranked.problem, self.n_jobs)
        labels = hierarchy.labels
        if given is not None:
            tree = hierarchy.check_tree(given.to_splits(labels))
        else:
            (tree,) = structures.heuristic_trees(self.structure, self.estimator, hierarchy, workers)
        assignment = structures.assign(self.estimator, list(tree), labels)
        self.nodes_ = fit_nodes(workers, assignment, [tree], structures.leaves_of(leaves, labels))
        recipe = Recipe(tree, tuple(assignment.values()), self.prior_power)
        self.recipe_ = recipe.renumbered(structures.leaves_of(labels, leaves))
        self.tree_ = NestedDichotomy.from_splits(tree, labels)
        self.leaves_, self.hierarchy_ = leaves, dataset.hierarchy
        self.class_leaves_ = structures.leaves_of(self.classes_.tolist(), leaves)
        self.leaf_rows_ = np.bincount(dataset.problem.y, minlength=len(leaves))
        self.leaf_weights_ = dataset.problem.totals
        self.node_scores_, self.support_, self.calibration_ = [], [], None
        is_table = dataset.problem.kinds is not None and self._reads_columns()
        self.clues_ = Clues.fit(dataset.problem) if is_table else None
        return workers.state, hierarchy

    def _leaf_proba(self, X: Any) -> np.ndarray:
        X = self._check_rows(X)
        if self.inference == "deterministic":
            return 1.0 * (np.arange(len(self.leaves_))[:, None] == self.nodes_.one_path(X))
        return self.nodes_.proba(X)

    def _likeliest_leaves(self, X: Any) -> np.ndarray:
        X = self._check_rows(X)
        is_one_path = self.inference == "deterministic"
        return self.nodes_.one_path(X) if is_one_path else self.nodes_.likeliest(X)
