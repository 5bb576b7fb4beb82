"""How often resampled rows give a group.

Batches of rows are dealt into two halves at random, and the classes are clustered in each. A group
counts if both halves give it, as in the complementary pairs of Shah and Samworth (2013). A
bootstrap would find a sample's own accidents again and again, where the halves seldom share them.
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
        # A given group is judged by whether the data gives it unasked.
        self.rule, self.rule_for_given = own, Constraint(own.n_classes) if own.groups else own
        self.counts = {rule: Counter[int]() for rule in (self.rule, self.rule_for_given)}
        k, width = centroids.means.shape
        each = k * width * 2e-8 + k**2 * width * 6e-11 + sum(map(_seconds, self.counts))
        most = _MOST_RESAMPLES if k > 2 else _FEWEST
        self.n_resamples = int(np.clip(seconds / each, _FEWEST, most))
        if not width or _FEWEST * each > _STRETCH * seconds:
            self.n_resamples = 0
        rng = np.random.default_rng(0)
        for _ in range(self.n_resamples):
            if centroids.is_as_wide(shift := centroids.shift(rng)):
                # The classes do not differ. Among few trees, the halves would still often agree.
                self.counts = {rule: Counter() for rule in self.counts}
                break
            halves = centroids.halves(shift, rng)
            for rule, counts in self.counts.items():
                first, second = ({*map(sum, clustering.ward(half, rule))} for half in halves)
                counts.update(first & second)

    def of(self, tree: Tree) -> list[float]:
        """For each node; or nothing, if there was no time or no column."""
        if not self.n_resamples:
            return []
        place = {old: new for new, old in enumerate(self.present)}
        found = []
        for group in map(sum, tree[1:]):
            rule = self.rule_for_given if group in self.constraint.groups else self.rule
            if len(place) < self.constraint.n_classes:  # classes without rows do not count
                group = group_of(place[index] for index in members(group) if index in place)
            found.append(round(self.counts[rule][group] / self.n_resamples, 2))
        return [1.0, *found]


def _seconds(constraint: Constraint) -> float:
    """To cluster two halves."""
    per_block = 5e-5 if constraint.in_order else 1e-5
    return sum(
        6e-4 + len(blocks) * per_block + group.bit_count() ** 2 * 6e-8
        for group, blocks in constraint.polytomies.items()
    )
