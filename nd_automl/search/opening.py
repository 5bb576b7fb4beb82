"""The opening of the search: each learner's starts, in an order that suits the table."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.kind import LATE
from nd_automl.search import starts
from nd_automl.search.main_study import MainStudy
from nd_automl.search.starts import Configuration
from nd_automl.search.workshop import Workshop
from nd_automl.space import configuration
from nd_automl.space.files import choices

_BEFORE_HEURISTICS = 4  # learners, so that even a short search has a few to blend
# Of the budget: a nested start has as many trees as fit in the first, and the best in the second.
_START_SHARE, _GROWN_SHARE = 0.02, 0.08


@dataclass
class Opening:
    shop: Workshop
    main: MainStudy
    scopes: list[str]
    nests: bool
    with_heuristics: bool
    before_each: Callable[[], None]

    def __iter__(self) -> Iterator[Configuration]:
        """The first round, with the heuristics in it; then the starts that still have promise."""
        first, *later = self._rounds()
        linear = [start for start in first if start["learner"] == "logistic"]
        for place, start in enumerate(first, start=1):
            self.before_each()
            if not self.main.tried(start):
                yield start
            if place == min(_BEFORE_HEURISTICS, len(first)) and self.with_heuristics:
                yield from self._heuristics((linear or first)[0])
        for round_ in later:
            for start in round_:
                self.before_each()
                if not self.main.tried(start) and self._has_promise(start):
                    yield start
            yield from self._more_trees()
        self.before_each()

    def _rounds(self) -> list[list[Configuration]]:
        """The starts, each round cheapest first. The kind of table decides their rounds."""
        shop, layout = self.shop, self.shop.layout
        scopes = ["flat" if "flat" in self.scopes else "binary", *["nested"] * self.nests]
        placed: dict[int, list[Configuration]] = defaultdict(list)
        for scope in scopes:
            for number, round_ in enumerate(starts.portfolio(shop.space, scope, layout.is_mixed)):
                for start in round_:
                    start = self._with_trees(start, _START_SHARE)
                    if layout.is_wide and not number:
                        placed[-1].append(starts.complete(shop.space, start | {"features": 0.0}))
                    placed[number + (self._turn(start) if layout.is_mixed else 0)].append(start)
        rounds = [sorted(placed[number], key=self._cost) for number in sorted(placed)] or [[]]
        # The first trial is run whatever it costs, so it must not be a dear one.
        if rounds[0] and self._cost(rounds[0][0]) > _GROWN_SHARE * shop.budget.scale:
            rounds[0].insert(0, min((round_[0] for round_ in rounds), key=self._cost))
        return rounds

    def _turn(self, start: Configuration) -> int:
        """A flat fit that is dear, and far dearer than the nested one, waits."""
        if self.nests and start["scope"] == "flat":
            nested = self._cost(start | {"scope": "nested", "trees": 1})
            if self._cost(start) > max(2 * nested, _GROWN_SHARE * self.shop.budget.scale):
                return LATE
        return kind_of(start["learner"]).turn

    def _cost(self, start: Configuration) -> float:
        return self.shop.seconds(
            configuration.learner_of(start), self.shop.proposer.fallback_tree()
        )

    def _with_trees(self, start: Configuration, share: float) -> Configuration:
        if "trees" not in start:
            return start
        count = int(share * self.shop.budget.scale / self._cost(start | {"trees": 1}))
        most = getattr(self.shop.space["trees"], "upper", count)
        return starts.complete(self.shop.space, start | {"trees": int(min(count, most))})

    def _more_trees(self) -> Iterator[Configuration]:
        """The best learner again, if it is nested and there is time for twice its trees."""
        for best in self.main.best_of_each()[:1]:
            grown = self._with_trees(best.chosen, _GROWN_SHARE)
            if 0 < 2 * best.learner.n_trees <= grown.get("trees", 0) and not self.main.tried(grown):
                yield grown

    def _heuristics(self, start: Configuration) -> Iterator[Configuration]:
        shop = self.shop
        start = starts.complete(shop.space, start | {"scope": "binary"})
        names = [n for n in choices(shop.space, "structure") if n != configuration.ENCODING]
        end = shop.budget.elapsed + 0.04 * shop.budget.scale
        count = max(1, shop.budget.most_trials // 7) if len(shop.proposer.labels) > 3 else 1
        for name in names[:count] if "binary" in self.scopes else []:
            in_time = shop.budget.seconds is None or shop.budget.elapsed < end
            if in_time and not self.main.tried(proposal := start | {"structure": name}):
                yield proposal

    def _has_promise(self, start: Configuration) -> bool:
        """A dear learner whose first trial was far behind gets no other start."""
        learner, best = configuration.learner_of(start), self.main.best_of_each()
        own = next((r for r in best if r.learner.family == learner.family), None)
        if self.shop.layout.is_mixed and own and not self.shop.is_favoured(learner):
            return own.loss < 1.1 * best[0].loss
        cheap = self.main.effort[learner.family] < self.shop.budget.scale / 100
        return cheap or (own is not None and own.loss < 1.6 * best[0].loss + 5)
