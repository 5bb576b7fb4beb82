"""From out-of-fold margins to a calibrated model: shared, flat, selected or blended."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.learners.margins import blended, normalise
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Pool, Source
from nd_automl.model import Recipe, inference
from nd_automl.search.out_of_fold import PINNED, NodeRows, OutOfFold, fit_weights
from nd_automl.tree import Split, Tree

# Each pull is the precision of a Gaussian prior, so a node moves as far as its rows argue for.
POOL_PULL = 10.0
NODE_PULL = 20.0
SLOPE_PULL = 10.0
BIAS_PULL = 5.0
_NEGLIGIBLE = 0.03  # a term with less of the weight than this is not worth its refit
_LEAST_SCALE = 0.1  # a learner whose temperature is lower knows nothing
_CLEAR_Z = 2.0


def temperature(oof: OutOfFold, learner: Learner) -> Pool:
    return oof.pool([learner], np.ones(1), np.full(1, 0.1))


def slope(nodes: list[NodeRows], source: Source) -> float:
    return max(1e-3, fit_weights(nodes, [source], [1.0, 0.0], [0.1, PINNED])[0])


def platt(node: NodeRows, source: Source, scale: float) -> Blend:
    """Platt scaling at one node, pulled toward the slope that suits the whole tree."""
    weight, bias = fit_weights([node], [source], [scale, 0.0], [SLOPE_PULL / scale**2, BIAS_PULL])
    return Blend(((source, weight),), bias)


def calibrated(oof: OutOfFold, tree: Tree, learner: Learner) -> Recipe:
    """One binary learner at every node."""
    nodes = [oof.node(split) for split in tree]
    scale = slope(nodes, learner)
    return Recipe(tree, tuple(platt(node, learner, scale) for node in nodes))


def first_fold_loss(evaluator: Evaluator, tree: Tree, learner: Learner) -> float:
    """The summed log-loss on the first fold, roughly calibrated."""
    held = evaluator.held[0]
    seen = evaluator.trained[0].problem.totals[held.y] > 0
    log_proba = np.log(evaluator.proba(Recipe.shared(tree, learner), 0)[:, seen].clip(1e-10))
    own = held.y[seen], np.arange(seen.sum())
    weights = held.w[seen] / held.w.mean()
    return min(float(-normalise(t * log_proba)[own] @ weights) for t in (0.3, 0.6, 1.0, 1.5, 2.2))


def flat_blend(oof: OutOfFold, singles: list[Pool]) -> Pool:
    """Pool flat learners, each given with its temperature."""
    scales = dict(single.terms[0] for single in singles)
    learners = list(scales)
    while True:
        scale = np.array([scales[learner] for learner in learners])
        pool = oof.pool(learners, scale / len(learners), POOL_PULL / scale**2)
        shares = np.array([weight for _, weight in pool.terms]) / scale.clip(_LEAST_SCALE)
        kept = shares >= min(_NEGLIGIBLE * shares.sum(), shares.max())
        if kept.all():
            return pool
        learners = [learner for learner, keep in zip(learners, kept, strict=True) if keep]


def node_margins(node: NodeRows, spec: NodeSpec) -> np.ndarray:
    if isinstance(spec, Blend):
        return blended([(node.margins(source), w) for source, w in spec.terms], spec.bias)
    return node.margins(spec)


def node_loss(node: NodeRows, spec: NodeSpec) -> float:
    return float(node.w @ node.losses(node_margins(node, spec)))


def is_clearly_better(
    node: NodeRows, spec: NodeSpec, than: NodeSpec, n_tried: int, z: float
) -> bool:
    """The gain must beat its own noise, and what the luckiest of `n_tried` gains by chance."""
    gains = node.losses(node_margins(node, than)) - node.losses(node_margins(node, spec))
    gain = float(node.w @ gains)
    return gain > 1 + math.log(1 + n_tried) and gain > z * math.sqrt(node.w @ gains**2)


def select(oof: OutOfFold, shared: Recipe, candidates: Mapping[Split, list[Source]]) -> Recipe:
    """One learner at each node: the shared one, unless another is clearly better there."""
    chosen = []
    for split, spec in shared.assignment.items():
        node = oof.node(split)
        rivals = [alone(node, source) for source in candidates[split]]
        best = min(rivals, key=lambda rival: node_loss(node, rival), default=None)
        clear = best is not None and is_clearly_better(node, best, spec, len(rivals), _CLEAR_Z)
        chosen.append(best if best is not None and clear else spec)
    return Recipe(shared.tree, tuple(chosen))


def alone(node: NodeRows, source: Source) -> Blend:
    weight, bias = fit_weights([node], [source], [1.0, 0.0], [0.3, BIAS_PULL])
    return Blend(((source, weight),), bias)


def blend(oof: OutOfFold, tree: Tree, lead: Source, others: list[Source]) -> Recipe:
    """Each node weighs the same sources, pulled toward the weights that suit the whole tree."""
    nodes = [oof.node(split) for split in tree]
    sources = [lead, *others]
    scale = np.array([slope(nodes, source) for source in sources])
    prior = np.array([1.0] + [0.0] * len(others)) * scale
    common = fit_weights(nodes, sources, [*prior, 0.0], [*(2 / scale**2), PINNED])[:-1]
    pull = [*(NODE_PULL / scale**2), BIAS_PULL]
    specs = []
    for node in nodes:
        *weights, bias = fit_weights([node], sources, [*common, 0.0], pull)
        shares = np.array(weights) / scale
        least = min(_NEGLIGIBLE * shares.sum(), shares.max())
        terms = [
            (s, w) for s, w, share in zip(sources, weights, shares, strict=True) if share >= least
        ]
        specs.append(Blend(tuple(terms), bias))
    return Recipe(tree, tuple(specs))


def joined(node: NodeRows, spec: NodeSpec, source: Source) -> Blend:
    """A node's blend, refitted with one more source."""
    terms = dict(spec.terms) if isinstance(spec, Blend) else {spec: 1.0}
    terms.setdefault(source, 0.0)
    scales = np.array([max(alone(node, s).terms[0][1], 0.05) for s in terms])
    prior = [*terms.values(), getattr(spec, "bias", 0.0)]
    *weights, bias = fit_weights([node], list(terms), prior, [*(NODE_PULL / scales**2), BIAS_PULL])
    kept = [(s, w) for s, w in zip(terms, weights, strict=True) if w > 0 or w == max(weights)]
    return Blend(tuple(kept), bias)


def with_specialists(oof: OutOfFold, recipe: Recipe, tuned: Mapping[Split, list[Source]]) -> Recipe:
    """Let each node's own best learners, given best first, join its blend on evidence."""
    specs = []
    for split, spec in recipe.assignment.items():
        node = oof.node(split)
        for source in tuned[split][:3]:
            wider = joined(node, spec, source)
            if is_clearly_better(node, wider, spec, len(tuned[split]), _CLEAR_Z / 2):
                spec = wider
        specs.append(spec)
    return Recipe(recipe.tree, tuple(specs))


def halfway_to(recipe: Recipe, lead: Source) -> Recipe:
    """Average each node with the flat model. The same rows tuned the learners and then weighed
    them, so even the pulled weights trust them too much."""

    def halved(spec: Any) -> Blend:
        terms = {source: weight / 2 for source, weight in spec.terms}
        terms[lead] = terms.get(lead, 0.0) + 0.5
        return Blend(tuple((s, round(w, 5)) for s, w in terms.items()), spec.bias / 2)

    return replace(recipe, nodes=tuple(map(halved, recipe.nodes)))


def scored(evaluator: Evaluator, recipe: Recipe) -> tuple[Recipe, list[float]]:
    """Fold scores. A metric that treats classes alike first gets the prior correction it likes."""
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
    return replace(recipe, prior_power=best), scores[best]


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
