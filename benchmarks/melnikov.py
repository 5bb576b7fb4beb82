"""The protocol of Melnikov and Hüllermeier (2018): their eight methods and our search.

A cell has three parts, each recorded alone, so that one can be measured again without the others.
"""

import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets, ledger
from nd_automl import ACND, CBND, NDC, RPND, BestOfK, Learner, TreeSearch
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer
from nd_automl.heuristics import Heuristic, Task
from nd_automl.learners import Training
from nd_automl.learners.folds import make_folds
from nd_automl.model import Dataset, Recipe
from nd_automl.tree import Constraint, sampling

LEARNERS = {
    "stump": Learner.of("stump"),
    "logistic": Learner.of("logistic", scaling="none", penalise_intercept=True),
    "cart": Learner.of("cart"),
}
HEURISTICS = {
    "CBND": CBND(),
    "ACND": ACND(max_rows=3000),
    "NDC": NDC(),
    "RPND": RPND(),
    "Bo10": BestOfK(10),
    "Bo50": BestOfK(50),
    "BBo10": BestOfK(10, biased=True),
    "BBo50": BestOfK(50, biased=True),
}
_DEAR_SECONDS = 8  # after these, no further 200 random trees are begun


def outer_folds(X: pd.DataFrame, y: np.ndarray, seed: int = 0) -> Evaluator:
    dataset = Dataset.check(X, y, groups=range(len(y)), random_state=seed)  # as in the paper
    folds = make_folds(dataset.problem, 10, seed)
    return Evaluator(dataset.problem, folds, Scorer("accuracy", dataset.classes))


def random_trees(outer: Evaluator, learner: Learner) -> list[float]:
    start, rng, scores = time.perf_counter(), np.random.default_rng(0), []
    while len(scores) < 1000 and time.perf_counter() - start < _DEAR_SECONDS:
        trees = [sampling.uniform(Constraint(outer.problem.n_classes), rng) for _ in range(200)]
        scores += outer.score_trees(trees, learner).mean(axis=1).round(6).tolist()
    return scores


def accuracies(methods: dict[str, Heuristic], outer: Evaluator, learner: Learner) -> dict:
    scores = {method: [] for method in methods}
    for fold, (train, _) in enumerate(outer.folds):
        training, free = Training(outer.problem.take(train)), Constraint(outer.problem.n_classes)
        for method, heuristic in methods.items():
            own = Task(training, learner, np.random.default_rng([1, fold]), free)
            scores[method].append(
                outer.score(Recipe.shared(heuristic.tree_for(own), learner), fold)
            )
    return {method: float(np.mean(values).round(6)) for method, values in scores.items()}


PARTS = {
    "random": random_trees,
    "heuristics": partial(accuracies, HEURISTICS),
    "search": partial(accuracies, {"search": TreeSearch()}),
}


def measure(name: str, learner: str, part: str, folder: Path | None) -> dict:
    start = time.perf_counter()
    accuracy = PARTS[part](outer_folds(*datasets.load(name, folder)), LEARNERS[learner])
    return {"seconds": round(time.perf_counter() - start), "accuracy": accuracy}


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--learners", nargs="+", default=list(LEARNERS))
    options.add_argument("--parts", nargs="+", default=list(PARTS))
    args = options.parse_args()
    book = ledger.Ledger(args.results / "melnikov.jsonl")
    for learner in args.learners:
        for name in args.datasets or datasets.OPENML_IDS:
            for part in args.parts:
                cell = {"dataset": name, "learner": learner, "part": part}
                book.once(partial(measure, name, learner, part, args.data), **cell)


if __name__ == "__main__":
    main()
