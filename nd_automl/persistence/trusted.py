"""The types that a model file may hold, beyond those that skops trusts by itself.

Saved models name these, so moving or renaming one needs a new format version and a migration.
"""

_OURS = {
    "tree.dichotomy": "NestedDichotomy",
    "columns.words": "Lexicon TfIdf Words",
    "learners.calibration": "Calibrated",
    "learners.cart": "Cart",
    "learners.columns": "Columns",
    "learners.encoders": (
        "Calendar Codes Indicators Joined Profiles Splines Stacked Text Topics Waves"
    ),
    "learners.foreign": "Shares Wrapped",
    "learners.gaussian": "Quadratic TwoGaussians",
    "learners.kernels": "CosineNeighbours Expansion Neighbours Pairwise",
    "learners.margins": "Linear",
    "learners.nested": "Bank Descent Nested",
    "learners.network": "Network",
    "learners.nodes": "Blended Default Flat FromFlat Node Pooled",
    "learners.sparse_linear": "Bayes SparseLinear",
    "learners.specs": "Blend Learner Pool",
    "learners.stump": "Stump",
    "learners.trees": "Boosted Forest",
    "learners.tuned_svm": "OnColumns",
    "learners.views": "Affine Chosen Ranks",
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

TRUSTED = (
    *(f"nd_automl.{module}.{name}" for module, names in _OURS.items() for name in names.split()),
    *_THEIRS,
)
