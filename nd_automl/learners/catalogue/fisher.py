"""The Bayesian node of the BHC: two Gaussians on the Fisher direction."""

from nd_automl.learners.catalogue import lda
from nd_automl.learners.kind import Kind
from nd_automl.learners.solvers import gaussian

KIND = Kind(
    gaussian.fit_fisher,
    solver=(gaussian.Moments.of, gaussian.Moments.fisher),
    narrow=True,
    cost=lda.cost,
)
