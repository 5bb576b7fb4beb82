"""A set of fitted nodes, with the preprocessing and flat models that they share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.learners import clock, nodes
from nd_automl.learners.descent import LEAST_PROBA, UNLIKELY, Descent
from nd_automl.learners.fitting import fit_node, row_cap
from nd_automl.learners.node_set import NodeSet
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Pool
from nd_automl.learners.training import Part, Problem, Rows, Training, batches, count_rows
from nd_automl.learners.views.choice import parts_behind, prepare_view
from nd_automl.model.recipe import Assignment, fits_needed
from nd_automl.model.workers import Workers
from nd_automl.tags import stored
from nd_automl.tree import Split, Tree
from nd_automl.tree.splits import members

_BATCH_CELLS = 3_000_000  # rows times nodes, or times columns, predicted at a time
_FEW_CLASSES = 12  # their tree is evaluated exactly, as skipping would save little


@stored("fitted nodes")
@dataclass
class FittedNodes:
    """The nodes of some trees over the classes, or of a code, which has none."""

    splits: list[Split]
    nodes: list[Part]
    parts: dict[str, Part]
    trees: list[Tree]
    totals: np.ndarray  # each class's training weight
    unlikely: float  # as in `Descent`
    places: np.ndarray | None = None  # of the caller's classes among those, if they differ

    @cached_property
    def descent(self) -> Descent:
        nodes = dict(zip(self.splits, self.nodes, strict=True))
        return Descent.of(self.trees, nodes, self.totals, self.unlikely)

    @cached_property
    def only_flat(self) -> str | None:
        """Where one multi-class model serves every node, the chain rule would give back its own
        probabilities. This is its key."""
        keys = {node.key if isinstance(node, nodes.FromFlat) else None for node in self.nodes}
        return keys.pop() if len(keys) == 1 else None

    def margins(self, X: Any) -> np.ndarray:
        """Of shape (nodes, rows)."""
        return self._in_batches(X, self._node_set.margins)

    def proba(self, X: Any) -> np.ndarray:
        """The trees' mean, of shape (classes, rows)."""
        return self._in_batches(X, self._proba)

    def likeliest(self, X: Any) -> np.ndarray:
        if self.only_flat is None:
            return self._in_batches(X, partial(self.descent.likeliest, numbers=self._numbers))
        return self._in_batches(X, lambda rows: self._proba(rows).argmax(axis=0))

    def one_path(self, X: Any) -> np.ndarray:
        return self._numbers[self._in_batches(X, self.descent.one_path)]

    @cached_property
    def _numbers(self) -> np.ndarray:
        """What the caller calls each class."""
        return np.arange(len(self.totals)) if self.places is None else np.argsort(self.places)

    @cached_property
    def _node_set(self) -> NodeSet:
        return NodeSet(self.nodes)

    def _proba(self, rows: Rows) -> np.ndarray:
        if self.only_flat is not None:
            proba = np.maximum(np.exp(rows[self.only_flat]), LEAST_PROBA)
        else:
            probas, n = self.descent.probas(rows), len(self.trees)
            proba = next(probas) if n == 1 else reduce(np.add, probas) / n
        return proba if self.places is None else proba[self.places]

    def _in_batches(self, X: Any, ask: Callable[[Rows], np.ndarray]) -> np.ndarray:
        if count_rows(X) == 1:  # to limit the threads could take longer than the row does
            return ask(Rows(X, self.parts))
        width = 1 if sparse.issparse(X) else math.prod(getattr(X, "shape", ())[1:])
        step = max(256, min(50_000, _BATCH_CELLS // max(len(self.nodes), width)))
        with clock.one_thread():
            answers = [ask(Rows(batch, self.parts)) for batch in batches(X, step)]
        return np.hstack(answers) if answers[1:] else answers[0]


def unlikely_for(n_classes: int) -> float:
    return UNLIKELY if n_classes > _FEW_CLASSES else 0.0


def capped_rows(assignment: Assignment, class_rows: np.ndarray) -> dict[str, int | None]:
    """For each family, the most rows that one of its fits took; or None if none left any out."""
    found: dict[str, list[tuple[int, int]]] = {}
    for learner, split in fits_needed(assignment):
        there = int(class_rows[members(sum(split))].sum() if split else class_rows.sum())
        found.setdefault(learner.family, []).append((int(min(row_cap(learner), there)), there))
    return {
        family: max(own)[0] if any(took < there for took, there in own) else None
        for family, own in found.items()
    }


def _fit(training: Training, task: tuple[Learner, Split | None]) -> tuple[Part, dict[str, Part]]:
    """The fitted part, and the preprocessing that it needs."""
    part = fit_node(training, *task)
    if task[0].estimator is not None:
        return part, {}
    return part, parts_behind(training, prepare_view(training, task[0]))


def node_workers(problem: Problem, n_jobs: int | None) -> Workers:
    """Their `state` is the training set, whose views a heuristic can share."""
    return Workers(partial(Training, problem), n_jobs)


def fit_nodes(
    workers: Workers,
    assignment: Assignment,
    trees: Sequence[Tree] = (),
    places: np.ndarray | None = None,
) -> FittedNodes:
    tasks = fits_needed(assignment)
    parts: dict[str, Part] = {}
    fitted: dict[tuple[Learner, Split | None], Part] = {}
    for task, result in zip(tasks, workers.map(_fit, tasks), strict=True):
        if isinstance(result, Exception):
            raise result
        fitted[task], needed = result
        parts |= needed

    keys: dict[Learner | Pool, str] = {}

    def flat_key(source: Learner | Pool) -> str:
        if source not in keys:
            if isinstance(source, Pool):
                part: Part = nodes.Pooled([(flat_key(member), w) for member, w in source.terms])
            else:
                part = fitted[source, None]
            keys[source] = f"flat {len(keys)}"
            parts[keys[source]] = part
        return keys[source]

    def node(spec: NodeSpec, split: Split) -> Part:
        if (margin := workers.state.default_margin(split)) is not None:
            return nodes.Default(margin)
        if isinstance(spec, Blend):
            return nodes.Blended([(node(source, split), w) for source, w in spec.terms], spec.bias)
        if isinstance(spec, Pool) or spec.flat:
            return nodes.FromFlat(flat_key(spec), split)
        return fitted[spec, split]

    made, totals = [node(spec, s) for s, spec in assignment.items()], workers.state.problem.totals
    unlikely = unlikely_for(len(totals))
    return FittedNodes(list(assignment), made, parts, list(trees), totals, unlikely, places)
