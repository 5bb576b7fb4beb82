"""Scores from cached nodes. A node's fit depends only on its learner, split and fold."""

import math
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

import numpy as np
from cachetools import LRUCache
from scipy import special

from nd_automl.evaluation.folds import FoldData, Key
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import margins as arithmetic
from nd_automl.learners.clock import OutOfTime
from nd_automl.learners.folds import Fold
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Pool, Source
from nd_automl.learners.training import Problem, Training
from nd_automl.model import Recipe, inference
from nd_automl.model.recipe import Assignment, fits_needed
from nd_automl.model.workers import Workers
from nd_automl.tree import Split, Tree

CACHE_BYTES = 512 * 2**20
_ENTRY_BYTES = 500  # the key and the bookkeeping around an array


def _size(value: np.ndarray | Exception) -> int:
    return _ENTRY_BYTES + getattr(value, "nbytes", 0)


class Evaluator:
    """With `made_up` rows, which are unscaled numbers, every fold is validated on those."""

    def __init__(
        self,
        problem: Problem,
        folds: list[Fold],
        scorer: Scorer,
        n_jobs: int | None = None,
        cache_bytes: int = CACHE_BYTES,
        made_up: Problem | None = None,
    ) -> None:
        self.made_up = made_up
        self.problem = problem
        self.folds = folds
        self.scorer = scorer
        self.workers = Workers(partial(FoldData, problem, folds, made_up), n_jobs)
        self.cache: LRUCache[Any, Any] = LRUCache(cache_bytes, _size)
        self.n_fits = 0
        # For each learner and split: the seconds to fit, and to fit and predict, one fold.
        self.seconds: dict[tuple[Learner, Split | None], tuple[float, float]] = {}
        self.view_seconds: dict[Learner, float] = {}  # the most on one fold
        self.leaves: dict[tuple[Learner, Split | None], int] = {}
        bare = replace(problem, X=None)
        self.held = [
            made_up or (bare if scorer.is_own else problem).take(test) for _, test in folds
        ]
        self.trained = [Training(bare.take(train)) for train, _ in folds]
        self._pace: dict[Learner, float] = {}  # the median seconds of its latest fits
        self._lock = threading.RLock()  # Optuna's n_jobs runs trials in threads

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (
            self.problem,
            self.folds,
            self.scorer,
            self.workers.n_jobs,
            self.cache.maxsize,
            self.made_up,
        )

    def fetch(self, keys: Iterable[Key]) -> dict[Key, Any]:
        """Each key's values, or the exception that its fit raised. Missing ones run in parallel."""
        with self._lock:
            found: dict[Key, Any] = {key: self.cache.get(key) for key in keys}
            missing = [key for key, value in found.items() if value is None]
            expected = sum(self._pace.get(key[0], math.inf) for key in missing)
            answers = self.workers.map(FoldData.answer, missing, expected)
            timed: defaultdict[Learner, list[float]] = defaultdict(list)
            for key, answer in zip(missing, answers, strict=True):
                if isinstance(answer, Exception):
                    found[key] = answer
                else:
                    found[key] = answer.values
                    self.seconds[key[:2]] = answer.fit_seconds, answer.seconds
                    self.leaves[key[:2]] = answer.leaves
                    if answer.view_seconds:
                        self._note_view(key[0], answer.view_seconds)
                    timed[key[0]].append(answer.seconds)
                    self.n_fits += 1
                if not isinstance(answer, OutOfTime):
                    self._keep(key, found[key])
            self._pace.update((learner, median(times)) for learner, times in timed.items())
            return found

    def prepare(self, learner: Learner) -> Training:
        """The first fold's training set, with the view that this learner takes."""
        with self._lock:
            self._note_view(learner, self.workers.state.prepare(learner, 0))
            return self.workers.state[0][0]

    def retain(self, learners: Sequence[Learner]) -> None:
        """Make these multi-class fits the last to leave the cache, the first of them last."""
        with self._lock:
            for learner in reversed(learners):
                for fold in range(len(self.folds)):
                    self.cache.get((learner, None, fold))

    def prefetch(self, assignments: Iterable[Assignment], folds: Sequence[int]) -> None:
        """Fit all that these need in one batch, so that many workers are busy at once."""
        self.fetch((*fit, fold) for a in assignments for fit in fits_needed(a) for fold in folds)

    def log_proba(self, source: Source, fold: int) -> np.ndarray:
        """A flat learner's or pool's log-probabilities on a fold, shape (k, n)."""
        if isinstance(source, Learner):
            return self._values([(source, None, fold)])[source, None, fold]
        with self._lock:
            if (values := self.cache.get((source, fold))) is None:
                values = arithmetic.pooled([(self.log_proba(m, fold), w) for m, w in source.terms])
                self._keep((source, fold), values)
            return values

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
            proba = np.exp(self.log_proba(first, fold))  # what the chain rule would give back
        else:
            proba = inference.chain_rule(recipe.tree, self.to_left(recipe.assignment, fold))
        return inference.correct_priors(
            proba, self.trained[fold].problem.totals, recipe.prior_power
        )

    def score(self, recipe: Recipe, fold: int) -> float:
        return self.scorer(self.proba(recipe, fold), self.held[fold])

    def score_trees(self, trees: Sequence[Tree], learner: Learner) -> np.ndarray:
        """Scores of shape (trees, folds), with one learner at every node."""
        scores = np.empty((len(trees), len(self.folds)))
        if len(trees) > 20 and learner not in self._pace:
            self._pace[learner] = 0  # so one tree runs here, and shows whether workers will repay
            self.prefetch([dict.fromkeys(trees[0], learner)], [0])
        for fold, held in enumerate(self.held):
            # Enough trees at a time to fill the workers, and few enough to bound the memory.
            step = max(1, int(self.cache.maxsize) // (16 * len(held.y) * self.problem.n_classes))
            for start in range(0, len(trees), step):
                batch = trees[start : start + step]
                to_left = self.to_left({split: learner for tree in batch for split in tree}, fold)
                for number, tree in enumerate(batch, start):
                    scores[number, fold] = self.scorer(inference.chain_rule(tree, to_left), held)
        return scores

    def _note_view(self, learner: Learner, seconds: float) -> None:
        self.view_seconds[learner] = max(seconds, self.view_seconds.get(learner, 0.0))

    def _values(self, keys: Sequence[Key]) -> dict[Key, np.ndarray]:
        found = self.fetch(keys)
        for value in found.values():
            if isinstance(value, Exception):
                raise value
        return found

    def _keep(self, key: Any, value: np.ndarray | Exception) -> None:
        if _size(value) <= self.cache.maxsize:
            self.cache[key] = value
