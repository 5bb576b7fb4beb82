"""The best of all allowed trees, where they have few nodes between them."""

from collections import defaultdict

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.learners import Learner, clock
from nd_automl.learners.calibration import softplus
from nd_automl.tree import Constraint, Split, Tree
from nd_automl.tree.splits import make_tree, sides

_WORST = -np.log(np.finfo(float).eps)


def all_trees(constraint: Constraint) -> list[Tree]:
    trees: dict[int, list[Tree]] = defaultdict(lambda: [()])
    for group, splits in constraint.nodes():
        trees[group] = [(s, *a, *b) for s in splits for a in trees[s[0]] for b in trees[s[1]]]
    return [make_tree(tree) for tree in trees[max(trees)]]


def by_dynamic_programming(evaluator: Evaluator, learner: Learner, constraint: Constraint) -> Tree:
    """For log-loss, which adds up over nodes: a group's best tree joins two best subtrees."""
    best: dict[int, tuple[float, list[Split]]] = defaultdict(lambda: (0.0, []))
    for group, splits in constraint.nodes():
        clock.check()
        losses = {split: best[split[0]][0] + best[split[1]][0] for split in splits}
        for fold, held in enumerate(evaluator.held):
            for split, margins in evaluator.margins(dict.fromkeys(losses, learner), fold).items():
                signs = sides(split, constraint.n_classes)[held.y]
                own = signs != 0
                loss = softplus(-signs[own] * margins[own]).clip(max=_WORST)
                losses[split] += held.w[own] @ loss / held.w.sum()
        split = min(losses, key=losses.__getitem__)
        best[group] = losses[split], [split, *best[split[0]][1], *best[split[1]][1]]
    return make_tree(best[max(best)][1])
