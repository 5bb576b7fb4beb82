"""A study's completed trials alone, so that optuna-dashboard's own contour is right.

That contour pairs the nth completed trial's score with the nth trial's parameters, so it is wrong
from the first pruned or failed trial on. Such a trial cannot be left out of its own study: it is
stored as running before its end is known, and Optuna deletes no trial.
"""

import contextlib
import threading

import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from nd_automl.dashboard import notes
from nd_automl.studies.sitting import first_name
from nd_automl.studies.storage import name_metrics, quiet_optuna

COPY_OF = "a copy of the completed trials of"  # the copy's attribute
_NUMBER = "number in its own study"  # its trials' attribute
_COPYING = threading.Lock()  # or the threads of `n_jobs` would each add the same trial


def copy_for_contour(study: optuna.Study, done: list[FrozenTrial]) -> str:
    """Update the copy of `done`, if the study needs one. Gives a sentence for its note."""
    stopped = study.get_trials(deepcopy=False, states=[TrialState.PRUNED, TrialState.FAIL])
    if not (stopped and done and stopped[0].number < done[-1].number):
        return ""
    # With the time, a study that began again, or on other rows, does not add to the old copy.
    began = min(trial.datetime_complete for trial in done if trial.datetime_complete)
    with _COPYING:
        copy = _open(f"Completed since {began:%Y-%m-%d %H:%M:%S}: {first_name(study)}", study)
        copied = {trial.user_attrs.get(_NUMBER) for trial in copy.get_trials(deepcopy=False)}
        copy.add_trials(_bare(trial) for trial in done if trial.number not in copied)
    return (
        "Some trials were pruned or failed. Without `nd-automl dashboard`, that makes this study's "
        f"contour wrong: read {notes.link('that of its completed trials', copy, page='analytics')}."
    )


def _open(name: str, original: optuna.Study) -> optuna.Study:
    storage = original._storage
    with contextlib.suppress(KeyError):
        return optuna.load_study(study_name=name, storage=storage)
    with quiet_optuna():  # another process may be making it too
        copy = optuna.create_study(
            storage=storage, study_name=name, directions=original.directions, load_if_exists=True
        )
    copy.set_user_attr(COPY_OF, first_name(original))
    if original.metric_names:
        name_metrics(copy, original.metric_names)
    return copy


def _bare(trial: FrozenTrial) -> FrozenTrial:
    bare = create_trial(
        values=trial.values,
        params=trial.params,
        distributions=trial.distributions,
        constraints=trial.constraints,
        user_attrs={_NUMBER: trial.number},
    )
    bare.datetime_start = trial.datetime_start or trial.datetime_complete
    bare.datetime_complete = trial.datetime_complete
    return bare
