"""`nd-automl predict`: one row out for each row in."""

import contextlib
import itertools
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from nd_automl.atomic import replacing
from nd_automl.cli import reading
from nd_automl.cli.output import cell, say, show
from nd_automl.persistence import RunFolder, load, read_recipe
from nd_automl.tables import Options, Schema
from nd_automl.tables.sources import read_rows
from nd_automl.tree.drawing import printable

_CELLS = 1_000_000  # rows times classes, predicted and written at a time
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
    model, frames = load(args.run), _frames(schema, args.data, options)
    if args.explain is not None:
        _explain(model, frames, args.explain)
        return
    costs, step = _costs(Path(args.costs)) if args.costs else None, _CELLS // len(model.leaves_)
    batches = (X.iloc[start : start + step] for X in frames for start in range(0, len(X), step))
    with _output(args.out) as write:
        for number, X in enumerate(batches):
            table = _table(model, X, costs, args)
            write(table.to_csv(index=False, header=not number, lineterminator="\n"))


def _pieces(schema: Schema, source: str, options: Options) -> Iterator[Any]:
    """The file as it stands or, failing that, as the training file was read."""
    ways, errors = [*schema.ways_to_read(options)], []
    for way in ways if Path(source).is_file() else [{}]:  # a pipe can be read only once
        try:
            first = next(pieces := schema.in_pieces(source, replace(options, **way)))
        except ValueError as error:
            errors.append(error)
            continue
        if lines := {name: own for name, own in way.items() if name.startswith("skip")}:
            told = (f"--{name.replace('_', '-')} {own}" for name, own in lines.items())
            say(f"Read as the training file was: {', '.join(told)}.")
        return itertools.chain([first], pieces)
    # A cell's own error says most, as the file was understood up to there.
    raise max(errors, key=lambda error: (str(error).startswith("Row"), "codec" not in str(error)))


def _frames(schema: Schema, source: str, options: Options) -> Iterator[pd.DataFrame]:
    count, empty = 0, list[int]()
    for X, rows in _pieces(schema, source, options):
        count, empty = count + len(X), (empty + rows)[:20]
        yield X
    if empty:
        say(f"These rows are empty, and get no prediction: {empty}.")
    if not count:
        raise ValueError(f"{source} has no rows.")


@contextlib.contextmanager
def _output(name: str | None) -> Iterator[Callable[[str], object]]:
    if name:
        # A pipe or a device must not be replaced.
        is_plain = Path(name).is_file() or not Path(name).exists()
        with replacing(Path(name).resolve()) if is_plain else Path(name).open("wb") as file:
            yield lambda text: file.write(text.encode())
    elif sys.stdout.isatty():
        yield lambda text: show("\n".join(printable(own, 10**9) for own in text.split("\n")[:-1]))
    else:
        sys.stdout.flush()
        yield lambda text: sys.stdout.buffer.write(text.encode())


def _table(model: Any, X: pd.DataFrame, costs: Any, args: Namespace) -> pd.DataFrame:
    found = model.prediction(X)
    decisions = found.decisions(costs)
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


def _explain(model: Any, frames: Iterator[pd.DataFrame], number: int) -> None:
    count = 0
    for X in frames:
        if count < number <= (count := count + len(X)):
            break
    else:
        raise ValueError(f"--explain takes a row from 1 to {count}, got {number}.")
    show("  node   path")
    for step in model.explain(X.iloc[[number - 1 - count]]).itertuples():
        chosen, other = (printable(", ".join(side), 60) for side in (step.chosen, step.other))
        if step.name in model.hierarchy_.given_names.values():
            chosen = f"{printable(step.name, 60)}: {chosen}"
        clues = f"  {printable(step.clues, 200)}" if getattr(step, "clues", "") else ""
        show(f"{step.probability:6.3f} {step.cumulative:6.3f}  {chosen}  (not {other}){clues}")
