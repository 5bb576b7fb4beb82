"""What a stacked model scores on the validation rows, as a whole and node by node."""

from dataclasses import replace

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import row_log_loss
from nd_automl.learners.margins import blended, normalise
from nd_automl.learners.specs import Blend, NodeSpec
from nd_automl.model import Recipe
from nd_automl.stacking.out_of_fold import NodeRows, OutOfFold

_TEMPERATURES = (0.3, 0.6, 1.0, 1.5, 2.2)
_PRIOR_POWERS = (0.25, 0.5, 0.75, 1.0)


def scored(oof: OutOfFold, recipe: Recipe, probas: list[np.ndarray]) -> tuple[Recipe, list[float]]:
    """The fold scores. A metric that treats classes alike first gets the tilt that it likes."""
    evaluator = oof.evaluator
    scores = {0.0: [evaluator.score_of(proba, recipe, i) for i, proba in enumerate(probas)]}
    for power in _PRIOR_POWERS if evaluator.scorer.evens_classes else ():
        tilted = replace(recipe, prior_power=power)
        scores[power] = [evaluator.score_of(proba, tilted, i) for i, proba in enumerate(probas)]
    best = max(scores, key=lambda power: sum(scores[power]))
    return replace(recipe, prior_power=best), scores[best]


def log_loss(oof: OutOfFold, recipe: Recipe) -> float:
    return mean_loss(oof, oof.probas(recipe))


def mean_loss(oof: OutOfFold, probas: list[np.ndarray]) -> float:
    """The log-loss, which guides the search whatever the metric."""
    weights = oof.w * oof.usable
    return float(row_log_loss(np.hstack(probas), oof.y) @ weights / (weights.sum() or 1.0))


def class_losses(proba: np.ndarray, y: np.ndarray, w: np.ndarray) -> list[float]:
    """What each class's rows add to the mean log-loss."""
    sums = np.bincount(y, w * row_log_loss(proba, y), len(proba))
    return (sums / w.sum()).round(6).tolist()


def gain(oof: OutOfFold, recipe: Recipe, over: Recipe) -> tuple[float, float]:
    """By how much one model's log-loss is lower than another's, and the standard error of that."""
    own, other = (row_log_loss(np.hstack(oof.probas(r)), oof.y) for r in (recipe, over))
    weights = oof.w * oof.usable
    total = weights.sum() or 1.0
    mean = (other - own) @ weights / total
    return float(mean), float(np.sqrt((other - own - mean) ** 2 @ weights) / total)


def rough_score(evaluator: Evaluator, recipe: Recipe, fold: int) -> float:
    """One fold's score at the best of a few temperatures, before any weights can be fitted."""
    held, log_proba = evaluator.held[fold], np.log(evaluator.proba(recipe, fold).clip(1e-10))
    own = held.y, np.arange(len(held.y))
    weights = held.w * (evaluator.trained[fold].problem.totals[held.y] > 0)
    best = max((normalise(t * log_proba) for t in _TEMPERATURES), key=lambda p: p[own] @ weights)
    return evaluator.score_of(np.exp(best), recipe, fold)


def node_margins(node: NodeRows, spec: NodeSpec) -> np.ndarray:
    if isinstance(spec, Blend):
        return blended([(node.margins(source), w) for source, w in spec.terms], spec.bias)
    return node.margins(spec)


def node_loss(node: NodeRows, spec: NodeSpec) -> float:
    return float(node.w @ node.losses(node_margins(node, spec)))


def node_scores(oof: OutOfFold, recipe: Recipe) -> list[dict[str, float]]:
    """For each node: accuracy and log-loss on its validation rows, and its share of all loss."""
    nodes = [(oof.node(split), spec) for split, spec in recipe.assignment.items()]
    losses = [node_loss(node, spec) for node, spec in nodes]
    return [
        {
            "accuracy": float(node.w @ (node.signs * node_margins(node, spec) > 0) / node.w.sum()),
            "log_loss": loss / float(node.w.sum()),
            "loss_share": loss / (sum(losses) or 1.0),
        }
        if len(node.rows)
        else {}
        for (node, spec), loss in zip(nodes, losses, strict=True)
    ]
