"""Every method side by side, on the user's data and the same folds."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from tqdm import tqdm

from nd_automl.audit.examine import examine
from nd_automl.classifiers import ECOCClassifier, NestedDichotomyClassifier, NestedDichotomyEnsemble
from nd_automl.evaluation import Evaluator, exceedance
from nd_automl.evaluation.folds import warn_of_rare_classes
from nd_automl.evaluation.scoring import Scorer
from nd_automl.heuristics import HEURISTICS, TreeSearch
from nd_automl.learners import Learner, Rows, Training
from nd_automl.learners.catalogue import as_learner
from nd_automl.learners.training import Problem
from nd_automl.learners.views.choice import prepare_view
from nd_automl.model import Dataset
from nd_automl.model.workers import releasing
from nd_automl.report.scores import Outcomes, codes_of
from nd_automl.tree import sampling


class _AsNumbers(TransformerMixin, BaseEstimator):
    """scikit-learn's all-pairs takes only numbers."""

    def __init__(self, learner: Learner, column_kinds: Any) -> None:
        self.learner = learner
        self.column_kinds = column_kinds

    def fit_transform(self, X: Any, y: Any = None, **_: Any) -> Any:
        dataset = Dataset.check(X, y, random_state=0, column_kinds=self.column_kinds)
        self.training_ = Training(dataset.problem)
        return self.training_.rows[prepare_view(self.training_, self.learner)]

    def transform(self, X: Any) -> Any:
        return Rows(X, self.training_.parts)[prepare_view(self.training_, self.learner)]


def _methods(estimator: Any, search_seconds: float | None, **options: Any) -> dict[str, Any]:
    learner = as_learner(estimator)
    structures = {name: h for name, h in HEURISTICS.items() if name not in ("uniform", "biased")}
    structures["search"] = TreeSearch(time_budget=search_seconds)
    methods = {n: NestedDichotomyClassifier(estimator, s, **options) for n, s in structures.items()}
    binary = NestedDichotomyClassifier(estimator, "ndc", random_state=options["random_state"])
    encode = [_AsNumbers(learner, options["column_kinds"])] if learner.estimator is None else []
    return methods | {
        "ensemble": NestedDichotomyEnsemble(estimator, **options),
        "ecoc": ECOCClassifier(estimator, **options),
        "one-vs-rest": make_pipeline(
            *encode, OneVsRestClassifier(binary, n_jobs=options["n_jobs"])
        ),
        "all-pairs": make_pipeline(*encode, OneVsOneClassifier(binary, n_jobs=options["n_jobs"])),
        "flat": NestedDichotomyClassifier(replace(learner, flat=True), "cbnd", **options),
    }


def _measure(model: Any, train: Problem, test: Problem) -> dict[str, float]:
    start = time.perf_counter()
    has_groups = train.has_clusters and not isinstance(model, Pipeline)
    model.fit(train.X, train.y, **({"groups": train.groups} if has_groups else {}))
    found = {"fit_seconds": time.perf_counter() - start, "log_loss": np.nan}
    if hasattr(model, "predict_proba"):
        own = Outcomes.of(model.predict_proba(test.X).T, codes_of(model.classes_.tolist(), test.y))
        found |= {"accuracy": own.is_right.mean(), "log_loss": own.log_loss.mean()}
    else:
        found["accuracy"] = model.score(test.X, test.y)
    count = len(model[-1].estimators_) if isinstance(model, Pipeline) else len(model.classes_) - 1
    return found | {"classifiers": getattr(model, "n_classifiers_", count)}


@releasing()
def compare(
    X: Any,
    y: Any,
    estimator: Any = "logistic",
    *,
    cv: Any = 5,
    groups: Any = None,
    time_column: Any = None,
    column_kinds: Any = None,
    n_random_trees: int = 200,
    search_seconds: float | None = 10.0,
    n_jobs: int | None = None,
    verbose: bool = False,
    random_state: Any = 0,
) -> pd.DataFrame:
    """Cross-validate every method with one learner. Each choice is made on a fold's training rows.

    Returns a row for each method: `accuracy`, `accuracy_sd` over the folds, `log_loss`, binary
    `classifiers`, `fit_seconds` for one fold and, for single trees, `exceedance` among
    `n_random_trees`, whose accuracies are in `attrs["random_trees"]`.
    """
    dataset = Dataset.check(
        X, y, groups=groups, random_state=random_state, column_kinds=column_kinds
    )
    (audit := examine(dataset.ranked(), time_column, cv)).warn()
    dataset, folds = audit.dataset, audit.folds(cv)
    problem = dataset.problem
    warn_of_rare_classes(dataset, len(folds))
    methods = _methods(
        estimator,
        search_seconds,
        column_kinds=dataset.named_kinds or None,
        n_jobs=n_jobs,
        random_state=problem.seed,
    )
    rows = {}
    with tqdm(
        total=len(methods) * len(folds) + 1, disable=not verbose, unit="fit", mininterval=1
    ) as bar:
        bar.set_description("random trees")
        rng = np.random.default_rng(problem.seed)
        trees = [sampling.uniform(dataset.hierarchy.constraint, rng) for _ in range(n_random_trees)]
        evaluator = Evaluator(problem, folds, Scorer("accuracy", dataset.classes), n_jobs)
        random = evaluator.score_trees(trees, as_learner(estimator)).mean(axis=1).tolist()
        bar.update()
        for name, model in methods.items():
            bar.set_description(name)
            measured = []
            for train, test in folds:
                measured.append(_measure(clone(model), problem.take(train), problem.take(test)))
                bar.update()
            frame = pd.DataFrame(measured)
            rows[name] = row = frame.mean().to_dict() | {"accuracy_sd": frame["accuracy"].std()}
            row["classifiers"] = 0 if name == "flat" else round(row["classifiers"])
            if name in HEURISTICS and random:
                row["exceedance"] = exceedance(row["accuracy"] + 1e-12, random)
    columns = ["accuracy", "accuracy_sd", "log_loss", "classifiers", "fit_seconds", "exceedance"]
    table = (
        pd.DataFrame.from_dict(rows, orient="index").reindex(columns=columns).rename_axis("method")
    )
    table.attrs["random_trees"] = random
    return table
