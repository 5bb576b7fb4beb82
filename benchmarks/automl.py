"""AutoNDClassifier beside FLAML and AutoGluon: one split, one core and one budget for all."""

from functools import partial
from pathlib import Path

from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger, systems


def measure(system: str, name: str, seconds: float, folder: Path | None) -> dict:
    X, labels = datasets.load(name, folder)
    return systems.measure(system, X, labels, *datasets.holdout(labels), seconds)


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
