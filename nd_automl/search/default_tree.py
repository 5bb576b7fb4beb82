"""The tree that a search starts from, and the support of any tree. Neither needs a trial."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from nd_automl.evaluation.centroids import Centroids, in_view, sample_of
from nd_automl.evaluation.support import Support
from nd_automl.learners import Training, clock
from nd_automl.learners.training import Problem
from nd_automl.model import Dataset
from nd_automl.tree import Constraint, Tree


class DefaultTree:
    def __init__(
        self, dataset: Dataset, seconds: float, spared: Sequence[int] | np.ndarray = ()
    ) -> None:
        """From all of the dataset but the `spared` rows, whatever sample the search has. The
        support may take about `seconds`."""
        self.hierarchy, self.seconds = dataset.hierarchy, seconds
        self.rows = sample_of(dataset.problem, spared)
        with clock.one_thread():
            self.sample: Problem = in_view(Training(dataset.problem.take(self.rows)))
            self.centroids = Centroids(self.sample)
            self.tree = self.centroids.tree(self.hierarchy.constraint)

    @cached_property
    def free(self) -> Tree:
        """Were there no taxonomy and no order."""
        if (constraint := self.hierarchy.constraint).is_free:
            return self.tree
        return self.centroids.tree(Constraint(constraint.n_classes))

    @cached_property
    def support(self) -> Support:
        with clock.one_thread():
            return Support(self.centroids, self.hierarchy.constraint, self.seconds)

    def without(self, folds: list[np.ndarray]) -> list[Tree]:
        """Built again without each of these sets of rows, unless trees take too long."""
        parts = [np.flatnonzero(~np.isin(self.rows, held)) for held in folds]
        if self.support.n_resamples < 2 * len(folds) or not all(map(len, parts)):
            return []
        constraint = self.hierarchy.constraint
        return [Centroids(self.sample.take(rows)).tree(constraint) for rows in parts]
