"""The search against itself: other samplers, other seeds, and a run that is extended."""

import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from optuna.samplers import RandomSampler, TPESampler
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger
from nd_automl import AutoNDClassifier, TreeSampler

SAMPLERS = {"TreeSampler": TreeSampler, "TPE": TPESampler, "random": RandomSampler}
SAMPLER_SECONDS = 10
TINY, SEEDS = ["audiology", "zoo"], range(5)
EXTENDED, SHORT, LONG = ["kr-vs-k", "letter", "pendigits", "satimage"], 3, 25


def measure(name: str, folder: Path | None, budgets: list[int], seed: int, **options: Any) -> dict:
    """The test log-loss after running one study to each budget in turn."""
    X, y = datasets.load(name, folder)
    train, test = datasets.holdout(y, seed)
    with tempfile.TemporaryDirectory() as run, threadpool_limits(1):
        storage = Path(run) / "journal" if budgets[1:] else None
        for seconds in budgets:
            model = AutoNDClassifier(seconds, storage=storage, random_state=seed, **options)
            model.fit(X.iloc[train], y[train])
    loss = log_loss(y[test], model.predict_proba(X.iloc[test]), labels=np.unique(y))
    return {"log_loss": round(loss, 5), "trials": len(model.study_.trials)}


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--parts", nargs="+", default=["samplers", "seeds", "extension"])
    args = options.parse_args()
    book = ledger.Ledger(args.results / "search.jsonl")

    def once(part: str, name: str, way: str, budgets: list[int], seed: int, **more: Any) -> None:
        if part in args.parts and name in (args.datasets or [name]):
            run = partial(measure, name, args.data, budgets, seed, **more)
            book.once(run, part=part, dataset=name, way=way, seed=seed)

    for name in datasets.OPENML_IDS:
        for way, sampler in SAMPLERS.items():
            once("samplers", name, way, [SAMPLER_SECONDS], 0, sampler=sampler(seed=0))
    for name in TINY:
        for seed in SEEDS:
            for mode in ("blend", "flat"):
                once("seeds", name, mode, [60], seed, node_learners=mode)
    for name in EXTENDED:
        once("extension", name, "fresh", [LONG], 0)
        once("extension", name, "extended", [SHORT, LONG], 0)


if __name__ == "__main__":
    main()
