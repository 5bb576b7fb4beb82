"""Each AutoML system behind one signature. A system is imported only when it runs."""

import pickle
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks import linear, timing


class Fitted(NamedTuple):
    predict_proba: Callable[[pd.DataFrame], np.ndarray]  # columns in the order of the codes
    size: Callable[[], int]  # bytes, pickled


def flaml(
    X: pd.DataFrame, y: np.ndarray, seconds: float, with_nd: bool = False, learners: Any = "auto"
) -> Fitted:
    from flaml import AutoML

    automl = AutoML()
    if with_nd:
        from nd_automl.plugins.flaml import register

        register(automl)
    # FLAML refuses a table that is only text, so there it gets the baseline's TF-IDF.
    only_text = all(linear.is_text(column) for _, column in X.items())
    encode = linear.encoder(X).fit(X).transform if only_text and not with_nd else lambda rows: rows
    if with_nd and learners != "auto":
        learners = "auto" if only_text else ["nd", *learners]
    automl.fit(
        encode(X), y, task="classification", metric="log_loss", time_budget=seconds, n_jobs=1,
        seed=0, verbose=0, **({} if learners == "auto" else {"estimator_list": learners}),
    )  # fmt: skip
    return Fitted(
        lambda rows: automl.predict_proba(encode(rows)), lambda: len(pickle.dumps(automl.model))
    )


def autogluon(
    X: pd.DataFrame, y: np.ndarray, seconds: float, with_nd: bool = False, bagged: bool = True
) -> Fitted:
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    models = get_hyperparameter_config("default")
    models = {key: value for key, value in models.items() if key not in ("NN_TORCH", "FASTAI")}
    if with_nd:
        from nd_automl.plugins.autogluon import NDModel, with_text

        models[NDModel] = {}
    # With hundreds of classes, five folds can leave it no model, and it drops the rare classes.
    rare = {} if bagged else {"label_count_threshold": 2}
    folder = tempfile.TemporaryDirectory()
    predictor = TabularPredictor(
        label="class", problem_type="multiclass", eval_metric="log_loss", path=folder.name,
        verbosity=0, learner_kwargs=rare,
    ).fit(
        X.assign(**{"class": y}), time_limit=seconds, hyperparameters=models,
        num_bag_folds=5 * bagged, feature_generator=with_text() if with_nd else "auto",
        num_cpus=1, ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )  # fmt: skip
    predictor.delete_models(models_to_keep="best", dry_run=False)
    predictor.save_space()
    predictor.persist()
    return Fitted(
        lambda rows: predictor.predict_proba(rows)[np.unique(y)].to_numpy(),
        lambda: sum(file.stat().st_size for file in Path(folder.name).rglob("*")),
    )


def logistic(X: pd.DataFrame, y: np.ndarray, seconds: float) -> Fitted:
    model = linear.fit(X, y, seconds)
    return Fitted(model.predict_proba, lambda: len(pickle.dumps(model)))


def ours(X: pd.DataFrame, y: np.ndarray, seconds: float, mode: str) -> Fitted:
    from nd_automl import AutoNDClassifier

    model = AutoNDClassifier(time_budget=seconds, node_learners=mode, random_state=0).fit(X, y)
    return Fitted(model.predict_proba, lambda: len(pickle.dumps(model.best_estimator_)))


def fit(system: str, X: pd.DataFrame, y: np.ndarray, seconds: float) -> Fitted:
    peers = {
        "flaml": flaml,
        "flaml-trees": partial(
            flaml, learners=["lgbm", "xgboost", "xgb_limitdepth", "rf", "extra_tree", "sgd"]
        ),
        "autogluon": autogluon,
        "autogluon-single": partial(autogluon, bagged=False),
    }
    name, _, addition = system.partition("+")
    if name in peers:
        return peers[name](X, y, seconds, with_nd=addition == "nd")
    return logistic(X, y, seconds) if system == "logistic" else ours(X, y, seconds, system)


def measure(
    system: str,
    X: pd.DataFrame,
    labels: np.ndarray,
    train: np.ndarray,
    test: np.ndarray,
    seconds: float,
) -> dict:
    y = np.unique(labels, return_inverse=True)[1]
    start, cpu_start = time.perf_counter(), time.process_time()
    model = fit(system, X.iloc[train].reset_index(drop=True), y[train], seconds)
    fitted, cpu_fitted = time.perf_counter(), time.process_time()
    proba = np.asarray(model.predict_proba(X.iloc[test]))
    predict_seconds = time.perf_counter() - fitted
    truth = proba[np.arange(len(test)), y[test]]
    return {
        "log_loss": round(float(-np.log(truth.clip(1e-15)).mean()), 5),
        "accuracy": round(float((proba.argmax(axis=1) == y[test]).mean()), 5),
        "fit_seconds": round(fitted - start, 1),
        "cpu_seconds": round(cpu_fitted - cpu_start, 1),  # shows whether the core was shared
        "predict_ms_per_1000": round(1e6 * predict_seconds / len(test), 1),
        "batch_ms": timing.batch_ms(model.predict_proba, X.iloc[test]),
        "one_row_ms": timing.one_row_ms(model.predict_proba, X.iloc[test]),
        "megabytes": round(model.size() / 1e6, 2),
    }
