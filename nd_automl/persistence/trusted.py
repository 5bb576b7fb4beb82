"""The types that a model file may hold, beyond those that skops trusts by itself.

Saved models name these, so renaming one needs a new format version and a migration.
"""

from nd_automl.learners.catalogue import CATALOGUE

_OURS = {
    "tree.dichotomy": "NestedDichotomy",
    "columns.words": "Lexicon TfIdf Words",
    "learners.calibration": "Calibrated",
    "learners.views.columns": "Columns",
    "learners.views.encoders": (
        "Calendar Codes Indicators Joined Profiles Splines Stacked Text Topics Waves"
    ),
    "learners.foreign": "Shares Wrapped",
    "learners.nested": "Bank Descent Nested",
    "learners.nodes": "Blended Default Flat FromFlat Node Pooled",
    "learners.specs": "Blend Learner Pool",
    "learners.views.scaling": "Affine Chosen Ranks",
    "model.clues": "Clues Terms",
    "model.fitted": "FittedNodes",
    "model.recipe": "Recipe",
    "heuristics.acnd": "ACND",
    "heuristics.best_of_k": "BestOfK",
    "heuristics.bhc": "BHC",
    "heuristics.confusion": "Confusion",
    "heuristics.local_search": "TreeSearch",
    "heuristics.ndc": "NDC",
    "heuristics.random_trees": "CBND RandomTree",
    "heuristics.rpnd": "RPND",
    "heuristics.ward": "Ward",
    "model.calibration": "Calibration",
}

# What scikit-learn's common classifiers hold when fitted.
_THEIRS = [
    "numpy.dtype",
    "scipy.sparse._csr.csr_matrix",
    "sklearn.calibration._CalibratedClassifier",
    "sklearn.calibration._SigmoidCalibration",
    "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
    "sklearn.metrics._dist_metrics.EuclideanDistance64",
    "sklearn.neighbors._ball_tree.BallTree",
    "sklearn.neighbors._kd_tree.KDTree",
    "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
    "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
    "sklearn.tree._tree.Tree",
]

HOMES = {
    **{name: f"nd_automl.{module}" for module, names in _OURS.items() for name in names.split()},
    **{cls.__name__: cls.__module__ for kind in CATALOGUE.values() for cls in kind.stores},
}
"""The module of each of our types, by its name."""

TRUSTED = (*(f"{module}.{name}" for name, module in HOMES.items()), *_THEIRS)
