"""AutoNDClassifier beside FLAML and AutoGluon: one split, one core and one budget for all."""

import time
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger, systems


def measure(system: str, name: str, seconds: float, folder: Path | None) -> dict:
    X, labels = datasets.load(name, folder)
    y = np.unique(labels, return_inverse=True)[1]
    train, test = datasets.holdout(labels)
    start, cpu_start = time.perf_counter(), time.process_time()
    model = systems.fit(system, X.iloc[train].reset_index(drop=True), y[train], seconds)
    fitted, cpu_fitted = time.perf_counter(), time.process_time()
    proba = np.asarray(model.predict_proba(X.iloc[test]))
    predict_seconds = time.perf_counter() - fitted
    truth = proba[np.arange(len(test)), y[test]]
    return {
        "log_loss": round(float(-np.log(truth.clip(1e-15)).mean()), 5),
        "accuracy": round(float((proba.argmax(axis=1) == y[test]).mean()), 5),
        "fit_seconds": round(fitted - start, 1),
        "cpu_seconds": round(cpu_fitted - cpu_start, 1),  # shows whether the core was shared
        "predict_ms_per_1000": round(1e6 * predict_seconds / len(test), 1),
        "megabytes": round(model.size() / 1e6, 2),
    }


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--systems", nargs="+", default=["blend"])
    options.add_argument("--seconds", type=int, default=60)
    args = options.parse_args()
    book = ledger.Ledger(args.results / "automl.jsonl")
    for system in args.systems:
        for name in args.datasets or datasets.OPENML_IDS:
            with threadpool_limits(1):
                run = partial(measure, system, name, args.seconds, args.data)
                book.once(run, system=system, dataset=name, seconds=args.seconds)


if __name__ == "__main__":
    main()
