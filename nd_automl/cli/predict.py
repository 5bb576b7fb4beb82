"""`nd-automl predict`: one row out for each row in."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from nd_automl.cli import reading
from nd_automl.cli.output import cell, say, show
from nd_automl.persistence import RunFolder, load, read_recipe
from nd_automl.persistence.atomic import write_whole
from nd_automl.tables import Schema
from nd_automl.tables.sources import read_cells
from nd_automl.tree.drawing import printable


def run(args: Namespace) -> None:
    if (stored := read_recipe(args.run).get("schema")) is None:
        raise ValueError(f"{args.run} was not written by nd-automl fit. Use nd_automl.load.")
    RunFolder(args.run).protect(args.out, args.data)
    schema, options = Schema(**stored), reading.options(args)
    if len(schema.kinds) == 1:
        (options.only_column,) = schema.kinds
    cells = read_cells(args.data, options)
    X = schema.features(schema.named(cells, options), options)
    if cells.empty_rows:
        say(f"These rows are empty, and get no prediction: {cells.empty_rows[:20]}.")
    if X.empty:
        raise ValueError(f"{args.data} has no rows.")
    model = load(args.run)
    if args.explain is not None:
        _explain(model, X, args.explain)
        return
    proba = model.predict_proba(X)
    table = {"prediction": [cell(label) for label in model.classes_[proba.argmax(axis=1)]]}
    if args.confidence is not None:
        groups = model.predict_group(X, args.confidence)
        table["group"] = [
            cell(" | ".join(label.replace("|", "\\|") for label in g)) for g in groups
        ]
        table["group_size"] = [str(len(group)) for group in groups]
    if args.proba:
        table |= {
            f"p_{label}": column for label, column in zip(model.classes_, proba.T, strict=True)
        }
    text = pd.DataFrame(table).to_csv(index=False, lineterminator="\n")
    if args.out and (Path(args.out).is_file() or not Path(args.out).exists()):
        write_whole(Path(args.out).resolve(), text.encode())
    elif args.out:  # a pipe or a device must not be replaced
        Path(args.out).write_bytes(text.encode())
    elif sys.stdout.isatty():
        show("\n".join(printable(line, 10**9) for line in text.split("\n")[:-1]))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def _explain(model: Any, X: pd.DataFrame, number: int) -> None:
    if not 1 <= number <= len(X):
        raise ValueError(f"--explain takes a row from 1 to {len(X)}, got {number}.")
    show("  node   path")
    for step in model.explain(X.iloc[[number - 1]]).itertuples():
        chosen, other = (printable(", ".join(side), 60) for side in (step.chosen, step.other))
        clues = f"  {printable(step.clues, 200)}" if getattr(step, "clues", "") else ""
        show(f"{step.probability:6.3f} {step.cumulative:6.3f}  {chosen}  (not {other}){clues}")
