"""What a learner declares about itself, so that nothing else need know it by name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from nd_automl.learners.training import Model, Problem

LATE = 4  # the turn of a learner that is not made for text and codes
Settings = dict[str, Any]


class Size(NamedTuple):
    """A fit to n rows of k classes that predicts m rows. A row fills d of `width` columns."""

    n: float
    m: float
    k: int
    d: float
    width: int

    @property
    def is_sparse(self) -> bool:
        return self.d != self.width

    @property
    def outputs(self) -> int:
        return 1 if self.k == 2 else self.k

    @property
    def narrow(self) -> int:
        """The columns of the narrowed view."""
        return min(self.width, 256 if self.is_sparse else 600)

    @property
    def dense_equivalent(self) -> float:
        """The dense columns whose products take as long."""
        return 15 * self.d if self.is_sparse else self.d


def like_a_sort(size: Size, _: Settings) -> float:
    return 2e-3 + size.n * math.log2(size.n + 2) * size.d * 2e-8


def never(_: Settings) -> bool:
    return False


def always(_: Settings) -> bool:
    return True


@dataclass(frozen=True)
class Kind:
    """One kind of learner. Only `fit` is required."""

    fit: Callable[..., Model] | None  # takes a problem and the settings
    probabilistic: bool = True
    # Builds what all nodes share, and fits a split from that. Such nodes are quick enough for a
    # search over trees.
    solver: tuple[Callable[[Problem], Any], Callable[..., Model]] | None = None

    view: str = "dense"
    scaling: str = "standard"
    mixed_view: str | None = None  # in place of `view`, on a table with text or large codes
    narrow: bool = False  # needs dense rows with few columns
    # Whether its random draws or its ties go by the columns' places, which no setting refers to.
    draws_columns: Callable[[Settings], bool] = never

    cost: Callable[[Size, Settings], float] = like_a_sort  # seconds, at best
    most_rows: float = math.inf
    # A setting that buys time more cheaply than fewer rows do, and its lowest useful value.
    thrift: tuple[str, int] | None = None
    unstoppable: bool = False  # no deadline ends its fit, whose time grows faster than its rows
    warm_up: Callable[[str], object] | None = None  # given the view: work that is no fit's cost

    turn: int = LATE  # the round of starts that it joins on a table with text or large codes
    baseline: bool = False  # the search must never fall below it, and tries heuristics with it
    pairwise: bool = False  # binary by nature, so it gains most from a node of its own

    # A registered learner has these in place of `fit`.
    factory: Callable[..., Any] | None = None
    space: Any = None
