"""Where the rows hardly show that a model beats a guess, draw it toward the class shares."""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from nd_automl.evaluation.scoring import row_log_loss
from nd_automl.learners.specs import Blend, NodeSpec
from nd_automl.model import Recipe
from nd_automl.stacking.out_of_fold import OutOfFold
from nd_automl.tree.splits import Split, members

EVIDENCE = "evidence"  # a trial's attribute
_SOFTNESS = 2.0  # nats, over which trust turns
_LEAST_TRUST, _FULL_TRUST = 0.1, 0.95  # with the least, classes of one size are still ranked
_PRIOR_ROWS = np.geomspace(0.5, 64, 8)  # for each class


def evidence(oof: OutOfFold, probas: list[np.ndarray]) -> float:
    """The log of how much likelier the validation labels are than under the class shares.

    A group's rows count for as much as they tell apart from each other.
    """
    problem, rows = oof.evaluator.problem, np.flatnonzero(oof.usable)
    if not len(rows):
        return 0.0
    by_guess = -np.log(shares_of(problem.counts)[oof.y])
    gains, w = (by_guess - row_log_loss(np.hstack(probas), oof.y))[rows], oof.w[rows]
    strays = gains - np.average(gains, weights=w)
    units = oof.rows[rows] if problem.groups is None else problem.groups[oof.rows[rows]]
    alone, together = w @ strays**2, np.sum(np.bincount(units, w * strays) ** 2)
    return float(w @ gains * (alone / together if together > alone else 1))


def modest(recipe: Recipe, nats: float, n_tried: int, counts: np.ndarray) -> Recipe:
    """Scale each node's margin by the trust that `nats` of evidence earn."""
    by_luck = 6 + 1.25 * math.log(1 + n_tried)  # about the most that the best gets on noise
    trust = max(float(special.expit((nats - by_luck) / _SOFTNESS)), _LEAST_TRUST)
    if trust > _FULL_TRUST:
        return recipe
    shares = shares_of(counts)

    def drawn(split: Split, spec: NodeSpec) -> Blend:
        own = spec if isinstance(spec, Blend) else Blend(((spec, 1.0),))
        left, right = (shares[members(side)].sum() for side in split)
        bias = trust * own.bias + (1 - trust) * math.log(left / right)
        return Blend(
            tuple((source, round(trust * w, 5)) for source, w in own.terms), round(bias, 5)
        )

    return replace(recipe, nodes=tuple(map(drawn, recipe.tree, recipe.nodes)))


def shares_of(counts: np.ndarray) -> np.ndarray:
    """The classes' expected shares of new rows, under a mixture of even Dirichlet priors."""
    prior, k, n = _PRIOR_ROWS[:, None], len(counts), counts.sum()
    fit = (special.gammaln(counts + prior) - special.gammaln(prior)).sum(axis=1, keepdims=True)
    fit += special.gammaln(k * prior) - special.gammaln(n + k * prior)
    return (special.softmax(fit) * (counts + prior) / (n + k * prior)).sum(axis=0)
