"""One module for each way to build a tree."""

from nd_automl.heuristics.acnd import ACND
from nd_automl.heuristics.base import Heuristic, Task
from nd_automl.heuristics.best_of_k import BestOfK
from nd_automl.heuristics.bhc import BHC
from nd_automl.heuristics.confusion import Confusion
from nd_automl.heuristics.local_search import TreeSearch
from nd_automl.heuristics.names import HEURISTICS, as_heuristic
from nd_automl.heuristics.ndc import NDC
from nd_automl.heuristics.random_trees import CBND, RandomTree
from nd_automl.heuristics.rpnd import RPND
from nd_automl.heuristics.ward import Ward

__all__ = [
    "ACND", "BHC", "CBND", "HEURISTICS", "NDC", "RPND", "BestOfK", "Confusion", "Heuristic",
    "RandomTree", "Task", "TreeSearch", "Ward", "as_heuristic",
]  # fmt: skip
