"""The whole search as one scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.classifiers.readable import TreeClassifier
from nd_automl.search.budget import Budget
from nd_automl.search.lifecycle import Search
from nd_automl.search.storage import Callback, SecretURL, hide_password

_FROM_BEST = (
    "tree_", "recipe_", "classes_", "leaves_", "leaf_rows_", "node_scores_", "n_features_in_",
    "feature_names_in_", "column_kinds_", "clues_",
)  # fmt: skip


class AutoNDClassifier(TreeClassifier):
    """Search trees, learners and settings under a budget, and refit the best model.

    Parameters
    ----------
    time_budget : seconds for all of `fit`, the refit included. None means no limit.
    n_trials : finished trials of the main study. With no time limit, a seeded fit repeats exactly.
    space : a preset's name, a ConfigSpace file or a `ConfigurationSpace`.
    node_learners : "blend" weighs a few learners at each node, "select" keeps one at each node,
        "shared" keeps one for all nodes, and "flat" blends only flat models, as a baseline.
    scoring : any scikit-learn scorer, or its name.
    cv : a number of folds or a splitter. None chooses by the rows and the budget.
    sampler : an Optuna sampler for the main study. None means `TreeSampler`.
    storage : an Optuna storage, a database URL or a journal file's path. A study of the same
        name there is continued.
    callbacks : Optuna callbacks, called after each trial of the main study.
    class_weight : "balanced", or weights by label.
    column_kinds : kinds by column name, where the guess is wrong, such as {"title": "text"}.
    n_jobs : processes that fit nodes. Under joblib's Dask backend, its workers do.
    verbose : show a progress bar on stderr.

    Attributes
    ----------
    best_estimator_ : the fitted `NestedDichotomyClassifier`.
    best_score_ : its cross-validated score. Those rows chose it, so the score is optimistic.
    flat_estimator_ : the best flat model, unfitted, to compare with.
    tree_ : the `NestedDichotomy`.
    study_ : a copy of the main study, in memory.
    node_studies_ : copies of the nodes' studies that this fit ran.
    interrupted_ : whether Ctrl-C ended the search early.
    """

    def __init__(
        self,
        time_budget: float | None = 60,
        *,
        n_trials: int | None = None,
        space: Any = "default",
        node_learners: str = "blend",
        scoring: Any = "neg_log_loss",
        cv: Any = None,
        sampler: Any = None,
        storage: Any = None,
        study_name: str = "nd-automl",
        callbacks: Sequence[Callback] | None = None,
        class_weight: Any = None,
        column_kinds: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        random_state: Any = None,
    ) -> None:
        self.time_budget = time_budget
        self.n_trials = n_trials
        self.space = space
        self.node_learners = node_learners
        self.scoring = scoring
        self.cv = cv
        self.sampler = sampler
        self.storage = storage
        self.study_name = study_name
        self.callbacks = callbacks
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Search, then refit the best model on all rows. Ctrl-C keeps the best so far."""
        budget = Budget(self.time_budget, self.n_trials)
        dataset = self._check_training(X, y, sample_weight, groups)
        search = Search(self, dataset, budget, [len(dataset.problem.y)]).run()
        return self.conclude(search, search.refit(search.best(), X, y, sample_weight, groups))

    def conclude(self, search: Search, best: NestedDichotomyClassifier) -> Self:
        """Become the result of a search, whose best model has been refitted."""
        self._adopt(best)
        self.study_ = search.study.copy()
        self.node_studies_ = [study.copy() for study in search.plan.node_studies]
        self.best_score_ = search.study.completed()[0].values[0]
        self.flat_estimator_ = search.build(search.best_flat())
        self.interrupted_ = search.interrupted
        return self

    def _leaf_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.best_estimator_._leaf_proba(X)

    def _adopt(self, best: NestedDichotomyClassifier) -> None:
        self.best_estimator_ = best
        for name in _FROM_BEST:
            if hasattr(best, name):
                setattr(self, name, getattr(best, name))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __getstate__(self) -> dict[str, Any]:
        # An unfitted copy, such as one sent to a worker, still needs the password.
        state = dict(super().__getstate__())
        return (
            state | {"storage": hide_password(self.storage)}
            if self.__sklearn_is_fitted__()
            else state
        )

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        # Every printed form, a pipeline's too, shows these values.
        params = super().get_params(deep)
        if type(self.storage) is str and hide_password(self.storage) != self.storage:
            params["storage"] = SecretURL(self.storage)
        return params
