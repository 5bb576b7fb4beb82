"""One threshold on one column."""

from nd_automl.learners.catalogue import lda
from nd_automl.learners.kind import Kind, always
from nd_automl.learners.solvers import forests, stump

KIND = Kind(
    forests.fit_stump,
    solver=(stump.Histograms.of, stump.Histograms.fit),
    scaling="none",
    draws_columns=always,
    cost=lda.cost,
)
