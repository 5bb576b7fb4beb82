"""A study's trials as the policy sees them: what was tried, what leads, and what it cost."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ConfigSpace import Constant
from optuna.trial import FrozenTrial, TrialState

from nd_automl.policy.brief import Brief
from nd_automl.space.bridge import Configuration, as_param
from nd_automl.space.configuration import LEAF, family_of, is_structural, scope_of
from nd_automl.studies.storage import INTERRUPTED, excess

# User attributes of a trial. The last holds the budget that cut it short.
COST, LOG_LOSS, SHORT_OF = "cost", "log_loss", "short of time in"

Family = tuple[Any, str]


def errors(scores: Sequence[float]) -> list[float]:
    """How far each falls short of perfect: that is 0 for a negated loss, and 1 for an accuracy."""
    top = max(scores, default=0)
    return [(max(top, 1) if top > 0 else 0) - score for score in scores]


@dataclass(frozen=True)
class Entry:
    """A trial or a proposal. Two with equal `settings` and `structure` are the same model."""

    params: Configuration
    settings: Hashable
    structure: Hashable
    trial: FrozenTrial | None = None

    @classmethod
    def of(cls, brief: Brief, params: Configuration, trial: FrozenTrial | None = None) -> Self:
        space = brief.space
        own = {
            name: as_param(value)
            for name, value in params.items()
            if name.startswith(LEAF) or (name in space and not isinstance(space[name], Constant))
        }
        settings = frozenset(item for item in own.items() if not is_structural(item[0]))
        has_tree = scope_of(own) == "binary" and brief.n_trees > 1
        return cls(own, settings, frozenset(own.items()) - settings if has_tree else None, trial)

    @property
    def family(self) -> Family:
        return family_of(self.params)

    @property
    def is_binary(self) -> bool:
        return self.family[1] == "binary"

    @property
    def breaks(self) -> bool:
        return self.trial is not None and excess(self.trial) > 0

    @property
    def attrs(self) -> dict[str, Any]:
        return self.trial.user_attrs if self.trial else {}


class History:
    def __init__(self, brief: Brief, entries: Iterable[Entry], signs: list[int]) -> None:
        """`signs` holds 1 for each objective that is maximised, and otherwise -1."""
        self.entries = [e for e in entries if "learner" in e.params and _stands(e, brief)]
        self.effort: dict[Family, float] = defaultdict(float)
        self._trees: dict[Hashable, str] = {}  # what each structure gave
        self._tried: set[Hashable] = set()
        done = []
        for entry in self.entries:
            self.effort[entry.family] += entry.attrs.get(COST, 0)
            self._tried.add((entry.settings, entry.structure))
            if entry.structure and "tree" in entry.attrs:
                self._trees[entry.structure] = entry.attrs["tree"]
                self._tried.add((entry.settings, entry.attrs["tree"]))
            if entry.trial and entry.trial.state == TrialState.COMPLETE:
                done.append((entry, signs[0] * entry.trial.values[0]))
        # One that breaks a constraint leads only while all do.
        done = [own for own in done if not own[0].breaks] or done
        # Summed over the rows, so that a difference of one is about one row's worth.
        losses = [
            (brief.rows * entry.attrs.get(LOG_LOSS, error), entry)
            for (entry, _), error in zip(done, errors([score for _, score in done]), strict=True)
        ]
        self.leaders: dict[Family, tuple[float, Entry]] = {}  # the best of each family, best first
        for loss, entry in sorted(losses, key=lambda pair: pair[0]):
            self.leaders.setdefault(entry.family, (loss, entry))

    def has(self, entry: Entry, tree: str | None = None) -> bool:
        """Whether the proposal was tried, or its settings were on its tree by another way."""
        ways = entry.structure, (tree or self._trees.get(entry.structure, ""))
        return any((entry.settings, way) in self._tried for way in ways)

    def has_settings(self, entry: Entry) -> bool:
        return any(other.settings == entry.settings for other in self.entries)

    def best(self, binary: bool | None = None) -> list[Entry]:
        return [e for _, e in self.leaders.values() if binary in (None, e.is_binary)]

    def loss(self, family: Family) -> float:
        return self.leaders[family][0] if family in self.leaders else float("inf")

    @property
    def least_loss(self) -> float:
        return min((loss for loss, _ in self.leaders.values()), default=float("inf"))


def _stands(entry: Entry, brief: Brief) -> bool:
    """A trial that was cut short is worth another try with twice the time."""
    if SHORT_OF in entry.attrs:
        return 2 * entry.attrs[SHORT_OF] > brief.seconds
    return INTERRUPTED not in entry.attrs
