"""What the user asks of the model in service, as constraints on the trials."""

import math
import numbers
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from nd_automl.budget.serving import FOREIGN, PREDICT_MS
from nd_automl.learners import specs

_HEADROOM = 0.9  # of a limit, which an estimate may fill
_NEVER = 1e9  # an excess that ranks a trial below any that is only too slow


class _Timing(NamedTuple):
    recipe: Any
    learners: set[str]
    milliseconds: float
    estimate: float | None


@dataclass
class Limits:
    max_predict_ms: float | None = None
    exportable: bool = False
    timings: list[_Timing] = field(default_factory=list)  # of refitted models

    def __post_init__(self) -> None:
        limit = self.max_predict_ms
        if limit is not None and not (isinstance(limit, numbers.Real) and 0 < limit < math.inf):
            raise ValueError(f"max_predict_ms must be a positive number or None, got {limit!r}.")

    def constraints(self, attrs: Mapping[str, Any]) -> dict[str, float]:
        """Optuna's, for a trial with these attributes: it is within a limit at 0 or less."""
        found = {FOREIGN: _NEVER * (FOREIGN in attrs)} if self.exportable else {}
        if self.max_predict_ms is not None:
            found[PREDICT_MS] = self._expected(attrs) - self.max_predict_ms
        return found

    def allows(self, attrs: Mapping[str, Any]) -> bool:
        return all(excess <= 0 for excess in self.constraints(attrs).values())

    def note(self, attrs: Mapping[str, Any], milliseconds: float) -> None:
        """What a trial's model took once it was refitted."""
        timing = _Timing(attrs["recipe"], _learners(attrs), milliseconds, attrs.get(PREDICT_MS))
        self.timings.append(timing)

    def is_worth_timing(self, attrs: Mapping[str, Any]) -> bool:
        """A first model always is, so that a refusal can give a measured time."""
        if not self.timings or self.max_predict_ms is None:
            return True
        is_new = all(attrs["recipe"] != timing.recipe for timing in self.timings)
        return is_new and self._expected(attrs) < 2 * self.max_predict_ms

    def _expected(self, attrs: Mapping[str, Any]) -> float:
        """A model is taken to miss its estimate as a timed one did, if it has all that one's
        learners. A trial of format 1 has no estimate, and counts as fast until then."""
        estimate = attrs.get(PREDICT_MS)
        guesses = [(estimate or 0) / _HEADROOM]
        for timing in self.timings:
            if attrs["recipe"] == timing.recipe:
                return timing.milliseconds
            if timing.learners <= _learners(attrs):
                ratio = estimate / timing.estimate if estimate and timing.estimate else 1
                guesses.append(ratio * timing.milliseconds)
        return max(guesses)


def _learners(attrs: Mapping[str, Any]) -> set[str]:
    sources = map(specs.from_json, attrs["recipe"]["learners"])
    return {learner.family for source in sources for learner in specs.learners_in(source)}
