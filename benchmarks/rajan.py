"""Table 2 and the learning curves of Rajan and Ghosh (2004), with AutoNDClassifier beside them."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold

from benchmarks import datasets, ledger
from nd_automl import AutoNDClassifier, ECOCClassifier, NestedDichotomyClassifier
from nd_automl.learners.training import subsample

# The training rows of the original splits, which come first. The others take 5 shuffled folds.
TRAIN_ROWS = {
    "glass": None, "yeast": None, "satimage": 4435, "segment": None, "page-blocks": None,
    "pendigits": 7494, "optdigits": 3823, "letter": 16000, "vowel": 528,
}  # fmt: skip
METHODS = {
    "BHC": partial(NestedDichotomyClassifier, "fisher", "bhc"),
    "BHC-SVM": partial(NestedDichotomyClassifier, "tuned_svm", "bhc"),
    "ECOC-SVM": partial(ECOCClassifier, "tuned_svm"),
    "AutoND": partial(AutoNDClassifier, 10),
}
CURVES = {"page-blocks": (5, 10, 25), "letter": (5, 10, 25)}  # percent of the training rows


def measure(name: str, method: str, percent: int, folder: Path | None) -> dict:
    X, labels = datasets.load(name, folder)
    X, y = X.select_dtypes("number").to_numpy(float), np.unique(labels, return_inverse=True)[1]
    rows, n = np.arange(len(y)), TRAIN_ROWS[name]
    start, scores = time.perf_counter(), []
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)
    for train, test in [(rows[:n], rows[n:])] if n else folds:
        train = train[subsample(y[train], len(train) * percent // 100, 0)]
        # The paper's folds part equal rows, so each row is a group of its own here too.
        model = METHODS[method](random_state=0).fit(X[train], labels[train], groups=train)
        scores.append(100 * model.score(X[test], labels[test]))
    return {
        "accuracy": round(float(np.mean(scores)), 2),
        "classifiers": getattr(model, "n_classifiers_", len(model.classes_) - 1),
        "tree": str(getattr(model, "tree_", "")),
        "seconds": round(time.perf_counter() - start),
    }


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--methods", nargs="+", default=list(METHODS))
    args = options.parse_args()
    book = ledger.Ledger(args.results / "rajan.jsonl")
    for name in args.datasets or TRAIN_ROWS:
        for method in args.methods:
            for percent in [*CURVES.get(name, ()), 100] if "SVM" in method else [100]:
                run = partial(measure, name, method, percent, args.data)
                book.once(run, dataset=name, method=method, percent=percent)


if __name__ == "__main__":
    main()
