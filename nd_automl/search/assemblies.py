"""Which of the trials' learners go into a pool, a selection or a blend."""

from collections.abc import Callable, Sequence
from functools import partial

from nd_automl.budget.refit import Refit
from nd_automl.budget.serving import PREDICT_MS
from nd_automl.learners import Pool
from nd_automl.learners.specs import Source, learners_in
from nd_automl.model import Recipe
from nd_automl.model.recipe import Fit
from nd_automl.search.main_study import MainStudy, Result
from nd_automl.search.node_studies import Judge
from nd_automl.search.runner import succeed
from nd_automl.space import bridge
from nd_automl.space.configuration import WARD
from nd_automl.stacking import nodes, pools, scores
from nd_automl.stacking.thinning import Price
from nd_automl.tree import Split, Tree

Tune = Callable[[Recipe, Judge], Callable[[Split], list[Source]]]
"""Runs the node studies on a model, and gives each node's learners, best first."""

_POOL_CELLS = 20_000_000  # members times rows times classes, in a minute's search
_POOL_SHARES = (0.5, 0.3, 0.15, 0.0)  # of each node of a blend, the safest first
_CLEARLY_BETTER = 3  # standard errors, as the other tree was the best of many on these rows
_PER_NODE = 3  # of the binary learners, and of the pool's members, that each node weighs
_SECONDS_PER_NODE, _SECONDS_PER_CELL = 4e-3, 6e-7  # to assemble and score a model node by node


class Assemblies:
    def __init__(self, main: MainStudy, refit: Refit) -> None:
        self.main, self.oof, self.refit = main, main.oof, refit
        self.pool: Pool | None = None
        self.seconds = len(main.labels) * (_SECONDS_PER_NODE + len(self.oof.y) * _SECONDS_PER_CELL)

    def pooled(self, nested: bool) -> Recipe | None:
        """The pool of the flat learners, which is the baseline; or of those and the nested ones."""
        main = self.main
        results = [r for r in main.best(flat=True, count=2) if nested or not r.learner.n_trees]
        if not any(bool(result.learner.n_trees) == nested for result in results):
            return None
        cells = _POOL_CELLS * min(1, main.budget.scale / 60)
        most = max(3, int(cells) // (len(self.oof.y) * len(main.labels)))
        members = self._refittable(results)[:most]
        singles = {result.tempered: result.loss for result in members}
        self.pool = pools.pool(self.oof, singles, partial(self._price, ()))
        return Recipe.shared(self._default_tree(), self.pool) if results[1:] else None

    def select(self, tune: Tune) -> Recipe:
        best = self.main.best()[0]
        flat: list[Source] = [result.tempered for result in self.main.best(flat=True)[:5]]

        def untuned(tree: Tree) -> Recipe:
            shared = Recipe.shared(tree, best.tempered)
            return nodes.select(self.oof, shared, dict.fromkeys(tree, flat + self._binary_on(tree)))

        shared = best.recipe
        if best.learner.flat:
            shared = Recipe.shared(self._on_best_tree(untuned).tree, best.tempered)
        common = flat + self._binary_on(shared.tree)
        tuned = tune(shared, lambda node, _, source: nodes.alone(node, source))
        chosen = nodes.select(self.oof, shared, {s: common + tuned(s) for s in shared.tree})
        return chosen if self._allows(chosen) else shared

    def blend(self, tune: Tune) -> Recipe:
        base = self._on_best_tree(self._blended)
        tuned = tune(base, nodes.joined)
        full = nodes.with_specialists(self.oof, base, {split: tuned(split) for split in base.tree})
        full = full if self._allows(full) else base
        if self.pool is None:
            return full
        # A binary trial is flattered more than any of these, and must not win for that reason.
        rival = [result.loss for result in self.main.best(flat=False)[:1]]
        for share in _POOL_SHARES:
            drawn = nodes.drawn_to(full, self.pool, share)
            if not rival or scores.log_loss(self.oof, drawn) < rival[0]:
                break
        return drawn

    def likely(self) -> list[Recipe]:
        """The models whose fits the winner will probably need."""
        best = self.main.best()[: 5 if self.main.brief.pools else 1]
        if self.pool is not None:
            binary = [result.recipe for result in self.main.best(flat=False)[:1]]
            return [Recipe.shared(best[0].recipe.tree, self.pool), *binary]
        return [r.recipe for r in best if r.loss < 2 * best[0].loss + 5 / len(self.oof.y)]

    def _refittable(self, results: list[Result]) -> list[Result]:
        """The first, and those that there is time to refit with it."""
        kept = results[:1]
        for result in results[1:]:
            if self.refit.has_time_for([(own.learner, None) for own in (*kept, result)]):
                kept.append(result)
        return kept

    def _blended(self, tree: Tree) -> Recipe:
        sources = self._binary_on(tree) or [
            (self.main.best(flat=True) or self.main.best())[0].learner
        ]
        if self.pool is not None:
            heaviest = sorted(self.pool.terms, key=lambda term: -term[1])[:_PER_NODE]
            sources = [*dict.fromkeys([self.pool, *sources, *(own for own, _ in heaviest)])]
        return nodes.blend(self.oof, tree, sources[0], sources[1:], partial(self._price, tree))

    def _allows(self, recipe: Recipe) -> bool:
        return self.main.limits.allows(self.main.serving.attrs(recipe))

    def _price(self, tree: Tree, sources: Sequence[Source]) -> Price:
        """Of these sources at every node of a tree; or, with no tree, pooled."""
        learners = dict.fromkeys(own for source in sources for own in learners_in(source))
        fits: list[Fit] = [(own, s) for own in learners for s in ([None] if own.flat else tree)]
        serving, limits = self.main.serving, self.main.limits
        attrs = serving.of(fits, by_node=bool(tree))
        return Price(serving.batch_seconds(fits), attrs[PREDICT_MS], limits.allows(attrs))

    def _default_tree(self) -> Tree:
        if bridge.offers(self.main.brief.space, "structure", WARD, {"scope": "flat"}):
            return self.main.trees.default.tree
        return self.main.best()[0].recipe.tree

    def _on_best_tree(self, assemble: Callable[[Tree], Recipe]) -> Recipe:
        """On the default tree, which another seed would give too, unless that of the best binary
        trial does clearly better, or that trial alone would win."""
        default, rivals = self._default_tree(), self.main.best(flat=False)[:1]
        if not rivals or (tree := rivals[0].recipe.tree) == default:
            return assemble(default)
        other, learners = assemble(tree), self._binary_on(default)
        if not learners and not self.main.best(flat=True):
            return other
        gain, error = scores.gain(self.oof, other, own := assemble(default))
        is_beaten = scores.log_loss(self.oof, own) > rivals[0].loss
        is_fair = rivals[0].learner in learners  # or else the gain is that learner's
        return other if is_beaten or (is_fair and gain > _CLEARLY_BETTER * error) else own

    def _binary_on(self, tree: Tree) -> list[Source]:
        """The best binary learners, where their fits on this tree are at hand or affordable."""
        main, begun = self.main, {}
        for result in main.best(flat=False)[:_PER_NODE]:
            lacking = [split for split in tree if split not in result.recipe.tree]
            if main.sizer.seconds(result.learner, lacking) <= max(0, main.budget.left() / 4):
                fits = dict.fromkeys(tree, result.learner)
                begun[result.learner] = main.evaluator.begin(dict(fits), self.oof.folds)
        return [learner for learner, batches in begun.items() if succeed(batches)]
