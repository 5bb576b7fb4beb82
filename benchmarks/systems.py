"""Each AutoML system behind one signature. A system is imported only when it runs."""

import pickle
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd


class Fitted(NamedTuple):
    predict_proba: Callable[[pd.DataFrame], np.ndarray]  # columns in the order of the codes
    size: Callable[[], int]  # bytes, pickled


def flaml(X: pd.DataFrame, y: np.ndarray, seconds: float, with_nd: bool = False) -> Fitted:
    from flaml import AutoML

    automl = AutoML()
    if with_nd:
        from nd_automl.plugins.flaml import register

        register(automl)
    automl.fit(
        X, y, task="classification", metric="log_loss", time_budget=seconds, n_jobs=1, seed=0,
        verbose=0,
    )  # fmt: skip
    return Fitted(automl.predict_proba, lambda: len(pickle.dumps(automl.model)))


def autogluon(X: pd.DataFrame, y: np.ndarray, seconds: float, with_nd: bool = False) -> Fitted:
    from autogluon.tabular import TabularPredictor
    from autogluon.tabular.configs.hyperparameter_configs import get_hyperparameter_config

    models = get_hyperparameter_config("default")
    models = {key: value for key, value in models.items() if key not in ("NN_TORCH", "FASTAI")}
    if with_nd:
        from nd_automl.plugins.autogluon import NDModel

        models[NDModel] = {}
    folder = tempfile.TemporaryDirectory()
    predictor = TabularPredictor(
        label="class", problem_type="multiclass", eval_metric="log_loss", path=folder.name,
        verbosity=0,
    ).fit(
        X.assign(**{"class": y}), time_limit=seconds, hyperparameters=models, num_bag_folds=5,
        num_cpus=1, ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )  # fmt: skip
    predictor.delete_models(models_to_keep="best", dry_run=False)
    predictor.save_space()
    predictor.persist()
    return Fitted(
        lambda rows: predictor.predict_proba(rows)[np.unique(y)].to_numpy(),
        lambda: sum(file.stat().st_size for file in Path(folder.name).rglob("*")),
    )


def ours(X: pd.DataFrame, y: np.ndarray, seconds: float, mode: str) -> Fitted:
    from nd_automl import AutoNDClassifier

    model = AutoNDClassifier(time_budget=seconds, node_learners=mode, random_state=0).fit(X, y)
    return Fitted(model.predict_proba, lambda: len(pickle.dumps(model.best_estimator_)))


def fit(system: str, X: pd.DataFrame, y: np.ndarray, seconds: float) -> Fitted:
    peers = {"flaml": flaml, "autogluon": autogluon}
    name, _, addition = system.partition("+")
    if name in peers:
        return peers[name](X, y, seconds, with_nd=addition == "nd")
    return ours(X, y, seconds, system)
