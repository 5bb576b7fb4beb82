"""`nd-automl show`: a run's tree and scores."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from nd_automl.cli.output import show
from nd_automl.persistence import load, read_recipe
from nd_automl.report import sentences
from nd_automl.report.sentences import within
from nd_automl.tree.drawing import printable

_IN_JSON = (
    "rows",
    "features",
    "classes",
    "class_rows",
    "tree",
    "trials",
    "metric",
    "best_score",
    "test",
    "flat",
    "groups",
    "notes",
)
# Format 1 has none of these.
_IF_FOUND = (
    "baseline",
    "time",
    "audit",
    "capped",
    "sets",
    "levels",
    "constraint_cost",
    "disagreements",
    "predict_ms",
)
_OF_NODES = ("name", "support")
_MOST_DISAGREEMENTS = 5


def run(args: Namespace) -> None:
    found = read_recipe(args.run).get("findings")
    present(load(args.run), found, Path(args.run), args.json, args.collapse)


def present(
    model: Any, found: dict[str, Any] | None, path: Path, as_json: bool, collapse: float = 0.0
) -> None:
    if found is None:
        raise ValueError(f"{path} was not written by nd-automl fit.")
    if as_json:
        shown = {key: found[key] for key in _IN_JSON} | {key: found.get(key) for key in _IF_FOUND}
        nodes = [{key: node.get(key) for key in _OF_NODES} for node in found["nodes"]]
        show(json.dumps(shown | {"nodes": nodes, "run": str(path)}))
        return
    test, flat = found["test"], found["flat"]

    def scores(own: dict[str, Any]) -> str:
        return f"accuracy {within(own, 'accuracy')}  log-loss {within(own, 'log_loss')}"

    show(f"{model.describe(collapse)}\n")
    intervals = ", with 95% intervals" * bool(test.get("accuracy_interval"))
    rows = f"{test['rows']:,} test rows that the search never saw{intervals}"
    show(f"{found['trials']} trials. On {rows}:")
    show(f"  nested dichotomy  {scores(test)}")
    show(f"  best flat model   {scores(flat)}  ({flat['learner']})")
    if baseline := found.get("baseline"):
        show(f"  class shares      {scores(baseline)}")
    if found["unseen"]:
        show(f"  {found['unseen']} of those rows have a label that training lacked.")
    _steering(found)
    for line in sentences.verdicts(found):
        show(line)
    show(f"The model in {path} is fitted {sentences.fitted(found)}.")
    if milliseconds := found.get("predict_ms"):
        show(f"It predicts one row in {milliseconds:.2f} ms.")


def _steering(found: dict[str, Any]) -> None:
    for level in found.get("levels", []):
        name = printable(level["level"], 60)
        among = f"among the {level['groups']} groups of {name}"
        guess = f"; a guess gets {level['baseline']:.4f}"
        show(f"  accuracy {within(level, 'accuracy')} {among}{guess}")
    if "grade_distance" in (test := found["test"]):
        guess = f"; a guess gets {found['baseline']['grade_distance']:.4f}"
        show(f"  mean distance {within(test, 'grade_distance')} grades{guess}")
    if cost := found.get("constraint_cost"):
        show(sentences.cost(cost))
    if disagreements := found.get("disagreements"):
        show(f"Where the data disagrees with your hierarchy ({len(disagreements)} in all):")
        for own in disagreements[:_MOST_DISAGREEMENTS]:
            show(f"  {sentences.disagreement(own)}")
