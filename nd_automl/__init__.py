"""Multi-class classification by nested dichotomies, searched with Optuna."""

from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names are imported on first use, so that importing the package, and --help, are quick.
_HOMES = {
    "tree": ["NestedDichotomy"],
    "learners": ["Learner", "register_learner"],
    "evaluation": ["exceedance", "score_trees"],
    "heuristics": [
        "ACND",
        "BHC",
        "CBND",
        "NDC",
        "RPND",
        "BestOfK",
        "Confusion",
        "RandomTree",
        "TreeSearch",
        "Ward",
    ],
    "classifiers": ["ECOCClassifier", "NestedDichotomyClassifier", "NestedDichotomyEnsemble"],
    "space": ["configuration_space", "from_configuration", "load_space", "suggest_classifier"],
    "policy": ["FoldPruner", "TreeSampler"],
    "search.auto": ["AutoNDClassifier"],
    "search.objective": ["NDObjective"],
    "packing": ["attributes_of"],
    "export": ["export_onnx", "onnx_inputs"],
    "persistence": ["from_recipe", "load", "read_recipe", "save"],
    "dashboard": ["DashboardCallback"],
    "report": ["compare", "plot_comparison", "plot_tree", "write_report"],
}
__all__ = [name for names in _HOMES.values() for name in names]

if TYPE_CHECKING:
    from nd_automl.classifiers import *
    from nd_automl.dashboard import *
    from nd_automl.evaluation import *
    from nd_automl.export import *
    from nd_automl.heuristics import *
    from nd_automl.learners import *
    from nd_automl.packing import attributes_of as attributes_of
    from nd_automl.persistence import *
    from nd_automl.policy import *
    from nd_automl.report import *
    from nd_automl.search.auto import AutoNDClassifier as AutoNDClassifier
    from nd_automl.search.objective import NDObjective as NDObjective
    from nd_automl.space import *
    from nd_automl.tree import *


def __getattr__(name: str) -> Any:
    from importlib import import_module

    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"nd_automl.{home}"), name)
    raise AttributeError(f"module 'nd_automl' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
