"""Tables of text, codes and dates: one split, one core and one budget for every system."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger, systems


@cache
def embedded(name: str, folder: Path) -> pd.DataFrame:
    from examples.embeddings import with_embedding

    return with_embedding(datasets.load_table(name, folder)[0])


def measure(system: str, name: str, seconds: float, folder: Path) -> dict:
    X, labels, n_train = datasets.load_table(name, folder)
    if system.endswith("+embedding"):  # made before the clock starts
        system, X = system.removesuffix("+embedding"), embedded(name, folder)
    train, test = np.split(np.arange(len(labels)), [n_train])
    try:
        found = systems.measure(system, X, labels, train, test, seconds)
    except Exception as error:  # a system that gives no model has lost, and that is a result
        found = {"error": f"{type(error).__name__}: {error}"[:120]}
    return {"classes": len(set(labels))} | found


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--systems", nargs="+", default=["blend"])
    options.add_argument("--seconds", type=int, default=60)
    args = options.parse_args()
    if args.data is None:
        options.error("these tables are not on OpenML as they are: name their folder with --data")
    book = ledger.Ledger(args.results / "tables.jsonl")
    for system in args.systems:
        for name in args.datasets or datasets.table_names(args.data):
            with threadpool_limits(1):
                run = partial(measure, system, name, args.seconds, args.data)
                book.once(run, system=system, dataset=name, seconds=args.seconds)


if __name__ == "__main__":
    main()
