"""The node of BHC-SVM, which chooses its own width and features."""

from nd_automl.learners.catalogue import svm
from nd_automl.learners.kind import Kind, Settings, Size, always
from nd_automl.learners.solvers.tuned_svm import fit_tuned_svm


def cost(size: Size, settings: Settings) -> float:
    n, width = size.n, size.width
    # It tries five widths on ten folds, and far more to select features.
    return svm.cost(size, settings) * (600 if n < 5 * width else 50)


KIND = Kind(fit_tuned_svm, unstoppable=True, draws_columns=always, cost=cost)
