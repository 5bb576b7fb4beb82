"""Where the checks of the rows fire, what they cost, and whether reported scores hold."""

import contextlib
import io
import json
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks import datasets, ledger, structures
from nd_automl import AutoNDClassifier, load
from nd_automl.audit.examine import examine
from nd_automl.cli import main as command
from nd_automl.model import Dataset

SECONDS = 10
# Each has its training table, new rows, and the option that turns its check off.
CASES = {
    "Noise, every row twice": (
        lambda: pd.concat([structures.noise()] * 2),
        partial(structures.noise, 2000, seed=1),
        ["--independent"],
    ),
    "LED digits, which repeat by chance": (structures.led, partial(structures.led, 2000, 1), []),
    "Patients with six visits": (
        structures.patients,
        partial(structures.patients, 2000, 1, seed=1),
        ["--keep", "patient_id"],
    ),
    "Stores that recur": (structures.stores, partial(structures.stores, seed=1), []),
    "Labels that drift": (
        partial(structures.dated, drift=4),
        partial(structures.dated, drift=4, start=1, seed=1),
        ["--no-time-column"],
    ),
    "Dates with no drift": (structures.dated, partial(structures.dated, start=1, seed=1), []),
}


def firings(X: pd.DataFrame, y: np.ndarray) -> dict:
    start = time.perf_counter()
    audit = examine(Dataset.check(X, y, random_state=0))
    found = {"rows": len(y), "seconds": round(time.perf_counter() - start, 3)} | audit.to_json()
    return found | {"probed": audit.timeline and audit.timeline.probed}


def holds(case: str) -> dict:
    train, fresh, off = CASES[case]
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        train().to_csv(file := f"{folder}/data.csv", index=False)
        for name, options in [("test", []), *[("unchecked", off)] * bool(off)]:
            words = ["fit", file, "--time", str(SECONDS), "--json", "--out", f"{folder}/{name}"]
            with contextlib.redirect_stdout(out := io.StringIO()):
                command(words + options)
            found[name] = json.loads(out.getvalue())["test"]
        new = fresh()
        return found | {"fresh": load(f"{folder}/test").score(new, new["label"])}


def on_fresh_rows(X: pd.DataFrame, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> dict:
    model = AutoNDClassifier(SECONDS, random_state=0).fit(X.iloc[train], y[train])
    return {"log_loss": log_loss(y[test], model.predict_proba(X.iloc[test]), labels=model.classes_)}


def tiny_noise() -> dict:
    new, losses = structures.noise(2000, seed=99), []
    for seed in range(20):
        table = structures.noise(15, seed).assign(label=[*"abcd" * 4][:15])
        model = AutoNDClassifier(SECONDS, random_state=0).fit(table.iloc[:, :-1], table["label"])
        losses.append(log_loss(new["label"], model.predict_proba(new)))
    return {"log_loss": float(np.mean(losses)), "worst": max(losses)}


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--tables", type=Path, help="folder of the tables")
    args = options.parse_args()
    book = ledger.Ledger(args.results / "audit.jsonl")
    for name in datasets.OPENML_IDS:
        book.once(partial(firings, *datasets.load(name, args.data)), dataset=name)
    for name in datasets.table_names(args.tables) if args.tables else []:
        book.once(partial(firings, *datasets.load_table(name, args.tables)[:2]), dataset=name)
    for case in CASES:
        book.once(partial(holds, case), case=case)
    X, y = datasets.load("yeast", args.data)
    train, test = datasets.holdout(y)
    for times in 1, 2:
        book.once(partial(on_fresh_rows, X, y, np.tile(train, times), test), yeast=times)
    book.once(tiny_noise, tiny=15)


if __name__ == "__main__":
    main()
