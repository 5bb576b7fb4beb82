"""The heuristics by name."""

from typing import Any

from sklearn import clone

from nd_automl.heuristics.acnd import ACND
from nd_automl.heuristics.base import Heuristic
from nd_automl.heuristics.best_of_k import BestOfK
from nd_automl.heuristics.bhc import BHC
from nd_automl.heuristics.confusion import Confusion
from nd_automl.heuristics.local_search import TreeSearch
from nd_automl.heuristics.ndc import NDC
from nd_automl.heuristics.random_trees import CBND, RandomTree
from nd_automl.heuristics.rpnd import RPND
from nd_automl.heuristics.ward import Ward

HEURISTICS: dict[str, Heuristic] = {
    "uniform": RandomTree(),
    "biased": RandomTree(biased=True),
    "cbnd": CBND(),
    "ndc": NDC(),
    "acnd": ACND(),
    "rpnd": RPND(),
    "bok": BestOfK(),
    "bbok": BestOfK(biased=True),
    "bhc": BHC(),
    "ward": Ward(),
    "confusion": Confusion(),
    "search": TreeSearch(),
}


def as_heuristic(structure: Any, **options: Any) -> Heuristic:
    if isinstance(structure, Heuristic):
        return structure
    if not isinstance(structure, str) or structure not in HEURISTICS:
        raise ValueError(
            f"structure must be a tree, its Newick text, a heuristic, or one of "
            f"{', '.join(HEURISTICS)}; got {structure!r}."
        )
    return clone(HEURISTICS[structure]).set_params(**options)
