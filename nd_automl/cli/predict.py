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
from nd_automl.tables.sources import read_cells, read_rows
from nd_automl.tree.drawing import printable

_DECIMAL_COMMA = r"^(-?\d+),(?!\d{3}$)"  # 1,000 could be either, and is refused


def run(args: Namespace) -> None:
    if (stored := read_recipe(args.run).get("schema")) is None:
        raise ValueError(f"{args.run} was not written by nd-automl fit. Use nd_automl.load.")
    RunFolder(args.run).protect(args.out, args.data, *filter(None, [args.costs]))
    if args.max_groups is not None and args.coverage is None:
        raise ValueError("--max-groups shapes the sets of --coverage, so give that too.")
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
    text = _table(model, X, args).to_csv(index=False, lineterminator="\n")
    if args.out and (Path(args.out).is_file() or not Path(args.out).exists()):
        write_whole(Path(args.out).resolve(), text.encode())
    elif args.out:  # a pipe or a device must not be replaced
        Path(args.out).write_bytes(text.encode())
    elif sys.stdout.isatty():
        show("\n".join(printable(line, 10**9) for line in text.split("\n")[:-1]))
    else:
        sys.stdout.flush()
        sys.stdout.buffer.write(text.encode())


def _table(model: Any, X: pd.DataFrame, args: Namespace) -> pd.DataFrame:
    found = model.prediction(X)
    decisions = found.decisions(_costs(Path(args.costs)) if args.costs else None)
    table: dict[str, Any] = {"prediction": [*map(cell, decisions)]}
    for level, names in found.levels(decisions).items():
        table[f"predicted_{level}"] = [*map(cell, names)]
    if args.confidence is not None:
        groups = found.groups(args.confidence)
        table |= {"group": [*map(_joined, groups)], "group_size": [*map(len, groups)]}
    if args.coverage is not None:
        if model.calibration_ is None:
            raise ValueError(f"{args.run} is older than sets. Resume it with a larger budget.")
        sets = found.sets(model.calibration_, args.coverage, args.max_groups)
        table["set"] = [*map(_joined, found.labels_in(sets))]
        table["set_size"] = sets.sum(axis=0)
        if args.max_groups is not None or model.hierarchy_.given_names:
            table["set_groups"] = [*map(_joined, found.subtrees_in(sets))]
    if args.proba:
        table |= {
            f"p_{label}": column for label, column in zip(model.leaves_, found.proba, strict=True)
        }
        for level in model.hierarchy_.levels:
            table |= dict(found.level_proba(level).add_prefix(f"in_{level}:"))
    return pd.DataFrame(table)


def _joined(labels: tuple[str, ...]) -> str:
    return cell(" | ".join(label.replace("|", "\\|") for label in labels))


def _costs(path: Path) -> pd.DataFrame:
    """The first row names the decisions, and the first column the true classes."""
    rows = read_rows(path)
    body = rows.iloc[1:, 1:].apply(
        lambda column: column.str.replace(_DECIMAL_COMMA, r"\1.", regex=True)
    )
    return body.set_axis(rows.iloc[1:, 0]).set_axis(rows.iloc[0, 1:], axis=1)


def _explain(model: Any, X: pd.DataFrame, number: int) -> None:
    if not 1 <= number <= len(X):
        raise ValueError(f"--explain takes a row from 1 to {len(X)}, got {number}.")
    show("  node   path")
    for step in model.explain(X.iloc[[number - 1]]).itertuples():
        chosen, other = (printable(", ".join(side), 60) for side in (step.chosen, step.other))
        if step.name in model.hierarchy_.given_names.values():
            chosen = f"{printable(step.name, 60)}: {chosen}"
        clues = f"  {printable(step.clues, 200)}" if getattr(step, "clues", "") else ""
        show(f"{step.probability:6.3f} {step.cumulative:6.3f}  {chosen}  (not {other}){clues}")
