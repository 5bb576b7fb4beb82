"""Fit the refit into the time that is left, by giving dear learners fewer rows."""

from dataclasses import replace

from nd_automl.learners import Learner
from nd_automl.learners.specs import NodeSpec
from nd_automl.model import Recipe
from nd_automl.model.recipe import fits_needed
from nd_automl.search.costs import Fit
from nd_automl.search.workshop import Workshop

_FAR_FACTOR = 2.0
_FEWEST_ROWS = 500
_VIEW_SHARE = 0.5


def seconds_to_fit(shop: Workshop, fits: list[Fit], n_rows: float) -> float:
    """From what these very fits took on a fold where that is known, and else from the formulas."""
    total = 0.0
    for learner, split in fits:
        free = _with_rows(learner, n_rows)
        guess = shop.costs.seconds([(free, split)], n_rows)
        if shop.costs.learn and (timed := shop.evaluator.seconds.get((learner, split))):
            guess *= timed[0] / shop.costs.seconds([(learner, split)], shop.n_train)
        total += guess + shop.costs.growing(learner)
    # Far beyond the folds' size, rows leave the processor's cache, and preprocessing counts too.
    return total * (_FAR_FACTOR if n_rows > 4 * shop.n_train else 1)


def seconds_to_test(shop: Workshop, fits: list[Fit]) -> float:
    """To predict the test rows with these fits, and with a flat model that takes half as long."""
    timed = shop.evaluator.seconds if shop.costs.learn else {}
    on_fold = sum(timed[fit][1] - timed[fit][0] for fit in fits if fit in timed)
    return 1.5 * on_fold * shop.test_rows / shop.n_held


def rows_to_encode(shop: Workshop, recipe: Recipe, n_rows: int, seconds: float) -> int:
    """All rows, unless their views alone would take most of the time. Long texts can."""
    learners = {learner for learner, _ in fits_needed(recipe.assignment)}
    share = _VIEW_SHARE * seconds / max(shop.view_seconds(learners, n_rows), 1e-9)
    return int(min(n_rows, max(share * n_rows, 1.3 * len(shop.evaluator.problem.y))))


def sized(shop: Workshop, recipe: Recipe, n_rows: int, seconds: float) -> Recipe:
    """The recipe with as many rows for each learner as `seconds` allow, shared out evenly."""
    fits: dict[Learner, list[Fit]] = {}
    for fit in fits_needed(recipe.assignment):
        fits.setdefault(fit[0], []).append(fit)
    whole = {learner: seconds_to_fit(shop, own, n_rows) for learner, own in fits.items()}
    new: dict[Learner, Learner] = {}
    seconds -= shop.view_seconds(fits, n_rows)
    slack = 0.5 + 0.02 * shop.budget.scale
    for done, learner in enumerate(sorted(fits, key=whole.__getitem__)):
        rows, cost = n_rows, whole[learner]
        share = seconds / (len(fits) - done)
        # Fewer rows than the search gave it make another model than the one that was scored, so
        # that is only for a learner that would break the budget.
        scored = min(shop.n_train, dict(learner.settings).get("max_rows", n_rows))
        for least, allowed in ((scored, share), (scored // 4, max(share, 0) + slack)):
            while cost > allowed and rows > max(least, _FEWEST_ROWS):
                rows = max(int(rows * 0.85), least)
                cost = seconds_to_fit(shop, fits[learner], rows)
        seconds -= cost
        new[learner] = _with_rows(learner, rows if rows < n_rows else None)

    made: dict[NodeSpec, NodeSpec] = dict(new.items())

    def swap(spec: NodeSpec) -> NodeSpec:
        if spec not in made and not isinstance(spec, Learner):
            made[spec] = replace(spec, terms=tuple((swap(s), w) for s, w in spec.terms))  # type: ignore[misc]
        return made[spec]

    return replace(recipe, nodes=tuple(map(swap, recipe.nodes)))


def _with_rows(learner: Learner, rows: float | None) -> Learner:
    bare = replace(learner, settings=tuple(s for s in learner.settings if s[0] != "max_rows"))
    return bare if rows is None else bare.with_settings(max_rows=rows)
