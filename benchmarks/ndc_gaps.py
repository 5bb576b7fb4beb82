"""Why NDC's accuracy differs from the first paper's in some cells: the folds, or the gaps."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import datasets, ledger, melnikov
from benchmarks.publish.common import paper
from nd_automl import NDC


def accuracy(X: pd.DataFrame, y: np.ndarray, learner: str, seed: int) -> float:
    outer = melnikov.outer_folds(X, y, seed)
    return melnikov.accuracies({"NDC": NDC()}, outer, melnikov.LEARNERS[learner])["NDC"]


def measure(name: str, learner: str, folder: Path | None) -> dict:
    X, y = datasets.load(name, folder)
    shuffles = [accuracy(X, y, learner, seed) for seed in range(1, 31)]
    gappy = [c for c in X.select_dtypes("category") if 0 < X[c].count() < len(X)]
    filled = X.fillna({column: X[column].mode()[0] for column in gappy})
    return {
        "range": [min(shuffles), max(shuffles)],
        "commonest": accuracy(filled, y, learner, 0) if gappy else None,
    }


def main() -> None:
    args = ledger.parser(__doc__).parse_args()
    printed = paper("melnikov2018").set_index(["dataset", "learner", "heuristic"])["accuracy"]
    book = ledger.Ledger(args.results / "ndc_gaps.jsonl")
    for row in ledger.Ledger(args.results / "melnikov.jsonl").rows():
        name, learner = row["dataset"], row["learner"]
        if row["part"] == "heuristics":
            gap = row["accuracy"]["NDC"] - printed[name, learner, "NDC"]
            if round(abs(gap), 3) > 0.03:
                book.once(partial(measure, name, learner, args.data), dataset=name, learner=learner)


if __name__ == "__main__":
    main()
