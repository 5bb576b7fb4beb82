"""Scores from cached nodes. A node's fit depends only on its learner, split and fold."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from nd_automl.evaluation.cache import CACHE_BYTES, Batch, FitCache
from nd_automl.evaluation.folds import FoldData, Key
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import clock
from nd_automl.learners import margins as arithmetic
from nd_automl.learners.folds import Fold
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Pool, Source
from nd_automl.learners.training import Problem, Training
from nd_automl.model import Recipe, fit_nodes, inference, node_workers
from nd_automl.model.recipe import Assignment, fits_needed
from nd_automl.model.workers import Workers
from nd_automl.tree import Split, Tree


class Evaluator:
    """With `made_up` rows, which are unscaled numbers, every fold is validated on those.

    If `metered`, the cache has each fit's footprint too.
    """

    def __init__(
        self,
        problem: Problem,
        folds: list[Fold],
        scorer: Scorer,
        n_jobs: int | None = None,
        cache_bytes: int = CACHE_BYTES,
        made_up: Problem | None = None,
        metered: bool = False,
    ) -> None:
        self.made_up, self.metered = made_up, metered
        self.problem = problem
        self.folds = folds
        self.scorer = scorer
        self.workers = Workers(partial(FoldData, problem, folds, made_up, metered), n_jobs)
        self.cache = FitCache(self.workers, cache_bytes)
        bare = replace(problem, X=None)
        self.held = [
            made_up or (bare if scorer.is_own else problem).take(test) for _, test in folds
        ]
        self.trained = [Training(bare.take(train)) for train, _ in folds]

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            self.problem,
            self.folds,
            self.scorer,
            self.workers.n_jobs,
            self.cache.values.maxsize,
            self.made_up,
            self.metered,
        )

    def prepare(self, learner: Learner) -> Training:
        """The first fold's training set, with the view that this learner takes."""
        with clock.one_thread():
            self.cache.note_view(learner, self.workers.state.prepare(learner, 0))
        return self.workers.state[0][0]

    def begin(self, assignment: Assignment, folds: Iterable[int]) -> list[Batch]:
        """Start the fits that these nodes lack, and return what to wait for."""
        fits = fits_needed(assignment)
        return self.cache.begin((*fit, fold) for fold in folds for fit in fits)

    def log_proba(self, source: Source, fold: int) -> np.ndarray:
        """A flat learner's or pool's log-probabilities on a fold, shape (k, n)."""
        if isinstance(source, Learner):
            return self._values([(source, None, fold)])[source, None, fold]
        return self.cache.derived(
            (source, fold),
            lambda: arithmetic.pooled([(self.log_proba(m, fold), w) for m, w in source.terms]),
        )

    def margins(self, assignment: Assignment, fold: int) -> dict[Split, np.ndarray]:
        """Each node's margins on all of a fold's validation rows."""
        values = self._values([(*fit, fold) for fit in fits_needed(assignment)])
        present = self.trained[fold].present

        def margin(spec: NodeSpec, split: Split) -> np.ndarray:
            if not (split[0] & present and split[1] & present):
                return np.full(len(self.held[fold].y), self.trained[fold].default_margin(split))
            if isinstance(spec, Blend):
                return arithmetic.blended([(margin(s, split), w) for s, w in spec.terms], spec.bias)
            if isinstance(spec, Pool):
                return arithmetic.of_split(self.log_proba(spec, fold), split)
            if spec.flat:
                return arithmetic.of_split(values[spec, None, fold], split)
            own = values[spec, split, fold]
            return own if spec.raw else special.logit(own).clip(-40, 40)

        return {split: margin(spec, split) for split, spec in assignment.items()}

    def to_left(self, assignment: Assignment, fold: int) -> dict[Split, np.ndarray]:
        """Each node's probabilities of going left, on all of a fold's validation rows."""
        direct = [
            (spec, split, fold)
            for split, spec in assignment.items()
            if isinstance(spec, Learner) and not spec.raw and not spec.flat
        ]
        found = {split: values for (_, split, _), values in self._values(direct).items() if split}
        if rest := {split: spec for split, spec in assignment.items() if split not in found}:
            found |= {split: arithmetic.sigmoid(m) for split, m in self.margins(rest, fold).items()}
        return found

    def proba(self, recipe: Recipe, fold: int) -> np.ndarray:
        first = recipe.nodes[0]
        if not isinstance(first, Blend) and first.flat and all(n is first for n in recipe.nodes):
            return np.exp(self.log_proba(first, fold))  # what the chain rule would give back
        return inference.chain_rule(recipe.tree, self.to_left(recipe.assignment, fold))

    def score(self, recipe: Recipe, fold: int) -> float:
        return self.score_of(self.proba(recipe, fold), recipe, fold)

    def score_of(
        self, proba: np.ndarray, recipe: Recipe, fold: int, scorer: Scorer | None = None
    ) -> float:
        """Of a model's answers on a fold. It is fitted again if the scorer asks of other rows."""

        def fit() -> Callable[[Any], np.ndarray]:
            workers = node_workers(self.problem.take(self.folds[fold][0]), 1)
            return fit_nodes(workers, recipe.assignment, [recipe.tree]).proba

        power, totals = recipe.prior_power, self.trained[fold].problem.totals
        tilt = inference.tilt(totals, power) if power else None
        return (scorer or self.scorer)(proba, self.held[fold], tilt, fit)

    def score_trees(self, trees: Sequence[Tree], learner: Learner) -> np.ndarray:
        """Scores of shape (trees, folds), with one learner at every node."""
        scores = np.empty((len(trees), len(self.folds)))
        if len(trees) > 20:
            self.cache.gauge([(*fit, 0) for fit in fits_needed(dict.fromkeys(trees[0], learner))])
        for fold, held in enumerate(self.held):
            # Enough trees at a time to fill the workers, and few enough to bound the memory.
            step = max(
                1, int(self.cache.values.maxsize) // (16 * len(held.y) * self.problem.n_classes)
            )
            for start in range(0, len(trees), step):
                batch = trees[start : start + step]
                to_left = self.to_left({split: learner for tree in batch for split in tree}, fold)
                for number, tree in enumerate(batch, start):
                    proba = inference.chain_rule(tree, to_left)
                    scores[number, fold] = self.score_of(proba, Recipe.shared(tree, learner), fold)
        return scores

    def _values(self, keys: Sequence[Key]) -> dict[Key, np.ndarray]:
        found = self.cache.fetch(keys)
        for value in found.values():
            if isinstance(value, Exception):
                raise value
        return found
