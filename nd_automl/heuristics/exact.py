"""The best tree of all, where there are few classes."""

import itertools

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.learners import Learner
from nd_automl.learners.calibration import softplus
from nd_automl.tree import encoding, sampling
from nd_automl.tree.splits import Split, Tree, divisions, everything, is_leaf, make_tree, sides

_WORST = -np.log(np.finfo(float).eps)


def count_splits(n_classes: int) -> int:
    """The distinct nodes of all trees together: 966 for seven classes."""
    return (3**n_classes + 1) // 2 - 2**n_classes


def all_trees(n_classes: int) -> list[Tree]:
    codes = itertools.product(*map(range, encoding.code_sizes(n_classes)))
    return [sampling.from_merges(encoding.decode(code)) for code in codes]


def by_dynamic_programming(evaluator: Evaluator, learner: Learner) -> Tree:
    """For log-loss, which adds up over nodes: a group's best tree joins two best subtrees."""
    k = evaluator.problem.n_classes
    best: dict[int, tuple[float, list[Split]]] = {}
    for group in range(1, everything(k) + 1):  # subsets come before their supersets
        if is_leaf(group):
            best[group] = 0.0, []
            continue
        losses = {split: best[split[0]][0] + best[split[1]][0] for split in divisions(group)}
        for fold, held in enumerate(evaluator.held):
            for split, margins in evaluator.margins(dict.fromkeys(losses, learner), fold).items():
                signs = sides(split, k)[held.y]
                own = signs != 0
                loss = softplus(-signs[own] * margins[own]).clip(max=_WORST)
                losses[split] += held.w[own] @ loss / held.w.sum()
        split = min(losses, key=losses.__getitem__)
        best[group] = losses[split], [split, *best[split[0]][1], *best[split[1]][1]]
    return make_tree(best[everything(k)][1])
