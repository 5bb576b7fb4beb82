"""How far a mean over rows would move with other rows. A group's rows count as one draw."""

from typing import NamedTuple, Self

import numpy as np
from scipy import special

_CLEAR_Z = 3.0  # standard errors, beyond which a check fires
LEVEL = 0.95  # of an interval


class Mean(NamedTuple):
    value: float
    error: float
    draws: int

    @classmethod
    def of(cls, rows: np.ndarray, groups: np.ndarray | None = None) -> Self:
        strays = rows - rows.mean()
        if groups is not None:
            strays = np.bincount(np.unique(groups, return_inverse=True)[1], strays)
        variance = strays @ strays * len(strays) / max(len(strays) - 1, 1)
        return cls(float(rows.mean()), float(np.sqrt(variance) / len(rows)), len(strays))

    def exceeds(self, other: "Mean") -> bool:
        """Beyond noise, where the two are of different rows."""
        draws = min(self.draws, other.draws)
        bar = special.stdtrit(draws - 1, special.ndtr(_CLEAR_Z)) if draws > 1 else np.inf
        return bool(self.value - other.value > bar * max(np.hypot(self.error, other.error), 1e-3))

    def interval(self, least: float = -np.inf) -> list[float] | None:
        """Student's. One draw has none."""
        if self.draws < 2:
            return None
        reach = self._quantile * self.error
        return [max(self.value - reach, least), self.value + reach]

    def share_interval(self, n_rows: int) -> list[float] | None:
        """Wilson's, for the count of independent rows that would have this error."""
        if self.draws < 2:
            return None
        p = self.value
        variance = self.error**2 * (self.draws - 1) / self.draws
        n = min(p * (1 - p) / variance, n_rows) if variance else self.draws
        z = special.ndtri((1 + LEVEL) / 2) if self.draws == n_rows else self._quantile
        reach = z * np.sqrt(p * (1 - p) / n + z**2 / (4 * n**2))
        ends = (p + z**2 / (2 * n) + np.array([-reach, reach])) / (1 + z**2 / n)
        return [float(max(min(ends[0], p), 0)), float(min(max(ends[1], p), 1))]

    @property
    def _quantile(self) -> float:
        return float(special.stdtrit(self.draws - 1, (1 + LEVEL) / 2))
