"""What an objective tells the sampler, beyond the trials. Optuna has no argument for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Self

from ConfigSpace import ConfigurationSpace

from nd_automl.budget.costs import Costs
from nd_automl.hierarchy import Hierarchy
from nd_automl.space.bridge import Configuration
from nd_automl.space.configuration import learner_of
from nd_automl.space.files import choices
from nd_automl.tree import Tree


@dataclass(eq=False)
class Brief:
    space: ConfigurationSpace
    hierarchy: Hierarchy
    rows: int  # for validation
    scopes: list[str]  # those of the space that the trials may have
    seconds: float = 600.0  # the search's length, which costs are held against
    cost: Callable[[Configuration], float] = lambda _: 1e-3  # the seconds of a trial
    # Whether a trial would be run, given this share of its usual time.
    affords: Callable[[Configuration, float], bool] = lambda *_: True
    progress: Callable[[], float] | None = None  # from 0 to 1, where the end is known
    most_trials: int = 1_000_000
    pools: bool = False  # the multi-class trials will be blended
    is_plain: bool = True  # the table has only numbers and small categories
    is_mixed: bool = False  # it has text or large codes
    is_wide: bool = False  # it has more columns than rows
    openers: list[Configuration] = field(default_factory=list)  # to try in place of the portfolio
    # Where the best trial's tree will be shown as a finding, no tree may be drawn blindly. Encoded
    # ones then start from this one.
    anchor: Tree | None = None
    firm: frozenset[int] = frozenset()  # groups of the anchor, which moves are not to break up

    @property
    def labels(self) -> list[Any]:
        return self.hierarchy.labels

    @property
    def n_trees(self) -> int:
        return self.hierarchy.constraint.n_trees

    @classmethod
    def of(
        cls, space: ConfigurationSpace, hierarchy: Hierarchy, costs: Costs, tree: Tree, **more: Any
    ) -> Self:
        """For a table whose fits have these costs. Binary trials are priced on `tree`."""
        return cls(
            space,
            hierarchy,
            costs.n_held * costs.n_folds,
            choices(space, "scope") or ["binary"],
            cost=lambda chosen: costs.of_trial(learner_of(chosen), tree),
            is_plain=costs.layout.is_plain,
            is_mixed=costs.layout.is_mixed,
            is_wide=costs.layout.is_wide,
            **more,
        )


_current: ContextVar[tuple[Brief, Configuration] | None] = ContextVar("brief", default=None)
current = _current.get


@contextmanager
def briefing(brief: Brief, fixed: Configuration) -> Iterator[None]:
    """Around a trial's suggestions. `fixed` holds the parameters that are decided already."""
    token = _current.set((brief, fixed))
    try:
        yield
    finally:
        _current.reset(token)
