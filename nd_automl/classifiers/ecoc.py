"""Error-correcting output codes, on the same nodes as the trees."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from nd_automl.classifiers import codes
from nd_automl.classifiers.base import Classifier
from nd_automl.learners.calibration import softplus
from nd_automl.learners.catalogue import as_learner
from nd_automl.model import fit_nodes, node_workers
from nd_automl.model.dataset import places_when_sorted
from nd_automl.model.workers import releasing
from nd_automl.tree.splits import group_of


class ECOCClassifier(Classifier):
    """A binary classifier for each column of a code; a row gets the class of the nearest word.

    Parameters
    ----------
    estimator : a catalogue name, a `Learner` or a scikit-learn classifier.
    code : "exhaustive", "dense", "sparse", "bch", or a matrix of +1, -1 and 0 with a row for each
        class. "auto" is exhaustive up to 7 classes, dense up to 11, and BCH above.
    decoding : "loss" sums the logistic loss of the margins, and "hamming" counts wrong signs.

    Attributes
    ----------
    code_ : the matrix, of shape (classes, classifiers).
    n_classifiers_ : the number of its columns.
    """

    def __init__(
        self,
        estimator: Any = "logistic",
        code: Any = "auto",
        *,
        decoding: str = "loss",
        class_weight: Any = None,
        column_kinds: Any = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.code = code
        self.decoding = decoding
        self.class_weight = class_weight
        self.column_kinds = column_kinds
        self.n_jobs = n_jobs
        self.random_state = random_state

    @releasing()
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        if self.decoding not in ("loss", "hamming"):
            raise ValueError(f"decoding must be 'loss' or 'hamming', got {self.decoding!r}.")
        ranked = self._check_training(X, y, sample_weight, groups).ranked()
        problem, places = ranked.problem, places_when_sorted(ranked.classes)
        k, rng = problem.n_classes, np.random.default_rng(problem.seed)
        if isinstance(self.code, str):
            code = codes.by_name(self.code, k, rng)[np.argsort(places)]
        else:
            code = np.array(self.code)
        if code.ndim != 2 or len(code) != k or not np.isin(code, (-1, 0, 1)).all():
            raise ValueError(f"code must be a matrix of +1, -1 and 0, with {k} rows.")
        if (code.max(axis=0) < 1).any() or (code.min(axis=0) > -1).any():
            raise ValueError("Every column of code needs both a +1 and a -1.")
        splits = [
            (group_of(np.flatnonzero(column > 0)), group_of(np.flatnonzero(column < 0)))
            for column in code[places].T
        ]
        learner = replace(as_learner(self.estimator), raw=True)
        workers = node_workers(problem, self.n_jobs)
        self.nodes_ = fit_nodes(workers, dict.fromkeys(splits, learner))
        self._column_nodes = [self.nodes_.splits.index(split) for split in splits]
        self.code_ = code
        self.n_classifiers_ = code.shape[1]
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Minus the distance to each class's word. For two classes, the second's lead."""
        closeness = self._closeness(X)
        return closeness[:, 1] - closeness[:, 0] if len(self.classes_) == 2 else closeness

    def predict(self, X: Any) -> np.ndarray:
        nearest = self._closeness(X).argmax(axis=1)
        return self.classes_[nearest]

    def _closeness(self, X: Any) -> np.ndarray:
        X = self._check_rows(X)
        margins = self.nodes_.margins(X)[self._column_nodes].T.clip(-50, 50)
        if self.decoding == "hamming":
            return (np.sign(margins) @ self.code_.T - self.n_classifiers_) / 2
        wrong = softplus(-margins) @ (self.code_ > 0).T + softplus(margins) @ (self.code_ < 0).T
        return -wrong - np.log(2) * (self.code_ == 0).sum(axis=1)
