"""The protocol of Melnikov and Hüllermeier (2018): their eight methods and our search."""

import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks import datasets, ledger
from nd_automl import ACND, CBND, NDC, RPND, BestOfK, Learner, TreeSearch, exceedance
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer
from nd_automl.heuristics import Task
from nd_automl.learners import Training
from nd_automl.learners.folds import make_folds
from nd_automl.model import Dataset, Recipe
from nd_automl.tree import sampling

LEARNERS = {
    "stump": Learner.of("stump"),
    "logistic": Learner.of("logistic", scaling="none", penalise_intercept=True),
    "cart": Learner.of("cart"),
}
METHODS = {
    "CBND": CBND(),
    "ACND": ACND(max_rows=3000),
    "NDC": NDC(),
    "RPND": RPND(),
    "Bo10": BestOfK(10),
    "Bo50": BestOfK(50),
    "BBo10": BestOfK(10, biased=True),
    "BBo50": BestOfK(50, biased=True),
    "search": TreeSearch(),
}
_SECONDS_FOR_RANDOM_TREES = 10  # 200 of them are always scored, and up to 1,000 within this time


def measure(name: str, learner_name: str, folder: Path | None) -> dict:
    start, learner = time.perf_counter(), LEARNERS[learner_name]
    dataset = Dataset.check(*datasets.load(name, folder), random_state=0)
    problem, scorer = dataset.problem, Scorer("accuracy", dataset.classes)
    outer = Evaluator(problem, make_folds(problem.y, None, 10, 0), scorer)

    rng, random = np.random.default_rng(0), []
    while len(random) < 1000:
        trees = [sampling.uniform(problem.n_classes, rng) for _ in range(200)]
        random += outer.score_trees(trees, learner).mean(axis=1).tolist()
        if time.perf_counter() - start > _SECONDS_FOR_RANDOM_TREES / 2:
            break

    scores = {method: [] for method in METHODS}
    for fold, (train, _) in enumerate(outer.folds):
        task = Task(Training(problem.take(train)), learner, rng)
        inner = task.evaluator(task.folds(3), "accuracy")  # one cache for all Best-of-K
        for method, heuristic in METHODS.items():
            own = replace(task, rng=np.random.default_rng([1, fold]))
            tree = heuristic.tree_for(replace(own, shared=inner if "Bo" in method else None))
            scores[method].append(outer.score(Recipe.shared(tree, learner), fold))
    accuracy = {method: float(np.mean(values)) for method, values in scores.items()}
    return {
        "seconds": round(time.perf_counter() - start),
        "random_trees": len(random),
        # The margin keeps rounding from breaking ties.
        "exceedance": {m: exceedance(a + 1e-12, random) for m, a in accuracy.items()},
        "accuracy": {m: round(a, 5) for m, a in accuracy.items()},
        "percentiles": np.percentile(random, np.arange(101)).round(4).tolist(),
    }


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--learners", nargs="+", default=list(LEARNERS))
    args = options.parse_args()
    book = ledger.Ledger(args.results / "melnikov.jsonl")
    for learner in args.learners:
        for name in args.datasets or datasets.OPENML_IDS:
            book.once(partial(measure, name, learner, args.data), dataset=name, learner=learner)


if __name__ == "__main__":
    main()
