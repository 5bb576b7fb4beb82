"""What users pass as `structure` and `estimator`, turned into the working form."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nd_automl.heuristics import Task, as_heuristic
from nd_automl.hierarchy import Hierarchy
from nd_automl.learners import Blend, Learner, NodeSpec, Pool
from nd_automl.learners.catalogue import as_learner
from nd_automl.learners.specs import learners_in
from nd_automl.model import Dataset
from nd_automl.model.workers import Workers
from nd_automl.tree import NestedDichotomy, Split, Tree, newick
from nd_automl.tree.drawing import split_name
from nd_automl.tree.splits import group_of, make_split, members

DEFAULT = "default"


def given_tree(structure: Any) -> NestedDichotomy | None:
    if isinstance(structure, str) and ("(" in structure or "," in structure):
        return NestedDichotomy.parse(structure)
    return structure if isinstance(structure, NestedDichotomy) else None


def leaves_of(labels: list[Any], leaves: list[Any]) -> np.ndarray:
    """The place of each label among the leaves."""
    place = {str(label): index for index, label in enumerate(leaves)}
    return np.array([place[str(label)] for label in labels])


def with_leaves_of(tree: NestedDichotomy, dataset: Dataset) -> Dataset:
    """Count the tree's extra leaves as classes without rows, as in a fold that lacks a class."""
    known = {str(label) for label in dataset.labels}
    meant = zip(tree.labels, newick.as_meant(map(str, tree.labels), known), strict=True)
    labels = dataset.labels + [leaf for leaf, name in meant if name not in known]
    if len({type(label) for label in labels}) == 1:
        labels.sort()
    y = leaves_of(dataset.labels, labels)[dataset.problem.y]
    hierarchy = dataset.hierarchy
    if labels != hierarchy.labels:
        hierarchy = Hierarchy.check(labels, **hierarchy.options)
    problem = replace(dataset.problem, y=y, n_classes=len(labels))
    return replace(dataset, problem=problem, classes=np.array(labels, object), hierarchy=hierarchy)


def heuristic_trees(
    structure: Any, estimator: Any, hierarchy: Hierarchy, workers: Workers, count: int = 1
) -> list[Tree]:
    heuristic = as_heuristic(structure)
    if isinstance(estimator, Mapping):
        estimator = estimator.get(DEFAULT, "logistic")
    learner = learners_in(as_spec(estimator))[0]
    rng = np.random.default_rng(workers.state.problem.seed)
    task = Task(workers.state, learner, rng, hierarchy.constraint, workers.n_jobs)
    return [heuristic.tree_for(task) for _ in range(count)]


def as_spec(estimator: Any) -> NodeSpec:
    return estimator if isinstance(estimator, Blend | Pool | Learner) else as_learner(estimator)


def assign(estimator: Any, splits: list[Split], labels: list[Any]) -> dict[Split, NodeSpec]:
    """The learner of each split."""
    if not isinstance(estimator, Mapping):
        return dict.fromkeys(splits, as_spec(estimator))
    place = {str(label): index for index, label in enumerate(labels)}
    named: dict[Split, NodeSpec] = {}
    for key, value in estimator.items():
        if key == DEFAULT:
            continue
        try:
            first, second = (group_of(place[str(label)] for label in side) for side in key)
        except (KeyError, TypeError, ValueError):
            raise ValueError(
                f"A key of estimator must be {DEFAULT!r} or a split, as (left labels, right "
                f"labels); got {key!r}."
            ) from None
        split, spec = make_split(first, second), as_spec(value)
        if split not in splits:
            raise ValueError(f"estimator names a split that is not in the tree: {key!r}.")
        if isinstance(spec, Blend) and split[0] != first:
            spec = replace(spec, bias=-spec.bias)
        named[split] = spec
    if (lacking := [split for split in splits if split not in named]) and DEFAULT not in estimator:
        raise ValueError(
            f"estimator has no learner for {split_name(lacking[0], labels)}. Add that split, or "
            f"a {DEFAULT!r} key."
        )
    return {split: named.get(split) or as_spec(estimator[DEFAULT]) for split in splits}


def labels_of(group: int, labels: list[Any]) -> tuple[Any, ...]:
    return tuple(labels[index] for index in members(group))
