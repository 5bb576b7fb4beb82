"""Gradient boosting by LightGBM, whose trees are then kept as arrays."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np

from nd_automl.learners import clock
from nd_automl.learners.folds import make_folds
from nd_automl.learners.solvers.decision_trees import DecisionTrees, TreeSum
from nd_automl.learners.training import Problem
from nd_automl.tags import stored

_STOPPING_FOLDS, _PATIENCE = 8, 10
_NO_THRESHOLD = 0b0101  # in a split's type: on categories, or with zeros as gaps
_BY_COLUMN = {
    "categorical_feature", "cegb_penalty_feature_coupled", "cegb_penalty_feature_lazy",
    "feature_contri", "forcedbins_filename", "forcedsplits_filename", "interaction_constraints",
    "max_bin_by_feature", "monotone_constraints",
}  # fmt: skip


@stored("lightgbm")
@dataclass
class Booster:
    """A model that only LightGBM can run, for its linear leaves or its kind of splits."""

    text: str  # LightGBM's own format, which its later releases read

    @cached_property
    def booster(self) -> Any:
        import lightgbm

        return lightgbm.Booster(model_str=self.text)

    def scores(self, X: Any) -> np.ndarray:
        return self.booster.predict(X, raw_score=True, num_threads=1)


def from_text(text: str) -> TreeSum | Booster:
    def field(name: str, dtype: type = int) -> np.ndarray:
        return np.array(" ".join(re.findall(f"\n{name}=(.*)", text)).split(), dtype)

    if field("is_linear").any() or (field("decision_type") & _NO_THRESHOLD).any():
        return Booster(text)
    # LightGBM numbers each tree's inner nodes from 0 up, and its leaves from -1 down.
    sizes = field("num_leaves") - 1
    first_inner = np.cumsum(sizes) - sizes
    first_leaf = sizes.sum() + first_inner + np.arange(len(sizes))
    below = np.array([field("left_child"), field("right_child")])
    below = np.where(
        below < 0, first_leaf.repeat(sizes) + ~below, first_inner.repeat(sizes) + below
    )
    values = field("leaf_value", float)
    trees, old = DecisionTrees.of(
        np.where(sizes, first_inner, first_leaf),
        np.pad(field("split_feature"), (0, len(values))),
        np.pad(field("threshold", float), (0, len(values))),
        np.pad(below.T, ((0, len(values)), (0, 0)), constant_values=-1),
    )
    outputs = int(field("num_tree_per_iteration")[0])
    return TreeSum(trees, np.pad(values, (sizes.sum(), 0))[old], None, outputs)


def _by_main_names(settings: dict[str, Any]) -> dict[str, Any]:
    """Of two names for one parameter, LightGBM would keep one and say nothing."""
    found: dict[str, Any] = {}
    for name, value in settings.items():
        if (main := _main_names().get(name)) is None:
            raise ValueError(f"boosting has no setting {name!r}. It takes LightGBM's parameters.")
        if main in found:
            raise ValueError(f"boosting has LightGBM's {main} twice, once as {name!r}.")
        found[main] = value
    return found


def names_columns(settings: dict[str, Any]) -> bool:
    return any(_main_names().get(name) in _BY_COLUMN for name in settings)


@cache
def _main_names() -> dict[str, str]:
    from lightgbm.basic import _ConfigAliases  # it has no public list

    aliases = _ConfigAliases._get_all_param_aliases()
    return {alias: main for main, own in aliases.items() for alias in own}


def fit_boosting(
    problem: Problem,
    n_estimators: int = 100,
    early_stopping: bool = False,
    **settings: Any,
) -> TreeSum | Booster:
    """With `early_stopping`, an eighth of the rows is held out to choose the number of rounds."""
    import lightgbm  # slow to import, and many searches never need it

    k = problem.n_classes
    options = {
        **({"objective": "binary"} if k == 2 else {"objective": "multiclass", "num_class": k}),
        "learning_rate": 0.1,
        "min_data_in_leaf": 5,
        "min_data_in_bin": 1,
        "max_bin": 127,
        "lambda_l2": 0.1,
        "max_delta_step": 4.0,  # rare classes have no curvature to hold their first steps back
        "seed": problem.seed,
        "num_threads": 1,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    } | _by_main_names(settings)

    def dataset(part: Problem, like: Any = None) -> Any:
        return lightgbm.Dataset(part.X, part.y, like, part.weights, params=options)

    data, held = dataset(problem), []
    watch: list[Any] = [lambda _: clock.check()]
    folds = make_folds(problem, _STOPPING_FOLDS, problem.seed) if early_stopping else []
    if folds and (kept := problem.take(folds[0][0])).totals.all():
        data = dataset(kept)
        held = [dataset(problem.take(folds[0][1]), data)]
        watch.append(lightgbm.early_stopping(_PATIENCE, verbose=False))
    booster = lightgbm.train(
        options, data, n_estimators, held, callbacks=watch, keep_training_booster=True
    )
    return from_text(booster.model_to_string())
