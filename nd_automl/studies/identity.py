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

from nd_automl.audit.examine import Audit
from nd_automl.budget.serving import PREDICT_MS
from nd_automl.columns import kinds, values
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners.folds import Fold
from nd_automl.space.files import as_in_format_1

KEY = "nd_automl"
_KINDS, _VALUES = "column kinds", "metric values"  # format 1 did not store them
_TIME = "time column"
_NONE = "none"  # nor did it have that, a taxonomy or an order


def describe(
    audit: Audit, scorers: list[Scorer | None], space: ConfigurationSpace, folds: list[Fold] | None
) -> dict[str, str]:
    """A scorer of None stands for the time to predict."""
    dataset = audit.dataset.by_label()
    problem = dataset.problem
    steering = dataset.hierarchy.essence() | {_TIME: audit.forward and repr(audit.forward.name)}
    return {
        "data": _digest(_arrays(problem.X, problem.kinds)),
        _KINDS: _digest([*dataset.named_kinds.items()]),
        "labels": _digest([problem.y, str([str(label) for label in dataset.labels])]),
        "weights": _digest([problem.weights]),
        "groups": _digest([dataset.as_given().problem.groups]),
        **{part: _digest([own]) if own else _NONE for part, own in steering.items()},
        "metric": ", ".join(own.name if own else PREDICT_MS for own in scorers),
        _VALUES: _digest(own.fingerprint(audit.dataset.problem) for own in scorers if own),
        "space": of_space(space),
        "folds": _digest(rows for fold in folds or [] for rows in fold),
    }


def of_rows(X: Any, y: np.ndarray) -> str:
    return _digest([*_arrays(X, None), json.dumps([*map(str, y)])])


def of_space(space: ConfigurationSpace) -> str:
    ranges = space.to_serialized_dict()
    parts = [ranges[part] for part in ("hyperparameters", "conditions", "forbiddens")]
    return _digest([json.dumps(parts, sort_keys=True, default=str)])


def earlier_space(study: optuna.Study, space: Any, digest: str) -> ConfigurationSpace | None:
    """What `space` meant when a study of format 1 began, if that is not what gave `digest`.

    The study goes on in it, as Optuna lets no list of choices change.
    """
    stored = study.user_attrs.get(KEY, {}).get("space", digest)
    return old if stored != digest and of_space(old := as_in_format_1(space)) == stored else None


def claim(study: optuna.Study, identity: dict[str, str]) -> None:
    """Mark a new study as this problem's, or check that an old one is."""
    if (stored := study.user_attrs.get(KEY)) is None:
        study.set_user_attr(KEY, identity)
        return
    unknown = {part: identity[part] for part in (_KINDS, _VALUES)}
    stored = unknown | dict.fromkeys(["taxonomy", "order", _TIME], _NONE) | stored
    if stored["metric"] != identity["metric"] or stored["data"] != identity["data"]:
        stored |= {_VALUES: identity[_VALUES]}  # which then differ as a matter of course
    if differing := [part for part in identity if stored.get(part) != identity[part]]:
        raise ValueError(
            f"The study {study.study_name!r} was made with other {' and '.join(differing)}, so "
            "its scores do not carry over. Options that read or split the rows otherwise count as "
            "other data. Start a new study or, on the command line, pass another --out."
        )


def _arrays(X: Any, own: tuple[str, ...] | None) -> list[Any]:
    if sparse.issparse(X):
        X = X.tocsr()
        return [X.data, X.indices, X.indptr]
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return [X, str(X.shape)]
    # By value, as pandas' own hashes change between its releases.
    parts: list[Any] = []
    vectors = kinds.positions(own, kinds.VECTOR)
    for j, (name, column) in enumerate(pd.DataFrame(X).items()):
        if j in vectors:
            parts += [name, values.as_vectors(column, len(column.dropna().iloc[0]))]
        elif values.is_numeric(column):
            numbers = values.as_number(column)
            parts += [name, np.isnan(numbers), np.nan_to_num(numbers)]
        else:
            codes, names = values.factorize(column)
            parts += [name, codes.astype(np.int64), json.dumps(names)]
    return parts


def _digest(parts: Iterable[Any]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else str(part).encode())
    return digest.hexdigest()[:16]
