"""How often resampled rows give a group.

The rows are cut in two at random, and the classes are clustered in each half. A group counts if
both halves give it, as in the complementary pairs of Shah and Samworth (2013). A bootstrap would
find a sample's own accidents again and again, where the halves seldom share them.
"""

from collections import Counter

import numpy as np

from nd_automl.evaluation.centroids import Centroids
from nd_automl.tree import Constraint, Tree, clustering
from nd_automl.tree.splits import group_of, members

_MOST_RESAMPLES, _FEWEST = 50, 2
_STRETCH = 4  # times its seconds that the fewest may take


class Support:
    def __init__(self, centroids: Centroids, constraint: Constraint, seconds: float) -> None:
        """Resample as often as a formula expects to take `seconds`, so that no clock has a say."""
        self.constraint, self.present = constraint, centroids.present
        own = constraint.among(self.present)
        free = Constraint(own.n_classes)
        self.counts: dict[Constraint, Counter[int]] = {own: Counter()}
        if own.groups:  # a given group is judged by whether the data gives it unasked
            self.counts[free] = Counter()
        k, width = centroids.means.shape
        each = k * width * 2e-8 + k**2 * width * 6e-11 + sum(map(_seconds, self.counts))
        self.n_resamples = int(
            np.clip(seconds / each, _FEWEST, _MOST_RESAMPLES if k > 2 else _FEWEST)
        )
        if _FEWEST * each > _STRETCH * seconds:
            self.n_resamples = 0
        rng = np.random.default_rng(0)
        for _ in range(self.n_resamples):
            halves = list(centroids.halves(rng))
            for rule, counts in self.counts.items():
                first, second = ({*map(sum, clustering.ward(half, rule))} for half in halves)
                counts.update(first & second)

    def of(self, tree: Tree) -> list[float]:
        """For each node; or nothing, if there was no time. Classes without rows do not count."""
        if not self.n_resamples:
            return []
        place = {old: new for new, old in enumerate(self.present)}
        counts, found = list(self.counts.values()), []
        for group in map(sum, tree):
            judge = counts[-1 if group in self.constraint.groups else 0]
            if len(place) <= len(tree):
                group = group_of(place[index] for index in members(group) if index in place)
            found.append(round(judge[group] / self.n_resamples, 2))
        return found


def _seconds(constraint: Constraint) -> float:
    """To cluster two halves."""
    per_block = 5e-5 if constraint.in_order else 1e-5
    return sum(
        6e-4 + len(blocks) * per_block + group.bit_count() ** 2 * 6e-8
        for group, blocks in constraint.polytomies.items()
    )
