"""`score_trees` beside a plain loop of scikit-learn fits and ndscape, on uniform trees.

The loops do the same work for every tree, so they are timed on a sample and scaled. That sample is
taken in turns with our own runs, so that a change in the machine's speed falls on both.
"""

import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import nd_automl
from benchmarks import datasets, ledger
from nd_automl import NestedDichotomy

ORACLES = {
    "stump": DecisionTreeClassifier(max_depth=1),
    "logistic": LogisticRegression(),
    "cart": DecisionTreeClassifier(min_impurity_decrease=1e-4),
}
# The number of trees, and how many of them each loop is timed on in each turn.
SIZES = {"pendigits": (1000, 12), "letter": (200, 2), "mfeat-factors": (200, 3)}
CACHE_BYTES = 64 * 2**20


def plain_loop(trees: list, learner: str, X: np.ndarray, y: np.ndarray) -> list[float]:
    scores = []
    for tree in trees:
        for train, test in StratifiedKFold(3).split(X, y):
            proba = np.ones((len(test), y.max() + 1))
            for left, right in tree.splits():
                rows = train[np.isin(y[train], left + right)]
                node = clone(ORACLES[learner]).fit(X[rows], np.isin(y[rows], left))
                p = node.predict_proba(X[test])
                proba[:, left] *= p[:, [1]]
                proba[:, right] *= p[:, [0]]
            scores.append(np.mean(proba.argmax(axis=1) == y[test]))
    return np.reshape(scores, (-1, 3)).mean(axis=1)


def with_ndscape(trees: list, learner: str, X: np.ndarray, y: np.ndarray) -> None:
    import ndscape

    for tree in trees:
        for train, test in StratifiedKFold(3).split(X, y):
            model = ndscape.fit(X[train], y[train], np.unique(y), tree.splits(), ORACLES[learner])
            model.score(X[test], y[test])


def prepare(name: str, folder: Path | None, count: int) -> tuple[list, np.ndarray, np.ndarray]:
    X, labels = datasets.load(name, folder)
    y = np.unique(labels, return_inverse=True)[1]
    return [NestedDichotomy.random(range(y.max() + 1), i) for i in range(count)], scale(X), y


def timed(function, *args, **options) -> tuple[float, object]:
    start = time.perf_counter()
    result = function(*args, **options)
    return time.perf_counter() - start, result


def score_trees(trees: list, learner: object, X: np.ndarray, y: np.ndarray, **options) -> object:
    """On scikit-learn's folds, which the loops use, though they part equal rows."""
    return nd_automl.score_trees(trees, learner, X, y, groups=range(len(y)), **options)


def against_loops(name: str, learner: str, folder: Path | None) -> dict:
    count, sample = SIZES[name]
    trees, X, y = prepare(name, folder, count)
    score_trees(trees[:1], learner, X, y)  # loads the compiled loops
    seconds, gaps = [], []
    for turn in range(2):
        some = slice(turn * sample, (turn + 1) * sample)
        plain, expected = timed(plain_loop, trees[some], learner, X, y)
        ours, scores = timed(score_trees, trees, learner, X, y)
        peer, _ = timed(with_ndscape, trees[some], learner, X, y)
        seconds.append([ours, plain * count / sample, peer * count / sample])
        gaps.append(np.abs(scores[some] - expected).max())
    means = dict(zip(["ours", "plain", "ndscape"], np.mean(seconds, axis=0).round(2), strict=True))
    return means | {"trees": count, "largest_gap": round(float(max(gaps)), 4)}


def more_rows(learner: str, folder: Path | None) -> dict:
    trees, X, y = prepare("pendigits", folder, 30)
    score_trees(trees[:1], learner, X, y)  # loads the compiled loops
    found = {}
    for times in (1, 10):
        call = partial(score_trees, trees, learner, np.tile(X, (times, 1)), np.tile(y, times))
        seconds, _ = timed(call, cache_bytes=CACHE_BYTES)
        tracemalloc.start()
        call(cache_bytes=CACHE_BYTES)
        found[f"x{times}"] = [round(seconds, 2), round(tracemalloc.get_traced_memory()[1] / 1e6)]
        tracemalloc.stop()
    return found


def two_jobs(learner: str, folder: Path | None) -> dict:
    trees, X, y = prepare("pendigits", folder, 1000 if learner == "stump" else 500)
    score_trees(trees[:4], learner, X, y, n_jobs=2)  # starts the workers
    return {
        f"jobs{n}": round(timed(score_trees, trees, learner, X, y, n_jobs=n)[0], 2) for n in (1, 2)
    }


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--parts", nargs="+", default=["loops", "rows", "jobs"])
    args = options.parse_args()
    book = ledger.Ledger(args.results / "speed.jsonl")
    with threadpool_limits(1):
        for learner in ORACLES:
            for name in (args.datasets or SIZES) if "loops" in args.parts else []:
                run = partial(against_loops, name, learner, args.data)
                book.once(run, part="loops", dataset=name, learner=learner)
            for part, measure in {"rows": more_rows, "jobs": two_jobs}.items():
                if part in args.parts:
                    book.once(partial(measure, learner, args.data), part=part, learner=learner)


if __name__ == "__main__":
    main()
