"""The policy on what to drop."""

from optuna.pruners import BasePruner
from optuna.study import Study
from optuna.trial import FrozenTrial, TrialState

from nd_automl.policy.history import errors
from nd_automl.space.configuration import family_of
from nd_automl.studies.storage import excess


class FoldPruner(BasePruner):
    """Drops a trial that is clearly behind the best of its own learner, on the same folds.

    Other learners are no measure, as a weak one can still add to a blend.

    Parameters
    ----------
    margin : by what share the error may be larger after one fold. It narrows with the folds.
    slack : an error that is allowed beyond that, such as that of a few rows of one fold.
    """

    def __init__(self, *, margin: float = 0.25, slack: float = 0.0) -> None:
        self.margin = margin
        self.slack = slack

    def prune(self, study: Study, trial: FrozenTrial) -> bool:
        step = trial.last_step
        rivals = [
            other.intermediate_values[step]
            for other in study.get_trials(deepcopy=False, states=[TrialState.COMPLETE])
            if step in other.intermediate_values
            and family_of(other.params) == family_of(trial.params)
            and not excess(other)
        ]
        if step is None or not rivals:
            return False
        own, best = errors([trial.intermediate_values[step], max(rivals)])
        return own > (1 + self.margin / (step + 1) ** 0.5) * best + self.slack / (step + 1)
