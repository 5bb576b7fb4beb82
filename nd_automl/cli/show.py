"""`nd-automl show`: a run's tree and scores."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

from nd_automl.cli.output import show
from nd_automl.persistence import load, read_recipe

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


def run(args: Namespace) -> None:
    present(load(args.run), read_recipe(args.run).get("findings"), Path(args.run), args.json)


def present(model: Any, found: dict[str, Any] | None, path: Path, as_json: bool) -> None:
    if found is None:
        raise ValueError(f"{path} was not written by nd-automl fit.")
    if as_json:
        show(json.dumps({key: found[key] for key in _IN_JSON} | {"run": str(path)}))
        return
    test, flat = found["test"], found["flat"]
    scores = "accuracy {accuracy:.4f}  log-loss {log_loss:.4f}".format_map
    show(f"{model.describe()}\n")
    show(f"{found['trials']} trials. On {test['rows']:,} test rows that the search never saw:")
    show(f"  nested dichotomy  {scores(test)}")
    show(f"  best flat model   {scores(flat)}  ({flat['learner']})")
    if found["unseen"]:
        show(f"  {found['unseen']} of those rows have a label that training lacked.")
    show(f"The model in {path} is fitted on all {found['rows']:,} rows of the data.")
