"""Every command's options."""

import argparse
import csv
from typing import Any

from nd_automl import __version__

_DATA = "a CSV, TSV, ARFF, Parquet or Excel file; or sklearn:digits, or openml:32"


def _line_numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(",")]


def _labels(text: str) -> list[str]:
    return [label.strip() for label in next(csv.reader([text], skipinitialspace=True), [])]


def _reading(command: argparse.ArgumentParser, training: bool) -> None:
    add = command.add_argument_group("reading the data").add_argument
    if training:
        add("--target", metavar="COL", help="the column of classes (default: the last)")
        repeated: dict[str, Any] = {"metavar": "COL", "action": "append", "default": []}
        add("--drop", **repeated, help="leave a column out (repeatable)")
        add("--keep", **repeated, help="use a column that looks like an identifier (repeatable)")
        add("--categorical", **repeated, help="treat a column as categories (repeatable)")
        add("--text", **repeated, help="treat a column as text (repeatable)")
    add("--encoding", help="the text encoding, such as cp1252")
    add("--delimiter", metavar="CHAR", help="what parts the cells; \\t for a tab")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--header", action=argparse.BooleanOptionalAction, help="whether row 1 names the columns")
    add("--skip-rows", type=int, default=0, metavar="N", help="pass over the first N lines")
    add("--skip-lines", type=_line_numbers, default=[], metavar="N,N", help="pass over these lines")
    add("--sheet", help="the name of an Excel sheet")
    add("--date-format", metavar="FORMAT", help="for dates that are not ISO, such as %%d/%%m/%%Y")


def _splitting(command: argparse.ArgumentParser) -> None:
    section = command.add_argument_group("splitting the rows")
    add = section.add_mutually_exclusive_group().add_argument
    add("--groups", metavar="COL", help="a column whose equal rows are never split apart")
    add("--independent", action="store_true", help="look for no copies and no identifiers")
    add = section.add_mutually_exclusive_group().add_argument
    add("--time-column", metavar="COL", help="validate and test forward along this column")
    off: dict[str, Any] = {"dest": "time_column", "action": "store_false", "default": None}
    add("--no-time-column", **off, help="split at random, whatever the dates")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="nd-automl", description="Multi-class classification by nested dichotomies."
    )
    top.add_argument("--version", action="version", version=__version__)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, takes_run: bool = True) -> argparse.ArgumentParser:
        made = commands.add_parser(name, help=summary, description=summary)
        if takes_run:
            made.add_argument("run", metavar="RUN", help="a run folder that fit wrote")
        return made

    fit = command(
        "fit", "Search for a model, test it and save it. The same command resumes.", False
    )
    add = fit.add_argument
    add("data", metavar="DATA", help=_DATA)
    add(
        "--time",
        type=float,
        metavar="S",
        help="seconds in all (default: 60, unless --trials is given)",
    )
    add("--trials", type=int, metavar="N", help="finished trials over the whole run")
    add("--test", metavar="FILE", help="test rows (default: a fifth of DATA is held out)")
    add("--out", metavar="RUN", help="the run folder (default: nd-run-NAME)")
    add("--json", action="store_true", help="print one JSON object")
    add("--space", default="default", help="default, fast, interpretable, paper, or a file")
    add("--node-learners", choices=["blend", "select", "shared", "flat"], default="blend")
    add("--scoring", default="neg_log_loss", help="a scikit-learn scorer (default: neg_log_loss)")
    add(
        "--taxonomy", metavar="FILE", help="groups to keep: a column for each level, the class last"
    )
    add("--order", type=_labels, metavar="A,B,C", help="the classes from lowest to highest")
    add("--max-predict-ms", type=float, metavar="MS", help="the most that one row may take")
    add("--exportable", action="store_true", help="choose only among models that export to ONNX")
    add("--storage", metavar="URL", help="keep the study in this Optuna database")
    add("--scheduler", metavar="ADDRESS", help="fit nodes on this Dask scheduler's workers")

    predict = command("predict", "Write predictions as CSV.")
    add = predict.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("--proba", action="store_true", help="add each class's probability")
    add("--confidence", type=float, metavar="P", help="add the smallest group that holds P")
    add(
        "--coverage", type=float, metavar="P", help="add a set that holds a share P of true classes"
    )
    add("--max-groups", type=int, metavar="N", help="make that set of at most N subtrees")
    add("--costs", metavar="FILE", help="decide by least cost: true classes down, decisions across")
    add("--explain", type=int, metavar="N", help="show only the path of the Nth row")
    add("--out", metavar="FILE", help="write here, and not to stdout")

    add = command("export", "Write a run's model as ONNX.").add_argument
    add("--out", metavar="FILE", required=True, help="the .onnx file")

    add = command("show", "Print a run's tree and scores.").add_argument
    add("--collapse", type=float, default=0.0, metavar="P", help="hide groups of less support")
    add("--json", action="store_true", help="print one JSON object")
    command("report", "Write RUN/report.html.").add_argument("--out", metavar="FILE")
    add = command("dashboard", "Open a run in optuna-dashboard, on this machine only.").add_argument
    add("--port", type=int, default=8080)
    add("--storage", metavar="URL", help="the URL given to fit, if it has a password")

    compare = command("compare", "Cross-validate every method side by side.", False)
    add = compare.add_argument
    add("data", metavar="DATA", help=_DATA)
    add("--learner", default="logistic", metavar="NAME", help="default: logistic")
    add("--cv", type=int, default=5, metavar="N", help="folds (default: 5)")
    add("--random-trees", type=int, default=200, metavar="N", help="for exceedance (default: 200)")
    add("--plot", metavar="FILE", help="draw the random trees and each method, as PNG or SVG")
    add("--json", action="store_true", help="print one JSON object")

    for training in (fit, compare):
        training.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
        training.add_argument("--jobs", type=int, metavar="N", help="processes; -1 for every core")
        _splitting(training)
        _reading(training, training=True)
    _reading(predict, training=False)
    return top
