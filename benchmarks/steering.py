"""The tables that have a taxonomy or an order: with it, without it, and by HiClass.

It needs `pip install hiclass`.
"""

import itertools
import json
import re
import time
from functools import partial
from pathlib import Path

import hiclass
import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger, linear
from nd_automl import AutoNDClassifier

SEEDS = range(2)
HICLASS = ("LocalClassifierPerParentNode", "LocalClassifierPerNode")
PENALTIES = (1, 10, 100)


def outline(model: AutoNDClassifier) -> list[str]:
    """The lines of `describe`, down to the taxonomy's coarsest groups and the first two below."""
    names = {*next(iter(model.hierarchy_.levels.values()))}
    lines, within = [], None
    for line in model.describe().splitlines():
        indent, text = re.match(r"([│├└─ ]*)(.*)", line).groups()
        within = within if within is not None and len(indent) > within else None
        if within is None or len(indent) == within + 3:
            parts = text.split(" · ")
            lines.append(indent + " · ".join(parts[:1] + parts[-1:] * (len(parts) > 1)))
        if within is None and text[2:].partition(" · ")[0] in names:
            within = len(indent)
    return lines


def ours(name: str, folder: Path, seed: int, order: list[str] | None, given: dict) -> dict:
    """`order` only measures the distance in grades."""
    X, y, n = datasets.load_table(name, folder)
    model = AutoNDClassifier(random_state=seed, **given).fit(X[:n], y[:n])
    proba = model.predict_proba(X[n:])
    guesses = model.classes_[proba.argmax(axis=1)]
    found = {
        "log_loss": round(log_loss(y[n:], proba, labels=model.classes_), 5),
        "accuracy": round(np.mean(guesses == y[n:]), 5),
        "cost": model.constraint_cost_,
        "disagreements": len(model.disagreements()),
    }
    if given.get("taxonomy"):
        found["outline"] = outline(model)
    if order:
        grades = pd.Index(order).get_indexer
        found["grade_distance"] = round(np.mean(abs(grades(guesses) - grades(y[n:]))), 5)
    return found


def by_hiclass(name: str, folder: Path, taxonomy: Path) -> dict:
    """Its best accuracy on the test rows themselves, which flatters it, with no time limit."""
    X, y, n = datasets.load_table(name, folder)
    paths = pd.read_csv(taxonomy).set_index("class", drop=False).loc[y].to_numpy(str)
    encoder, start, found = linear.encoder(X[:n]).fit(X[:n]), time.perf_counter(), {}
    train, test = encoder.transform(X[:n]), encoder.transform(X[n:])
    for kind, C in itertools.product(HICLASS, PENALTIES):
        peer = getattr(hiclass, kind)(LogisticRegression(C=C, max_iter=300)).fit(train, paths[:n])
        found[f"{kind}, C={C}"] = round(np.mean(peer.predict(test)[:, -1] == y[n:]), 5)
    best = max(found, key=found.get)
    return {"accuracy": found[best], "best": best, "seconds": round(time.perf_counter() - start)}


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--ways", nargs="+", default=["given", "free", "hiclass"])
    args = options.parse_args()
    if args.data is None:
        options.error("these tables are not on OpenML as they are: name their folder with --data")
    book = ledger.Ledger(args.results / "steering.jsonl")
    for name, entry in json.loads((args.data / "index.json").read_text()).items():
        order, file = entry.get("order"), entry.get("taxonomy")
        if not (order or file) or name not in (args.datasets or [name]):
            continue
        given = {"order": order, "taxonomy": file and args.data / file}
        runs = {
            (way, seed): partial(ours, name, args.data, seed, order, own)
            for seed in SEEDS
            for way, own in (("given", given), ("free", {}))
        }
        if file:
            runs["hiclass", 0] = partial(by_hiclass, name, args.data, args.data / file)
        for (way, seed), run in runs.items():
            if way in args.ways:
                with threadpool_limits(1):
                    book.once(run, dataset=name, way=way, seed=seed)


if __name__ == "__main__":
    main()
