"""What the report and the dashboard show about a study, as plain JSON values."""

import itertools
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

import numpy as np
import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial, TrialState

from nd_automl.budget.serving import PREDICT_MS
from nd_automl.report import tree_map
from nd_automl.space.configuration import family_of, is_structural, scope_of
from nd_automl.studies.storage import counts, excess, quiet_optuna

_ENOUGH_TRIALS = 6
_MOST_PAIRED = 60  # trials of one kind


def of_study(study: optuna.Study) -> dict[str, Any]:
    trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    tried = Counter(trial.params["learner"] for trial in trials if "learner" in trial.params)
    importances = {
        learner: _importances([trial for trial in trials if trial.params.get("learner") == learner])
        for learner, _ in tried.most_common(3)
    }
    return {
        "trials": sum(map(counts, study.get_trials(deepcopy=False))),
        "history": [
            {
                "seconds": trial.user_attrs.get("seconds", 0),
                "score": trial.value,
                "source": trial.user_attrs["source"],
                "learner": trial.user_attrs["learners"] if "learner" in trial.params else None,
                "predict_ms": trial.user_attrs.get(PREDICT_MS),
                "over": excess(trial) > 0,
            }
            for trial in trials
        ],
        "importances": {title: shares for title, shares in importances.items() if shares},
        "mattered": what_mattered(trials),
        "tree_map": tree_map.of(trials),
    }


def what_mattered(trials: list[FrozenTrial]) -> list[dict[str, Any]]:
    """The median gap in score between trials that differ in just one thing.

    Learners are compared at their best. A multi-class model is the same on any tree.
    """
    best: dict[Any, float] = {}
    by_settings: dict[Any, dict[Any, float]] = defaultdict(dict)
    by_tree: dict[Any, dict[Any, float]] = defaultdict(dict)
    for trial in (own for own in trials if "learner" in own.params):
        family, score = family_of(trial.params), trial.values[0]
        settings = frozenset(own for own in trial.params.items() if not is_structural(own[0]))
        tree = trial.user_attrs.get("tree") if scope_of(trial.params) == "binary" else None
        best[family] = max(score, best.get(family, score))
        by_settings[family, tree][settings] = by_tree[settings][tree] = score
    found = {
        "the learner": _gaps([best]),
        "its settings": _gaps(by_settings.values()),
        "the tree": _gaps(by_tree.values()),
    }
    return [
        {"what": what, "gap": float(np.median(gaps)) if gaps else None, "pairs": len(gaps)}
        for what, gaps in found.items()
    ]


def _gaps(alike: Iterable[dict[Any, float]]) -> list[float]:
    pairs = (itertools.combinations([*own.values()][-_MOST_PAIRED:], 2) for own in alike)
    return [abs(a - b) for a, b in itertools.chain(*pairs)]


def _importances(trials: list[FrozenTrial]) -> dict[str, float]:
    if len(trials) < _ENOUGH_TRIALS:
        return {}
    varied = [
        name
        for name in trials[0].params
        if not is_structural(name)
        and all(name in trial.params for trial in trials)
        and len({trial.params[name] for trial in trials}) > 1
    ]
    if len(varied) < 2:
        return {}
    with quiet_optuna(), warnings.catch_warnings():
        warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)
        study = optuna.create_study(direction="maximize")
        study.add_trials(trials)
        evaluator = PedAnovaImportanceEvaluator(target_quantile=0.3)
        shares = get_param_importances(study, evaluator=evaluator, params=varied)
    return {name: float(share) for name, share in shares.items()}
