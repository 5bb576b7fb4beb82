"""What a report shows about a study, as plain JSON values."""

import warnings
from collections import Counter
from typing import Any

import optuna
from optuna.importance import PedAnovaImportanceEvaluator, get_param_importances
from optuna.trial import FrozenTrial, TrialState

from nd_automl.budget.serving import PREDICT_MS
from nd_automl.space.configuration import is_structural
from nd_automl.studies.storage import counts, excess, quiet_optuna

_ENOUGH_TRIALS = 6


def of_study(study: optuna.Study) -> dict[str, Any]:
    trials = study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
    tried = Counter(trial.params["learner"] for trial in trials if "learner" in trial.params)
    importances = {"All trials": _importances([t for t in trials if "learner" in t.params])}
    for learner, _ in tried.most_common(3):
        own = [trial for trial in trials if trial.params.get("learner") == learner]
        importances[f"Trials of {learner}"] = _importances(own)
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
    }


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
