"""Conformal sets beside MAPIE's for the same model. It needs `pip install mapie`."""

from functools import partial
from pathlib import Path

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger
from nd_automl import AutoNDClassifier

COVERAGE, HALVINGS = 0.9, 10
MAPIE = ("lac", "aps", "raps", "top_k")


class Replay(ClassifierMixin, BaseEstimator):
    """Our model's answers by row number, so that each row is predicted once."""

    def __init__(self, proba: np.ndarray) -> None:
        self.proba = proba
        self.classes_, self.n_features_in_ = np.arange(proba.shape[1]), 1

    def fit(self, X: np.ndarray, y: np.ndarray) -> "Replay":
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.proba[np.ravel(X).astype(int)]

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.predict_proba(X).argmax(axis=1)


def by_mapie(proba: np.ndarray, y: np.ndarray, score: str) -> list[float]:
    """It calibrates on half of the test rows, and is measured on the others."""
    found = []
    for seed in range(HALVINGS):
        first, second = np.array_split(np.random.default_rng(seed).permutation(len(y)), 2)
        peer = SplitConformalClassifier(Replay(proba), COVERAGE, score, random_state=seed)
        sets = peer.conformalize(first[:, None], y[first]).predict_set(second[:, None])[1][..., 0]
        found.append([sets[np.arange(len(second)), y[second]].mean(), sets.sum(axis=1).mean()])
    return np.mean(found, axis=0).round(4).tolist()


def measure(name: str, folder: Path) -> dict:
    if name in datasets.OPENML_IDS:
        X, labels = datasets.load(name, folder)
        train, test = datasets.holdout(labels)
    else:
        X, labels, n_train = datasets.load_table(name, folder)
        train, test = np.split(np.arange(len(labels)), [n_train])
    y = np.unique(labels, return_inverse=True)[1]
    model = AutoNDClassifier(random_state=0).fit(X.iloc[train], y[train])
    X, y = X.iloc[test], y[test]
    ours = {
        "predict_set": model.predict_set(X, COVERAGE),
        "max_groups=3": model.predict_set(X, COVERAGE, 3),
        "max_groups=1": model.predict_set(X, COVERAGE, 1),
        "predict_group": model.predict_group(X, COVERAGE),
    }
    found = {
        way: np.mean([[true in own, len(own)] for true, own in zip(y, sets, strict=True)], axis=0)
        for way, sets in ours.items()
    }
    proba, peers = model.predict_proba(X), {}
    for score in MAPIE:
        try:
            peers[score] = by_mapie(proba, y, score)
        except ValueError as error:  # RAPS splits its rows by class, which rare classes forbid
            print(f"MAPIE's {score} gave no sets: {error}")
    return {way: own.round(4).tolist() for way, own in found.items()} | {"mapie": peers}


def main() -> None:
    options = ledger.parser(__doc__)
    args = options.parse_args()
    book = ledger.Ledger(args.results / "sets.jsonl")
    for name in args.datasets or ["kr-vs-k", "abalone"]:
        with threadpool_limits(1):
            book.once(partial(measure, name, args.data), dataset=name)


if __name__ == "__main__":
    main()
