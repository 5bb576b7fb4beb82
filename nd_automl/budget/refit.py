"""The fits that follow the search: the time to keep for them, and the rows they can have."""

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from nd_automl.budget.costs import USUAL_VIEW
from nd_automl.budget.sizing import Sizer
from nd_automl.learners import Learner
from nd_automl.learners.specs import NodeSpec
from nd_automl.learners.views.choice import view_name
from nd_automl.model import Recipe
from nd_automl.model.recipe import Fit, fits_needed

_FAR_FACTOR = 2.0
_FEWEST_ROWS = 500
_VIEW_SHARE = 0.5


class Refit:
    def __init__(self, sizer: Sizer, rows: list[int], test_rows: int, in_space: set[str]) -> None:
        """`rows` holds the size of each fit to come, and `test_rows` are predicted in time too.
        `in_space` names the hyperparameters."""
        self.rows, self.test_rows, self._in_space = rows, test_rows, in_space
        self.budget, self.costs, self.evaluator = sizer.budget, sizer.costs, sizer.evaluator
        self._timed = self.evaluator.cache.seconds if self.costs.learn else {}

    def keep_time(self, recipes: list[Recipe], assembling: float) -> None:
        """Set aside what these models' fits will take, up to half of the budget."""
        fits = list({fit: None for recipe in recipes for fit in fits_needed(recipe.assignment)})
        scale = max(self.budget.scale - self.budget.spent_before, 0)
        spare = 0.15 if max(self.rows) > 100_000 else 0.02  # large fits vary the most
        # The pools' trials and the refit each handle every node, whatever the learners.
        self.budget.reserve = min(
            1.1 * self._all(fits) + spare * scale + assembling / 10, scale / 2
        )

    def has_time_for(self, fits: list[Fit]) -> bool:
        """On a fold's worth of rows, at least."""
        budget = self.budget
        left = budget.left() + budget.reserve + 0.05 * budget.scale
        return self._all(fits, self.costs.n_train) <= max(left, self._owed)

    def next_seconds(self, best: Recipe) -> float:
        """The next fit's share of the time that is left."""
        budget, rows = self.budget, self.rows.pop(0)
        if budget.seconds is None:
            return budget.scale
        left = 1.04 * budget.seconds + 0.5 - budget.elapsed
        if self.rows:  # the test comes before the last fit
            left -= self._testing(fits_needed(best.assignment))
        return 0.85 * max(left, self._owed) * rows / (rows + sum(self.rows))

    def rows_to_encode(self, recipe: Recipe, n_rows: int, seconds: float) -> int:
        """All rows, unless their views alone would take most of the time. Long texts can."""
        viewing = self.view_seconds((fit[0] for fit in fits_needed(recipe.assignment)), n_rows)
        share = _VIEW_SHARE * seconds / max(viewing, 1e-9)
        return int(min(n_rows, max(share * n_rows, 1.3 * len(self.evaluator.problem.y))))

    def sized(self, recipe: Recipe, n_rows: int, seconds: float) -> Recipe:
        """The recipe with as many rows for each learner as `seconds` allow, shared out evenly."""
        needed = fits_needed(recipe.assignment)
        fits: dict[Learner, list[Fit]] = {}
        for fit in needed:
            fits.setdefault(fit[0], []).append(fit)
        whole = {learner: sum(self._fitting(own, n_rows)) for learner, own in fits.items()}
        seconds -= self.view_seconds(fits, n_rows)
        seconds *= sum(whole.values()) / self._wall(self._fitting(needed, n_rows))
        made: dict[NodeSpec, NodeSpec] = {}
        for done, learner in enumerate(sorted(fits, key=whole.__getitem__)):
            rows, cost, share = n_rows, whole[learner], seconds / (len(fits) - done)
            # Fewer rows than the search gave it make another model than the one that was scored,
            # so that is only for a learner that would break the budget.
            scored = min(self.costs.n_train, dict(learner.settings).get("max_rows", n_rows))
            beyond = max(share, 0) + 0.5 + 0.02 * self.budget.scale
            for least, allowed in ((scored, share), (scored // 4, beyond)):
                while cost > allowed and rows > max(least, _FEWEST_ROWS):
                    rows = max(int(rows * 0.85), least)
                    cost = sum(self._fitting(fits[learner], rows, n_rows))
            seconds -= cost
            made[learner] = self._with_rows(learner, rows if rows < n_rows else math.inf)

        def swap(spec: Any) -> Any:
            if spec not in made:
                made[spec] = replace(spec, terms=tuple((swap(s), w) for s, w in spec.terms))
            return made[spec]

        return replace(recipe, nodes=tuple(map(swap, recipe.nodes)))

    def view_seconds(self, learners: Iterable[Learner], n_rows: float) -> float:
        """To build the views of these learners on this many rows."""

        def view(learner: Learner) -> tuple[str, Any]:
            return view_name(self.costs.layout, learner), dict(learner.settings).get("scaling")

        needed = {view(learner) for learner in (USUAL_VIEW, *learners)}
        timed = self.evaluator.cache.view_seconds if self.costs.learn else {}
        longest: dict[Any, float] = {}  # each worker builds its own
        for learner, seconds in timed.items():
            longest[view(learner)] = max(seconds, longest.get(view(learner), 0))
        seconds = sum(longest.get(own, 0) for own in needed)
        return seconds * n_rows / (self.costs.n_train + self.costs.n_held)

    @property
    def _owed(self) -> float:
        """A resumed run has spent its time already, and still owes a whole model."""
        return self.budget.scale / 2 if self.budget.spent_before else -math.inf

    def _all(self, fits: list[Fit], most_rows: float = math.inf) -> float:
        return self._testing(fits) + sum(
            self._wall(self._fitting(fits, min(n_rows, most_rows)))
            + self.view_seconds((learner for learner, _ in fits), n_rows)
            for n_rows in self.rows
        )

    def _wall(self, seconds: list[float]) -> float:
        workers = self.evaluator.workers.count if self.costs.learn else 1
        return max(1e-9, sum(seconds) / workers, *seconds)

    def _fitting(self, fits: list[Fit], n_rows: float, of: float = 0) -> list[float]:
        """From what these very fits took on a fold where that is known, else from the formulas.

        Where `n_rows` is a cap, a node takes that many from its share `of` all rows.
        """
        costs, seconds = self.costs, []
        # Far beyond the folds' size, rows leave the processor's cache.
        factor = _FAR_FACTOR if n_rows > 4 * costs.n_train else 1
        for learner, split in fits:
            whole = of if of and split else n_rows
            guess = costs.seconds([(self._with_rows(learner, n_rows), split)], whole)
            if timed := self._timed.get((learner, split)):
                guess *= timed[0] / costs.seconds([(learner, split)], costs.n_train)
            seconds.append(factor * (guess + costs.growing(learner)))
        return seconds

    def _testing(self, fits: list[Fit]) -> float:
        """To predict the test rows with these fits, and with a flat model in half that time."""
        timed = [self._timed[fit] for fit in fits if fit in self._timed]
        return 1.5 * sum(both - fit for fit, both in timed) * self.test_rows / self.costs.n_held

    def _with_rows(self, learner: Learner, rows: float) -> Learner:
        """The search's own cut is lifted, but not a cap that the space sets."""
        settings = dict(learner.settings)
        cap = settings.pop("max_rows", math.inf)
        if f"{learner.name}:max_rows" in self._in_space:
            rows = min(rows, cap)
        bare = replace(learner, settings=tuple(settings.items()))
        return bare if rows == math.inf else bare.with_settings(max_rows=rows)
