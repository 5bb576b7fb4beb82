"""The whole search as one scikit-learn classifier."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from nd_automl.budget.time import Budget
from nd_automl.classifiers import NestedDichotomyClassifier
from nd_automl.classifiers.readable import TreeClassifier
from nd_automl.evaluation.footprint import one_row_ms
from nd_automl.learners.training import count_rows
from nd_automl.model.dataset import Labelled
from nd_automl.model.workers import releasing
from nd_automl.studies.passwords import SecretURL, hide_password

_FROM_BEST = (
    "tree_", "recipe_", "classes_", "leaves_", "leaf_rows_", "node_scores_", "n_features_in_",
    "feature_names_in_", "column_kinds_", "clues_", "hierarchy_", "support_", "calibration_",
    "leaf_weights_", "class_leaves_", "_columns", "_zones",
)  # fmt: skip


class AutoNDClassifier(TreeClassifier):
    """Search trees, learners and settings under a budget, and refit the best model.

    Parameters
    ----------
    time_budget : seconds for all of `fit`, the refit included. None means no limit.
    n_trials : finished trials of the main study. With a seed, the model is then the same for any
        number of workers, unless the time limit cuts in.
    space : a preset's name, a ConfigSpace file or a `ConfigurationSpace`.
    node_learners : "blend" weighs a few learners at each node, "select" keeps one at each node,
        "shared" keeps one for all nodes, and "flat" blends only flat models, as a baseline.
    scoring : any scikit-learn scorer, or its name.
    cv : a number of folds or a splitter. None chooses by the rows and the budget.
    time_column : the column to validate forward along. None looks for a date along which the rows
        drift, and False does not.
    sampler : an Optuna sampler. A copy of it proposes every trial that is not an assembly. None
        means `TreeSampler`.
    pruner : an Optuna pruner for the main study, which sees the score after each fold. None means
        `FoldPruner` or, with `n_trials`, no pruning.
    storage : an Optuna storage, a database URL or a journal file's path. A study of the same
        name there is continued.
    callbacks : Optuna callbacks, called after each trial of the main study. They may stop it.
    taxonomy : groups that must be subtrees: a data frame or file with a column for each level and
        the class last, a nested mapping, or Newick text.
    order : the classes from lowest to highest. Every node then splits a run of them in two runs.
    max_predict_ms : the most that `predict_proba` may take on one row, on this machine. If no model
        is so fast, `fit` raises, and says what the fastest took.
    exportable : choose only among the models that `export_onnx` takes.
    class_weight : "balanced", or weights by label.
    column_kinds : kinds by column name, where the guess is wrong, such as {"title": "text"}.
    n_jobs : processes that fit nodes. Under joblib's Dask backend, its workers do.
    verbose : show a progress bar on stderr.

    Attributes
    ----------
    best_estimator_ : the fitted `NestedDichotomyClassifier`.
    best_score_ : its cross-validated score. Those rows chose it, so the score is optimistic.
    audit_ : what the checks of the rows found: the count of `copies`; the columns that were taken
        for `identifiers`, for `codes` that recur, and for `giveaways`; and the one that validation
        went `forward` along, or None.
    predict_ms_ : the median time of its `predict_proba` on one row.
    flat_estimator_ : the best flat model, unfitted, to compare with.
    tree_ : the `NestedDichotomy`.
    constraint_cost_ : with a taxonomy or an order, the validation log-loss of one `learner` at the
        nodes of a `constrained` and of a `free` tree, the `standard_error` of their difference,
        and whether that `applies` to the best model. None if it was stopped or out of time.
    study_ : a copy of the main study, in memory.
    node_studies_ : copies of the nodes' studies that this fit ran.
    spared_rows_ : of a large table, the few rows that calibrate `predict_set` and fit nothing.
    interrupted_ : whether Ctrl-C ended the search early.
    test_proba_, flat_test_proba_ : with `test`, its rows' probabilities by the best model and by
        the best flat one, both fitted without those rows.
    """

    _audits = True

    def __init__(
        self,
        time_budget: float | None = 60,
        *,
        n_trials: int | None = None,
        space: Any = "default",
        node_learners: str = "blend",
        scoring: Any = "neg_log_loss",
        cv: Any = None,
        time_column: Any = None,
        sampler: Any = None,
        pruner: Any = None,
        storage: Any = None,
        study_name: str = "nd-automl",
        callbacks: Sequence[Callable[[Any, Any], None]] | None = None,
        taxonomy: Any = None,
        order: Any = None,
        max_predict_ms: float | None = None,
        exportable: bool = False,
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
        self.time_column = time_column
        self.sampler = sampler
        self.pruner = pruner
        self.storage = storage
        self.study_name = study_name
        self.callbacks = callbacks
        self.taxonomy = taxonomy
        self.order = order
        self.max_predict_ms = max_predict_ms
        self.exportable = exportable
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.n_jobs = n_jobs
        self.verbose = verbose
        self.random_state = random_state

    @releasing()
    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, *, test: Any = None
    ) -> Self:
        """Search, then refit the best model on all rows. Ctrl-C keeps the best so far.

        `test` is a boolean mask of rows to keep out of the search, or a table of other rows.
        They are predicted within the budget, into `test_proba_`.
        """
        from nd_automl.search.lifecycle import Search  # and so Optuna, which only a search needs

        for name in ("test_proba_", "flat_test_proba_"):
            self.__dict__.pop(name, None)
        budget = Budget(self.time_budget, self.n_trials)
        whole = train = Labelled(X, y, sample_weight, groups)
        if is_mask := np.ndim(test) == 1 and np.asarray(test).dtype == bool:
            mask = _checked_mask(np.asarray(test), np.ravel(y))
            train, test = whole.take(np.flatnonzero(~mask)), whole.take(np.flatnonzero(mask)).X
        dataset = self._check_training(*train)
        if test is not None:  # so that a mistake does not wait for the end of the search
            self._as_in_training(test)
        search = Search(self, dataset, budget)
        refits = [len(dataset.problem.y)] * (1 if test is None else 2)
        test_rows = 0 if test is None else count_rows(test)
        search.run(refits + [refits[0] + test_rows] * is_mask, test_rows)

        self.interrupted_, self.audit_ = search.interrupted, search.sitting.audit.to_json()
        self.spared_rows_ = spared = search.spared
        best = search.refit_within_limits(train)
        self.study_ = search.study.copy()
        self.node_studies_ = [study.copy() for study in search.plan.node_studies]
        self.best_score_ = search.study.completed()[0].values[0]
        self.flat_estimator_ = search.build(search.best_flat())
        self.constraint_cost_ = search.constraint_cost()
        if test is not None:
            self.test_proba_ = best.predict_proba(test)
            flat = search.refit(search.best_flat(), train, spared)
            self.flat_test_proba_ = flat.predict_proba(test)
        timed = search.limits.timings
        self.predict_ms_ = timed[-1].milliseconds if timed else one_row_ms(best, dataset.problem.X)
        if is_mask:
            self.spared_rows_ = np.flatnonzero(~mask)[spared]
            larger = search.refit(search.best(), whole, self.spared_rows_)
            milliseconds = one_row_ms(larger, dataset.problem.X)
            if milliseconds <= (self.max_predict_ms or np.inf):
                best, self.predict_ms_ = larger, milliseconds
            else:
                warnings.warn(
                    f"With the test rows too, the model takes {milliseconds:.3g} ms for one row. "
                    "To keep to max_predict_ms, it is fitted without them.",
                    stacklevel=2,
                )
        self._adopt(best)
        search.announce()
        return self

    def calibrate(self, X: Any, y: Any) -> Self:
        check_is_fitted(self)
        self._adopt(self.best_estimator_.calibrate(X, y))
        return self

    def _leaf_proba(self, X: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.best_estimator_._leaf_proba(X)

    def _likeliest_leaves(self, X: Any) -> np.ndarray:
        return self.best_estimator_._likeliest_leaves(X)

    def _adopt(self, best: NestedDichotomyClassifier) -> None:
        self.best_estimator_ = best
        for name in _FROM_BEST:
            if hasattr(best, name):
                setattr(self, name, getattr(best, name))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "best_estimator_")

    def __sklearn_clone__(self) -> Self:
        # Not every sampler can be copied deeply, and `fit` changes none.
        bare = object.__new__(type(self))
        bare.__dict__.update(vars(self), sampler=None)
        return super(AutoNDClassifier, bare).__sklearn_clone__().set_params(sampler=self.sampler)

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


def _checked_mask(mask: np.ndarray, y: np.ndarray) -> np.ndarray:
    if len(mask) != len(y) or not mask.any():
        raise ValueError(f"The mask test must have {len(y)} values, and some must be true.")
    if lost := set(y[mask].tolist()) - set(y[~mask].tolist()):
        raise ValueError(f"test holds all rows of these classes: {sorted(map(str, lost))[:10]}.")
    return mask
