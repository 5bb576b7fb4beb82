"""What a study's scores depend on. A study is continued only if none of it has changed."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np
import optuna
import pandas as pd
from ConfigSpace import ConfigurationSpace
from scipy import sparse

from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import columns
from nd_automl.learners.folds import Fold
from nd_automl.model import Dataset

KEY = "nd_automl"


def describe(
    dataset: Dataset, scorer: Scorer, space: ConfigurationSpace, folds: list[Fold] | None
) -> dict[str, str]:
    problem, ranges = dataset.problem, space.to_serialized_dict()
    parts = [ranges[part] for part in ("hyperparameters", "conditions", "forbiddens")]
    return {
        "data": _digest(_arrays(problem.X)),
        "labels": _digest([problem.y, str([str(label) for label in dataset.labels])]),
        "weights": _digest([problem.weights]),
        "groups": _digest([problem.groups]),
        "metric": scorer.name,
        "space": _digest([json.dumps(parts, sort_keys=True, default=str)]),
        "folds": _digest(rows for fold in folds or [] for rows in fold),
    }


def claim(study: optuna.Study, identity: dict[str, str]) -> None:
    """Mark a new study as this problem's, or check that an old one is."""
    if study.directions != [optuna.study.StudyDirection.MAXIMIZE]:
        raise ValueError("Higher scores are better, so the study needs direction='maximize'.")
    if (stored := study.user_attrs.get(KEY)) is None:
        study.set_user_attr(KEY, identity)
    elif differing := [part for part in identity if stored.get(part) != identity[part]]:
        raise ValueError(
            f"The study {study.study_name!r} was made with other {' and '.join(differing)}, so "
            "its scores do not carry over. Start a new study, or run folder."
        )


def _arrays(X: Any) -> list[Any]:
    if sparse.issparse(X):
        X = X.tocsr()
        return [X.data, X.indices, X.indptr]
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return [X, str(X.shape)]
    # By value, as pandas' own hashes change between its releases.
    parts: list[Any] = []
    for name, column in pd.DataFrame(X).items():
        if columns.is_numeric(column):
            values = columns.as_number(column)
            parts += [name, np.isnan(values), np.nan_to_num(values)]
        else:
            codes, names = columns.factorize(column)
            parts += [name, codes.astype(np.int64), json.dumps(names)]
    return parts


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else str(part).encode())
    return digest.hexdigest()[:16]
