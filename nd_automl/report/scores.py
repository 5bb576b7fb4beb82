"""Test scores, each with its interval, beside those of a flat model and of a guess."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from nd_automl.audit.noise import Mean
from nd_automl.evaluation.scoring import row_brier, row_log_loss
from nd_automl.learners.training import take


def codes_of(labels: list[Any], y: Any) -> np.ndarray:
    """Class indices, with -1 for a label that the model has never seen."""
    return pd.Index([*map(str, labels)]).get_indexer([*map(str, np.asarray(y).ravel().tolist())])


@dataclass
class Outcomes:
    """How one model did on each test row. An unseen label is a miss."""

    is_right: np.ndarray
    log_loss: np.ndarray
    brier: np.ndarray
    groups: np.ndarray | None

    @classmethod
    def of(cls, proba: np.ndarray, codes: np.ndarray, groups: Any = None, tilt: Any = 1) -> Self:
        """From probabilities of shape (k, n)."""
        with_unseen, y = np.vstack([proba, np.zeros(proba.shape[1])]), codes % (len(proba) + 1)
        is_right = (proba * tilt).argmax(axis=0) == codes
        return cls(is_right, row_log_loss(with_unseen, y), row_brier(with_unseen, y), groups)

    def take(self, rows: np.ndarray) -> Self:
        return type(self)(*(take(own, rows) for own in vars(self).values()))

    def scores(self) -> dict[str, Any]:
        loss = Mean.of(self.log_loss, self.groups)
        return accuracy(self.is_right, self.groups) | {
            "log_loss": loss.value,
            "log_loss_interval": loss.interval(least=0),
        }

    def beside(self, ours: "Outcomes") -> dict[str, Any]:
        """The scores, and by how much our log-loss is lower on the same rows."""
        lead = Mean.of(self.log_loss - ours.log_loss, self.groups)
        return self.scores() | {"lead": lead.value, "lead_interval": lead.interval()}

    def is_worse_than(self, other: "Outcomes") -> bool:
        """By the Brier score, which a few rows cannot sway as they do the log-loss."""
        return Mean.of(self.brier, self.groups).exceeds(Mean.of(other.brier, other.groups))


def accuracy(is_right: np.ndarray, groups: np.ndarray | None) -> dict[str, Any]:
    share = Mean.of(is_right.astype(float), groups)
    return {"accuracy": share.value, "accuracy_interval": share.share_interval(len(is_right))}
