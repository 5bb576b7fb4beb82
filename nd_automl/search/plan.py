"""The order of the search: learners, then the tree, then each node, then the assembled model."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from optuna.storages import BaseStorage

from nd_automl.learners import Pool
from nd_automl.learners.specs import Source
from nd_automl.model import Recipe
from nd_automl.model.recipe import fits_needed
from nd_automl.search import assembly, refit, starts
from nd_automl.search.costs import Fit
from nd_automl.search.main_study import MainStudy, Result
from nd_automl.search.node_studies import NodeStudies
from nd_automl.search.opening import Opening
from nd_automl.search.starts import Configuration
from nd_automl.search.storage import MirroredStudy
from nd_automl.search.workshop import Workshop
from nd_automl.space import configuration
from nd_automl.space.files import choices
from nd_automl.tree import NestedDichotomy, Tree

# The shares of the search at which the learners' stage and the tree's stage end. A blend gains
# more from better flat learners than from tuning its nodes; a selection has only the nodes.
_STAGE_ENDS = {
    "shared": (0.6, 1.0),
    "select": (0.6, 0.8),
    "blend": (0.78, 0.94),
    "flat": (1.0, 1.0),
}
MODES = tuple(_STAGE_ENDS)
_POOL_CELLS = 20_000_000  # in a minute's search
_CHEAP_ENDS = (0.15, 0.5)  # of the cheap starts and their tuning, on numbers with many classes
_WORTH_RESUMING = 0.15  # of the budget
_MANY_CLASSES, _AMPLE_ROWS = 30, 200  # the second is of validation rows for each class
_SECONDS_PER_NODE, _SECONDS_PER_CELL = 4e-3, 6e-7  # to assemble and score a model node by node
_BINARY_IN_BLEND = 3
_FLAT_IN_BLEND = 3


class Plan:
    def __init__(
        self,
        shop: Workshop,
        study: MirroredStudy,
        storage: BaseStorage | None,
        mode: str,
        refit_rows: list[int],
    ) -> None:
        """`refit_rows` holds the rows of each fit that must follow the search within the budget."""
        self.shop = shop
        self.storage = storage
        self.mode = mode
        self.refit_rows = refit_rows
        self.scopes = choices(shop.space, "scope") or ["binary"]
        if mode == "flat" and "flat" not in self.scopes:
            raise ValueError("node_learners='flat' needs a space whose scope can be 'flat'.")
        self.pools = mode in ("blend", "flat") and "flat" in self.scopes
        self.nests = mode != "flat" and "nested" in self.scopes and len(shop.proposer.labels) > 2
        # A tree that is chosen with the validation rows in view flatters its trials, the more so
        # the fewer rows each class has. Nested learners choose theirs from the training rows.
        k = len(shop.proposer.labels)
        self.only_nests = (
            self.nests and self.pools and _MANY_CLASSES <= k > len(shop.oof.y) / _AMPLE_ROWS
        )
        self.per_node = mode in ("select", "blend")
        assembled = min(self.pools * (1 + self.nests) + self.per_node, shop.budget.most_trials // 3)
        self.main = MainStudy(shop, study, assembled)
        self.pool: Pool | None = None
        self.node_studies: list[MirroredStudy] = []

    def run(self) -> None:
        self._stages()
        if self.shop.budget.n_trials is not None:  # a stage that did not apply leaves trials over
            self.main.held_back = 0
            self.main.run(self._tuning(), 1.0)

    def _stages(self) -> None:
        main = self.main
        self._keep_time_for_refit()
        main.recall(until=0.4)
        end, tree_end = _STAGE_ENDS[self.mode if self.pools or self.mode != "blend" else "select"]
        end = tree_end if self.only_nests else end
        heuristics = self.mode != "flat" and not self.only_nests
        opening = Opening(
            self.shop, main, self.scopes, self.nests, heuristics, self._keep_time_for_refit
        )
        if self.only_nests and self.shop.layout.is_plain:
            # The dear starts would take all the time, and leave the cheap leaders untuned.
            main.run(opening, _CHEAP_ENDS[0])
            main.run(self._tuning(), _CHEAP_ENDS[1])
        main.run(opening, end)
        main.run(self._tuning(), end)
        if not main.results:
            main.run(itertools.repeat(None), 1.0)
            if not main.results:
                return
        if self.pools:
            self._add_pools()
            # The pool may need far less time for its refit than was set aside for the leaders.
            spare = self.shop.budget.left(end) / self.shop.budget.scale
            if (self.only_nests or self.mode == "flat") and _WORTH_RESUMING < spare < math.inf:
                main.held_back += 1 + self.nests
                main.run(self._tuning(), end)
                self._add_pools()
        if self.mode == "flat":
            return
        trial_limited = self.shop.budget.n_trials is not None
        end = 1.0 if trial_limited else tree_end
        if not self.only_nests:
            main.run(self._strong_learners_on_trees(), end)
            main.run(self._tree_moves() if self.per_node else self._tuning(), end)
        if not self.per_node or len(main.study.finished) >= (self.shop.budget.n_trials or math.inf):
            return
        budget = self.shop.budget
        if self._assembling < max(budget.left(), 0) + 0.03 * budget.scale + 0.5:
            main.add(self._select() if self.mode == "select" else self._blend(), self.mode)

    @property
    def _assembling(self) -> float:
        """The seconds that a model with weights of its own at each node takes to assemble."""
        k = len(self.shop.proposer.labels)
        return k * (_SECONDS_PER_NODE + len(self.shop.oof.y) * _SECONDS_PER_CELL)

    def _tuning(self) -> Iterator[Configuration | None]:
        """Small steps for the learners that have earned time. Every fourth is the sampler's."""
        main, shop = self.main, self.shop
        by_sampler = {"scope": "flat"} if self.mode == "flat" else None
        for number in itertools.count():
            leaders = main.best_of_each(flat=True if self.mode == "flat" else None)
            if self.only_nests:
                by_sampler = {"scope": configuration.MULTI_CLASS[number // 4 % 2]}
            if number % 8 == 0 or shop.layout.is_mixed:
                self._keep_time_for_refit()
            if number % 4 == 3 or not leaders:
                yield by_sampler
                continue
            rng = shop.rng(main.asked, number)

            def claim(result: Result, best: float = leaders[0].loss) -> float:
                # On a mixed table, most of the learners are cheap and hopeless.
                merit = ((best + 1) / (result.loss + 1)) ** (12 if shop.layout.is_mixed else 4)
                return merit / (main.effort[result.learner.family] + shop.budget.scale / 200)

            leader = max(leaders, key=lambda result: claim(result) * rng.uniform(0.5, 1))
            step = starts.step_from(shop.space, leader.chosen, rng)
            if not leader.learner.flat:
                step |= self._on(leader.recipe.tree)
            yield by_sampler if main.tried(step) else step

    def _strong_learners_on_trees(self) -> Iterator[Configuration]:
        """Fit the strong learners node by node, on the tree that their confusions suggest."""
        main = self.main
        flat = main.best_of_each(flat=True)
        if not flat or "binary" not in self.scopes:
            return
        tree = self.shop.tree_of(self.pool or flat[0].tempered)
        # An SVM is binary by nature, so it gains most from a node of its own.
        strong = sorted(flat, key=lambda r: r.loss * (0.6 if r.learner.name == "svm" else 1))
        firsts = {result.learner.name: result for result in reversed(strong)}
        for result in [r for r in strong if firsts[r.learner.name] is r][:_BINARY_IN_BLEND]:
            binary = starts.complete(self.shop.space, result.chosen | {"scope": "binary"})
            if not main.tried(proposal := binary | self._on(tree)):
                yield proposal

    def _tree_moves(self) -> Iterator[Configuration | None]:
        """The sampler moves the best binary learner's tree. Every fourth trial retunes that."""
        while leaders := self.main.ranked(flat=False):
            learner = starts.complete(self.shop.space, leaders[0].chosen)
            if self.main.asked % 4 == 0 or len(self.shop.proposer.labels) <= 3:
                step = starts.step_from(self.shop.space, learner, self.shop.rng(self.main.asked))
                yield step | self._on(leaders[0].recipe.tree)
            else:
                yield learner

    def _on(self, tree: Tree) -> dict[str, Any]:
        if configuration.ENCODING not in choices(self.shop.space, "structure"):
            return {}
        return configuration.encoded(NestedDichotomy.from_splits(tree, self.shop.proposer.labels))

    def _add_pools(self) -> None:
        """Pool the flat learners, which is the baseline; then those and the nested ones."""
        shop, main = self.shop, self.main
        cells = _POOL_CELLS * min(1, shop.budget.scale / 60)
        most = max(3, int(cells) // (len(shop.oof.y) * len(shop.proposer.labels)))
        everything = main.best_of_each(flat=True, count=2)
        flat = [result for result in everything if not result.learner.n_trees]
        for source, results in (("flat blend", flat), ("nested blend", everything)):
            if results and (results is flat or len(results) > len(flat)):
                self.pool = assembly.flat_blend(
                    shop.oof, [r.tempered for r in self._refittable(results)[:most]]
                )
                if len(results) > 1 and (not self.per_node or main.held_back > 1):
                    main.add(Recipe.shared(shop.tree_of(self.pool), self.pool), source)
        self._keep_time_for_refit()

    def _refittable(self, results: list[Result]) -> list[Result]:
        """The first, and those that there is time to refit with it on a fold's worth of rows."""
        shop, budget, kept = self.shop, self.shop.budget, results[:1]
        left = max(
            budget.left() + budget.reserve + 0.05 * budget.scale,
            budget.scale / 2 * bool(budget.spent_before),
        )
        for result in results[1:]:
            fits: list[Fit] = [(own.learner, None) for own in (*kept, result)]
            if self._refit_seconds(fits, most_rows=shop.n_train) <= left:
                kept.append(result)
        return kept

    def _refit_seconds(self, fits: list[Fit], most_rows: float = math.inf) -> float:
        shop, learners = self.shop, {learner for learner, _ in fits}
        return refit.seconds_to_test(shop, fits) + sum(
            refit.seconds_to_fit(shop, fits, min(n_rows, most_rows))
            + shop.view_seconds(learners, n_rows)
            for n_rows in self.refit_rows
        )

    def _tree(self) -> Tree:
        if self.only_nests and self.pool is not None:
            return self.shop.tree_of(self.pool)
        return (self.main.ranked(flat=False) or self.main.ranked())[0].recipe.tree

    def _binary_on(self, tree: Tree) -> list[Source]:
        """The best binary learners, where their fits on this tree are at hand or affordable."""
        found: list[Source] = []
        for result in self.main.best_of_each(flat=False)[:_BINARY_IN_BLEND]:
            lacking = [split for split in tree if split not in result.recipe.tree]
            if self.shop.seconds(result.learner, lacking) <= max(0, self.shop.budget.left() / 4):
                fits = fits_needed(dict.fromkeys(tree, result.learner))
                answers = self.shop.evaluator.fetch(
                    (*f, i) for f in fits for i in self.shop.oof.folds
                )
                if not any(isinstance(answer, Exception) for answer in answers.values()):
                    found.append(result.learner)
        return found

    def _tune_nodes(self, base: Recipe, judge: Any) -> dict[Any, list[Source]]:
        self._keep_time_for_refit(base)
        openers = [result.chosen for result in self.main.best_of_each()[:6]]
        studies = NodeStudies(
            self.shop, base, openers, judge, self.storage, self.main.study.study.study_name
        )
        if "binary" in self.scopes and not self.only_nests:
            studies.run(until=0.99)
        self.node_studies = [node.study for node in studies.nodes.values() if node.study]
        return studies.tuned()

    def _select(self) -> Recipe:
        best, tree = self.main.ranked()[0], self._tree()
        shared = Recipe.shared(tree, best.tempered) if best.learner.flat else best.recipe
        others = [result.tempered for result in self.main.best_of_each(flat=True)[:5]]
        common: list[Source] = [*others, *self._binary_on(shared.tree)]
        tuned = self._tune_nodes(shared, lambda node, _, source: assembly.alone(node, source))
        return assembly.select(self.shop.oof, shared, {s: common + own for s, own in tuned.items()})

    def _blend(self) -> Recipe:
        tree = self._tree()
        sources = self._binary_on(tree) or [self.main.ranked()[0].learner]
        if self.pool is not None:
            heaviest = sorted(self.pool.terms, key=lambda term: -term[1])[:_FLAT_IN_BLEND]
            sources = list(
                dict.fromkeys([self.pool, *sources, *(learner for learner, _ in heaviest)])
            )
        base = assembly.blend(self.shop.oof, tree, sources[0], sources[1:])
        full = assembly.with_specialists(
            self.shop.oof, base, self._tune_nodes(base, assembly.joined)
        )
        return full if self.pool is None else assembly.halfway_to(full, self.pool)

    def _keep_time_for_refit(self, recipe: Recipe | None = None) -> None:
        """Set aside what the likely winner's refit will take, up to half of the budget."""
        shop = self.shop
        best = self.main.best_of_each()[: 5 if self.pools else 1]
        leaders = [result.recipe for result in best if result.loss < 2 * best[0].loss + 5]
        if recipe is not None:
            leaders = [recipe]
        elif self.pool is not None:
            leaders = [Recipe.shared(leaders[0].tree, self.pool)]
            leaders += [result.recipe for result in self.main.ranked(flat=False)[:1]]
        fits = list({fit: None for leader in leaders for fit in fits_needed(leader.assignment)})
        seconds = self._refit_seconds(fits)
        scale = shop.budget.scale - shop.budget.spent_before
        spare = 0.15 if max(self.refit_rows) > 100_000 else 0.02  # large fits vary the most
        # The pools' trials and the refit each handle every node, whatever the learners.
        shop.budget.reserve = min(
            1.1 * seconds + spare * scale + self._assembling / 10, max(scale, 0) / 2
        )
