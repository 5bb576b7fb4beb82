"""A model for each node: one learner calibrated, the best of several, or a blend."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from nd_automl.learners.calibration import Fitted
from nd_automl.learners.specs import Blend, Learner, NodeSpec, Source
from nd_automl.model import Recipe
from nd_automl.stacking.out_of_fold import (
    NEGLIGIBLE,
    PINNED,
    NodeRows,
    OutOfFold,
    fit_blend,
    fit_weights,
    rounded,
)
from nd_automl.stacking.scores import node_loss, node_margins
from nd_automl.stacking.thinning import Price, worthwhile
from nd_automl.tree import Split, Tree

_NODE_PULL, _SLOPE_PULL, _BIAS_PULL = 20.0, 10.0, 5.0
_CLEAR_Z = 2.0  # standard errors


def slope(nodes: list[NodeRows], source: Source) -> float:
    return max(1e-3, fit_weights(nodes, [source], [1.0, 0.0], [0.1, PINNED])[0])


def platt(node: NodeRows, source: Source, scale: float) -> Blend:
    """Platt scaling at one node, pulled toward the slope that suits the whole tree."""
    weight, bias = fit_weights([node], [source], [scale, 0.0], [_SLOPE_PULL / scale**2, _BIAS_PULL])
    return Blend(((source, weight),), bias)


def calibrated(oof: OutOfFold, tree: Tree, learner: Learner) -> Recipe:
    """One binary learner at every node."""
    nodes = [oof.node(split) for split in tree]
    scale = slope(nodes, learner)
    return Recipe(tree, tuple(platt(node, learner, scale) for node in nodes))


def alone(node: NodeRows, source: Source) -> Blend:
    weight, bias = fit_weights([node], [source], [1.0, 0.0], [0.3, _BIAS_PULL])
    return Blend(((source, weight),), bias)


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


def blend(
    oof: OutOfFold,
    tree: Tree,
    lead: Source,
    others: list[Source],
    price: Callable[[list[Source]], Price],
) -> Recipe:
    """Each node weighs the same sources, pulled toward the weights that suit the whole tree."""
    nodes = [oof.node(split) for split in tree]
    sources = [lead, *others]
    slopes = {source: slope(nodes, source) for source in sources}

    def for_all_nodes(sources: list[Source]) -> tuple[np.ndarray, Fitted]:
        scale = np.array([slopes[source] for source in sources])
        prior = [scale[0], *[0.0] * len(sources)]
        return scale, fit_blend(nodes, sources, prior, [*(2 / scale**2), PINNED])

    scale, fitted = for_all_nodes(sources)
    if (kept := worthwhile(sources, fitted, price, n_kept=1)) != sources:
        scale, fitted = for_all_nodes(sources := kept)
    common = rounded(fitted.weights[:-1])
    pull = [*(_NODE_PULL / scale**2), _BIAS_PULL]
    specs = []
    for node in nodes:
        *weights, bias = fit_weights([node], sources, [*common, 0.0], pull)
        shares = np.array(weights) / scale
        least = min(NEGLIGIBLE * shares.sum(), shares.max())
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
    *weights, bias = fit_weights(
        [node], list(terms), prior, [*(_NODE_PULL / scales**2), _BIAS_PULL]
    )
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


def drawn_to(recipe: Recipe, lead: Source, share: float) -> Recipe:
    """Average each node with the pool. The same rows tuned the learners and then weighed them, so
    even the pulled weights trust them too much."""

    def drawn(spec: Any) -> Blend:
        terms = {source: weight * (1 - share) for source, weight in spec.terms}
        terms[lead] = terms.get(lead, 0.0) + share
        return Blend(tuple((s, round(w, 5)) for s, w in terms.items()), spec.bias * (1 - share))

    return replace(recipe, nodes=tuple(map(drawn, recipe.nodes)))
