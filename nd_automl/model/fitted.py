"""A set of fitted nodes, with the preprocessing and flat models that they share."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from nd_automl.learners import clock, nodes
from nd_automl.learners.fitting import fit_node
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Pool
from nd_automl.learners.training import Part, Problem, Rows, Training, count_rows, take
from nd_automl.model.recipe import Assignment, fits_needed
from nd_automl.model.workers import Workers
from nd_automl.tree import Split

_BATCH_CELLS = 10_000_000  # rows times nodes, or times columns, predicted at a time


@dataclass
class FittedNodes:
    splits: list[Split]
    nodes: list[Part]
    parts: dict[str, Part]

    def margins(self, X: Any) -> dict[Split, np.ndarray]:
        return self._each(X, lambda node, rows: node.apply(rows))

    def _each(self, X: Any, ask: Callable[[Part, Rows], np.ndarray]) -> dict[Split, np.ndarray]:
        rows = Rows(X, self.parts)
        with clock.one_thread():
            return {s: ask(node, rows) for s, node in zip(self.splits, self.nodes, strict=True)}

    def infer(self, X: Any, rule: Callable[[dict[Split, np.ndarray]], np.ndarray]) -> np.ndarray:
        """Apply `rule` to the nodes' probabilities of going left."""
        return np.hstack([rule(self._each(batch, nodes.to_left)) for batch in self._batches(X)])

    def from_flat(self, X: Any) -> np.ndarray | None:
        """Where one multi-class model serves every node, the chain rule would give back its own
        probabilities, and these are they."""
        keys = {node.key if isinstance(node, nodes.FromFlat) else None for node in self.nodes}
        if len(keys) > 1 or (key := keys.pop()) is None:
            return None
        with clock.one_thread():
            return np.hstack([np.exp(Rows(batch, self.parts)[key]) for batch in self._batches(X)])

    def _batches(self, X: Any) -> Iterable[Any]:
        n, shape = count_rows(X), getattr(X, "shape", ())
        width = 1 if sparse.issparse(X) else math.prod(shape[1:])
        step = max(256, min(50_000, _BATCH_CELLS // max(len(self.nodes), width)))
        return (take(X, slice(i, i + step)) for i in range(0, n, step)) if n > step else [X]


def _fit(training: Training, task: tuple[Learner, Split | None]) -> tuple[Part, dict[str, Part]]:
    """The fitted part, and the preprocessing that predictions so far have needed."""
    part = fit_node(training, *task)
    if task[0].estimator is not None:
        return part, {}
    probe = training.shared("probe", lambda: Rows(take(training.problem.X, [0]), training.parts))
    part.apply(probe)
    return part, {key: training.parts[key] for key in [*probe.outputs]}  # threads may add


def node_workers(problem: Problem, n_jobs: int | None) -> Workers:
    """Their `state` is the training set, whose views a heuristic can share."""
    return Workers(partial(Training, problem), n_jobs)


def fit_nodes(workers: Workers, assignment: Assignment) -> FittedNodes:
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

    return FittedNodes(list(assignment), [node(spec, s) for s, spec in assignment.items()], parts)
