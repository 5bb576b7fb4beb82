"""One threshold on one column."""

from nd_automl.learners.catalogue import lda
from nd_automl.learners.kind import Kind
from nd_automl.learners.solvers import stump, trees

KIND = Kind(
    trees.fit_stump,
    (stump.Stump, trees.Forest),
    solver=(stump.Histograms.of, stump.Histograms.fit),
    scaling="none",
    cost=lda.cost,
)
