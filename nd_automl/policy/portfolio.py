"""The opening: each learner's starts, cheapest first, in rounds that suit the table."""

from collections import defaultdict
from collections.abc import Iterator

from nd_automl.heuristics import HEURISTICS
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.kind import LATE
from nd_automl.policy import rules, starts
from nd_automl.policy.brief import Brief
from nd_automl.policy.history import COST, Entry, Family, History
from nd_automl.space.bridge import Configuration
from nd_automl.space.configuration import ENCODING, SEARCH, family_of
from nd_automl.space.files import choices


def scopes_for(brief: Brief) -> list[str]:
    """The scopes that are worth trying."""
    k = len(brief.labels)
    enough = rules.AMPLE_ROWS if k >= rules.MANY_CLASSES else rules.FEW_ROWS
    flatters = brief.pools and "nested" in brief.scopes and k > 2 and brief.rows < enough * k
    return [
        scope
        for scope in brief.scopes
        if not (scope == "binary" and flatters) and not (scope == "nested" and k == 2)
    ] or brief.scopes


def _structures_for(brief: Brief) -> list[str]:
    offered = choices(brief.space, "structure")
    blind = [name for name, own in HEURISTICS.items() if brief.anchor and not own.reads_data]
    return [name for name in offered if name not in blind] or offered


class Portfolio:
    def __init__(self, brief: Brief) -> None:
        self.brief = brief
        self.scopes = scopes_for(brief)
        self.structures = _structures_for(brief)
        self.rounds = self._rounds()

    def opening(self, history: History) -> Iterator[Configuration]:
        """The first round, with the heuristics in it; then the starts that still have promise."""
        first, *later = self.rounds
        yield from first[: rules.LEARNERS_BEFORE_HEURISTICS]
        yield from self._heuristics(history)
        yield from first[rules.LEARNERS_BEFORE_HEURISTICS :]
        for round_ in later:
            yield from (start for start in round_ if self._has_promise(start, history))
            for best in history.best()[:1]:
                grown = self._with_trees(best.params, rules.DEAR)
                if 0 < 2 * best.params.get("trees", 0) <= grown.get("trees", 0):
                    yield grown

    def next_start(self, family: Family, history: History) -> Configuration | None:
        own = (start for round_ in self.rounds for start in round_ if family_of(start) == family)
        return next((s for s in own if not history.has_settings(Entry.of(self.brief, s))), None)

    def _rounds(self) -> list[list[Configuration]]:
        brief = self.brief
        usual = next((s for s in ("flat", "binary") if s in self.scopes), "nested")
        placed: dict[int, list[Configuration]] = defaultdict(list)
        for scope in dict.fromkeys([usual, *{"nested"}.intersection(self.scopes)]):
            for number, round_ in enumerate(starts.listed(brief.space, scope, brief.is_mixed)):
                for start in round_:
                    start = self._with_trees(start, rules.START_TIME)
                    if brief.is_wide and not number:
                        placed[-1].append(starts.complete(brief.space, start | {"features": 0.0}))
                    placed[number + (self._turn(start) if brief.is_mixed else 0)].append(start)
        rounds = [sorted(placed[number], key=brief.cost) for number in sorted(placed)] or [[]]
        # The first trial is run whatever it costs, so it must not be a dear one.
        if rounds[0] and brief.cost(rounds[0][0]) > rules.DEAR * brief.seconds:
            rounds[0].insert(0, min((round_[0] for round_ in rounds), key=brief.cost))
        return rounds

    def _turn(self, start: Configuration) -> int:
        """A flat fit that is dear, and far dearer than the nested one, waits."""
        if "nested" in self.scopes and start["scope"] == "flat":
            nested = self.brief.cost(start | {"scope": "nested", "trees": 1})
            if self.brief.cost(start) > max(2 * nested, rules.DEAR * self.brief.seconds):
                return LATE
        return kind_of(start["learner"]).turn

    def _with_trees(self, start: Configuration, share: float) -> Configuration:
        if "trees" not in start:
            return start
        brief = self.brief
        count = int(share * brief.seconds / brief.cost(start | {"trees": 1}))
        most = getattr(brief.space["trees"], "upper", count)
        return starts.complete(brief.space, start | {"trees": int(min(count, most))})

    def _heuristics(self, history: History) -> Iterator[Configuration]:
        brief, first = self.brief, self.rounds[0]
        if "binary" not in self.scopes or not first:
            return
        start = next((s for s in first if kind_of(s["learner"]).baseline), first[0])
        start = start | {"scope": "binary"}
        names = [name for name in self.structures if name not in (ENCODING, SEARCH)]
        if brief.hierarchy.order and SEARCH in self.structures:  # it is exact, and quick
            names.insert(1, SEARCH)
        count = brief.most_trials // rules.TRIALS_PER_HEURISTIC * (brief.n_trees > rules.FEW_TREES)
        spent = sum(e.attrs.get(COST, 0) for e in history.entries if e.is_binary)
        if brief.progress is None or spent < rules.HEURISTICS_TIME * brief.seconds:
            yield from (start | {"structure": name} for name in names[: max(count, 1)])

    def _has_promise(self, start: Configuration, history: History) -> bool:
        """Whether a later start comes before any tuning. Others wait for their family's turn."""
        family, least = family_of(start), history.least_loss
        is_cheap = history.effort[family] < rules.CHEAP * self.brief.seconds
        if not self.brief.is_mixed:
            return is_cheap
        if kind_of(start["learner"]).turn >= LATE and family in history.leaders:
            return history.loss(family) < rules.PROMISING_IF_UNSUITED * least
        return is_cheap or history.loss(family) < rules.PROMISING * least + rules.NOISE
