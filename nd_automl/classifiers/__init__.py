"""The scikit-learn classes. Nothing here or below knows Optuna."""

from nd_automl.classifiers.ecoc import ECOCClassifier
from nd_automl.classifiers.ensemble import NestedDichotomyEnsemble
from nd_automl.classifiers.single import NestedDichotomyClassifier

__all__ = ["ECOCClassifier", "NestedDichotomyClassifier", "NestedDichotomyEnsemble"]
