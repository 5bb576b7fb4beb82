"""What to try next: the opening; then small steps, moves of the tree, and TPE's guesses."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from nd_automl.learners.catalogue import kind_of
from nd_automl.policy import rules, starts
from nd_automl.policy.brief import Brief
from nd_automl.policy.history import Entry, History
from nd_automl.policy.portfolio import Portfolio
from nd_automl.space import bridge, priors
from nd_automl.space.bridge import Configuration
from nd_automl.space.configuration import (
    ENCODING,
    SEARCH,
    encoded,
    family_of,
    is_structural,
    scope_of,
)
from nd_automl.tree import NestedDichotomy, Tree, moves, sampling


@dataclass
class Proposals:
    """One trial's candidates. The first that is allowed, new and affordable is the trial."""

    brief: Brief
    portfolio: Portfolio
    history: History
    rng: np.random.Generator
    guess: Callable[[Any], Any]  # TPE's value for a hyperparameter
    move_share: float
    front: list[Entry]  # the Pareto front, in a study of several objectives

    def first(self, fixed: Configuration) -> Configuration | None:
        brief = self.brief
        for proposal, share in self._all():
            given, tree = proposal | fixed, proposal.get("tree")
            if self.history.has(Entry.of(brief, given), tree):  # most are, and this test is quick
                continue
            is_few = 1 < brief.n_trees <= rules.FEW_TREES
            if is_few and self._offers(ENCODING) and "structure" not in fixed:
                given["structure"] = ENCODING
            chosen = starts.complete(brief.space, given, structural=True)
            if chosen.get("structure") == ENCODING:
                code = {} if tree else self._encoded(self._any_tree())
                chosen |= {n: v for n, v in (code | given).items() if n.startswith("tree:")}
            if self.history.has(Entry.of(brief, chosen), tree):
                continue
            is_enqueued = fixed.keys() - {"scope"}  # and so is run, whatever it is
            if is_enqueued or (self._allows(chosen) and brief.affords(chosen, share)):
                return chosen
        return None

    def _all(self) -> Iterator[tuple[Configuration, float]]:
        """Each with the share of a trial's usual time that it may take."""
        brief, history, rng = self.brief, self.history, self.rng
        progress = brief.progress() if brief.progress else 0.0
        has_trees = "binary" in self.portfolio.scopes and brief.n_trees > 1
        is_late = has_trees and progress >= rules.TREES_FROM
        if brief.openers:
            yield from ((start, 1) for start in brief.openers)
        elif not history.leaders or not (is_late or self._tuning_is_due(progress)):
            yield from ((start, 1) for start in self.portfolio.opening(history))

        if any(leader.is_binary for leader in history.best()[:1]) and not brief.pools:
            usual = self.move_share
        else:  # with no end in sight, the trees get some of the trials all along
            usual = 0 if brief.progress else rules.EXPLORING * self.move_share
        for attempt in range(rules.TRIES):
            wants_tree = has_trees and history.leaders and (is_late or rng.random() < usual)
            if wants_tree and (proposal := self._on_another_tree(attempt)):
                yield proposal, 1
            if history.leaders and rng.random() >= rules.EXPLORING:
                yield self._step(attempt), 1
            else:
                guess = self._guess(self.guess if attempt < rules.TRIES_BY_TPE else self._draw)
                strong = [leader.params["learner"] for leader in history.best()[: rules.STRONG]]
                yield guess, 1 if guess["learner"] in strong else rules.GUESS_TIME

    def _tuning_is_due(self, progress: float) -> bool:
        """Where the dear starts would take all the time, and leave the cheap leaders untuned."""
        brief, effort = self.brief, self.history.effort
        if brief.is_mixed:
            own, total = effort[self.history.best()[0].family], sum(effort.values())
            is_slow = total > rules.DEAR * brief.seconds  # else it is trials that are scarce
            return is_slow and progress > rules.LEADER_KNOWN and own < rules.LEADER_TIME * total
        pause, resume = rules.TUNING_WITH_MANY_CLASSES
        is_crowded = brief.is_plain and len(brief.labels) >= rules.MANY_CLASSES
        return is_crowded and pause < progress < resume

    def _step(self, attempt: int) -> Configuration:
        """The next start of the family that has earned time, or else a step from its leader.

        Time is earned by a low loss, for the time that the family has had.
        """
        brief, history, rng = self.brief, self.history, self.rng
        greed = rules.GREED_IF_MIXED if brief.is_mixed else rules.GREED

        def claim(leader: Entry) -> float:
            merit = ((history.least_loss + 1) / (history.loss(leader.family) + 1)) ** greed
            own = dict(zip(("learner", "scope"), leader.family, strict=True))
            effort = history.effort[leader.family] + rules.HEAD_START * brief.seconds
            return starts.prior(brief.space, own) * merit / effort * rng.uniform(0.5, 1)

        leaders = sorted(history.best(), key=claim, reverse=True)
        leader = leaders[attempt // rules.TRIES_PER_LEADER % len(leaders)]
        if self.front:
            leader = self.front[rng.integers(len(self.front))]
        is_first_try = attempt % rules.TRIES_PER_LEADER == 0
        start = is_first_try and self.portfolio.next_start(leader.family, history)
        return (start or starts.step_from(brief.space, leader.params, rng)) | self._tree_of(leader)

    def _on_another_tree(self, attempt: int) -> Configuration | None:
        """The strong multi-class learners node by node; then a search and moves for the best."""
        history, space = self.history, self.brief.space
        best = history.best()[0]

        def hope(leader: Entry) -> float:
            gain = rules.PAIRWISE_GAIN if kind_of(leader.params["learner"]).pairwise else 1
            return gain * history.loss(leader.family)

        for leader in sorted(history.best(binary=False), key=hope)[: rules.STRONG]:
            binary = starts.complete(space, leader.params | {"scope": "binary"})
            on_tree = binary | self._tree_of(best, binary=True)
            is_dear = history.effort[family_of(binary)] > rules.DEAR * self.brief.seconds
            is_new = not history.has_settings(Entry.of(self.brief, binary))
            if is_new and not is_dear and self.brief.affords(on_tree, 1):
                return on_tree
        if not (leaders := history.best(binary=True)):
            return None
        settings = starts.complete(space, leaders[0].params)
        searched = [e.family for e in history.entries if e.params.get("structure") == SEARCH]
        is_due = not attempt and leaders[0].family not in searched
        # It is for weak nodes that the tree matters, and theirs are the quick ones.
        if is_due and self._offers(SEARCH) and kind_of(settings["learner"]).solver:
            return settings | {"structure": SEARCH}
        if not self._offers(ENCODING) or "tree" not in leaders[0].attrs:
            return None
        tree = self._inherited(leaders[0])
        return settings | self._encoded(self._moved(tree, 1 + attempt // rules.TRIES_PER_MOVE))

    def _guess(self, value_of: Callable[[Any], Any]) -> Configuration:
        """Any learner and settings; mostly on the best tree, where there is one."""
        leaders = self.history.best(binary=True) or self.history.best()
        tree = self._tree_of(leaders[0], binary=True) if leaders else {}
        keeps_tree = tree and self.rng.random() >= rules.EXPLORING

        def choose(parameter: Any) -> Any:
            if parameter.name == "scope" and len(self.portfolio.scopes) < parameter.size:
                return self.portfolio.scopes[self.rng.integers(len(self.portfolio.scopes))]
            is_drawn = priors.has_prior(parameter) or is_structural(parameter.name)
            return (self._draw if is_drawn else value_of)(parameter)

        chosen = bridge.walk(self.brief.space, choose, lambda name: not is_structural(name))
        if keeps_tree or scope_of(chosen) != "binary":
            return chosen | (tree if scope_of(chosen) == "binary" else {})
        return bridge.walk(
            self.brief.space, lambda p: chosen[p.name] if p.name in chosen else choose(p), bool
        )

    def _draw(self, parameter: Any) -> Any:
        return parameter.sample_value(seed=np.random.RandomState(self.rng.integers(2**31)))

    def _tree_of(self, leader: Entry, binary: bool = False) -> Configuration:
        """The parameters that give a binary trial this one's tree."""
        if not (binary or leader.is_binary) or self.brief.n_trees == 1:
            return {}
        if self._offers(ENCODING) and "tree" in leader.attrs:
            return self._encoded(self._inherited(leader))
        return {name: value for name, value in leader.params.items() if is_structural(name)}

    def _inherited(self, leader: Entry) -> Tree:
        """Its tree, unless that breaks up a firm group."""
        tree = NestedDichotomy.parse(leader.attrs["tree"]).to_splits(self.brief.labels)
        return (self.brief.anchor or tree) if self.brief.firm - {*map(sum, tree)} else tree

    def _allows(self, chosen: Configuration) -> bool:
        has_scope = scope_of(chosen) in self.portfolio.scopes
        has_structure = chosen.get("structure") in (None, *self.portfolio.structures)
        return has_scope and has_structure and starts.prior(self.brief.space, chosen) > 0

    def _offers(self, structure: str) -> bool:
        return bridge.offers(self.brief.space, "structure", structure, {"scope": "binary"})

    def _any_tree(self) -> Tree:
        """A uniform one; or the anchor, mostly within a move or two."""
        if self.brief.anchor is None:
            return sampling.uniform(self.brief.hierarchy.constraint, self.rng)
        may_move = bool(self.history.best(binary=True))
        return self._moved(self.brief.anchor, (self.rng.geometric(0.5) - 1) * may_move)

    def _moved(self, tree: Tree, count: int) -> Tree:
        given = self.brief.hierarchy.constraint
        constraint = replace(given, groups=given.groups | self.brief.firm)
        for _ in range(count if constraint.n_trees > 1 else 0):
            tree = moves.random_neighbour(tree, constraint, self.rng)
        return tree

    def _encoded(self, tree: Tree) -> Configuration:
        named = NestedDichotomy.from_splits(tree, self.brief.labels)
        return encoded(named, self.brief.hierarchy) | {"tree": str(named)}
