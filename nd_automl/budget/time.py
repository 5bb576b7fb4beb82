"""How much of the time, or of the trials, is used."""

import math
import time
from dataclasses import dataclass, field

from nd_automl.learners import clock

_TRIALS_PER_SECOND = 4  # beyond this, small data only overfits its folds
UNTIMED_SECONDS = 600.0  # sizes the rows and fits of a search that has no time limit
_TRIAL_SHARE = 0.09  # of the budget: the most that one trial should take
_UNTIMED_TRIAL_SECONDS = 120.0


@dataclass
class Budget:
    seconds: float | None
    n_trials: int | None
    start: float = field(default_factory=clock.start)
    spent_before: float = 0.0  # by earlier sittings of a resumed study
    reserve: float = 0.0  # kept for the refit

    def __post_init__(self) -> None:
        if self.seconds is None and self.n_trials is None:
            raise ValueError("Give a time_budget, n_trials, or both.")
        if self.seconds is not None and not 0 < self.seconds < math.inf:
            raise ValueError(f"time_budget must be a positive number of seconds: {self.seconds}.")
        if self.n_trials is not None and self.n_trials < 1:
            raise ValueError(f"n_trials must be at least 1, got {self.n_trials}.")

    @property
    def scale(self) -> float:
        """The seconds that plans are sized for."""
        return self.seconds or UNTIMED_SECONDS

    @property
    def most_trials(self) -> int:
        return self.n_trials or round(30 + _TRIALS_PER_SECOND * self.scale)

    @property
    def window(self) -> int | None:
        """With a count of trials, those in flight. Workers have no say, so they change nothing."""
        return self.n_trials and min(max(4, self.n_trials // 6), 32)

    @property
    def allowance(self) -> float:
        if self.seconds is None:
            return _UNTIMED_TRIAL_SECONDS
        return min(_TRIAL_SHARE * self.seconds, 0.6 * self.left())

    @property
    def grace(self) -> float:
        """What a step that cannot be cut short may take beyond its time."""
        return 0.5 + 0.03 * self.scale

    @property
    def elapsed(self) -> float:
        return self.spent_before + time.monotonic() - self.start

    @property
    def for_first_model(self) -> float:
        """Seconds in which one trial must finish, if its refit is to end within the grace too."""
        if self.seconds is None:
            return math.inf
        return 0.7 * (1.1 * self.seconds + 2) - (self.elapsed - self.spent_before)

    def left(self, until: float = 1.0) -> float:
        """Seconds until this share of the searching time is over."""
        if self.seconds is None:
            return math.inf
        end = self.spent_before + until * (self.seconds - self.spent_before - self.reserve)
        return end - self.elapsed

    def used(self) -> float:
        """The share of this sitting's searching time that is over."""
        searching = max(self.scale - self.spent_before - self.reserve, 1e-3)
        return (self.elapsed - self.spent_before) / searching if self.seconds else 0.0

    def limit(self, seconds: float) -> float:
        """A deadline for work of this length. A search with no clock has none."""
        return min(seconds, self.left()) if self.seconds else math.inf
