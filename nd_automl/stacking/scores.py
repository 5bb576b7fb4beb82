"""What a stacked model scores on the validation rows, as a whole and node by node."""

from dataclasses import replace

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import row_log_loss
from nd_automl.learners.margins import blended, normalise
from nd_automl.learners.specs import Blend, NodeSpec
from nd_automl.model import Recipe, inference
from nd_automl.stacking.out_of_fold import NodeRows, OutOfFold

_TEMPERATURES = (0.3, 0.6, 1.0, 1.5, 2.2)


def scored(oof: OutOfFold, recipe: Recipe) -> tuple[Recipe, list[float], float]:
    """The fold scores, and the log-loss, which guides the search whatever the metric.

    A metric that treats classes alike first gets the prior correction that it likes.
    """
    evaluator = oof.evaluator
    probas = [evaluator.proba(recipe, fold) for fold in range(len(evaluator.folds))]
    powers = [0.0]
    if "balanced" in evaluator.scorer.name or "macro" in evaluator.scorer.name:
        powers += [0.25, 0.5, 0.75, 1.0]
    scores = {
        power: [
            evaluator.scorer(inference.correct_priors(proba, trained.problem.totals, power), held)
            for proba, trained, held in zip(probas, evaluator.trained, evaluator.held, strict=True)
        ]
        for power in powers
    }
    best = max(powers, key=lambda power: sum(scores[power]))
    return replace(recipe, prior_power=best), scores[best], _log_loss(oof, probas)


def log_loss(oof: OutOfFold, recipe: Recipe) -> float:
    plain = replace(recipe, prior_power=0.0)
    return _log_loss(oof, [oof.evaluator.proba(plain, fold) for fold in oof.folds])


def _log_loss(oof: OutOfFold, probas: list[np.ndarray]) -> float:
    weights = oof.w * oof.usable
    return float(row_log_loss(np.hstack(probas), oof.y) @ weights / (weights.sum() or 1.0))


def rough_score(evaluator: Evaluator, recipe: Recipe, fold: int) -> float:
    """One fold's score at the best of a few temperatures, before any weights can be fitted."""
    held, log_proba = evaluator.held[fold], np.log(evaluator.proba(recipe, fold).clip(1e-10))
    own = held.y, np.arange(len(held.y))
    weights = held.w * (evaluator.trained[fold].problem.totals[held.y] > 0)
    best = max((normalise(t * log_proba) for t in _TEMPERATURES), key=lambda p: p[own] @ weights)
    return evaluator.scorer(np.exp(best), held)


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
