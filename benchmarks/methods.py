"""`compare` on a few datasets, for the advice in docs/methods.md."""

from functools import partial
from pathlib import Path

from benchmarks import datasets, ledger
from nd_automl import compare

DATASETS = ["glass", "mfeat-morphological", "pendigits", "segment", "soybean", "vowel", "yeast"]


def measure(name: str, learner: str, folder: Path | None) -> dict:
    table = compare(
        *datasets.load(name, folder), learner, cv=3, n_random_trees=0, search_seconds=None
    )
    return table[["accuracy", "classifiers"]].round(4).to_dict()


if __name__ == "__main__":
    args = ledger.parser(__doc__).parse_args()
    book = ledger.Ledger(args.results / "methods.jsonl")
    for learner in ("stump", "logistic"):
        for name in args.datasets or DATASETS:
            book.once(partial(measure, name, learner, args.data), dataset=name, learner=learner)
