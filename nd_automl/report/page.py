"""One self-contained HTML page about a model."""

import base64
import datetime
import hashlib
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2

from nd_automl.atomic import write_whole
from nd_automl.hierarchy.notes import notes_of
from nd_automl.model.fitted import capped_rows
from nd_automl.persistence import RunFolder, read_recipe
from nd_automl.report import charts, findings, history, sentences
from nd_automl.report.layout import Layout
from nd_automl.tree import drawing


def write_report(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    path: str | Path | None = None,
    flat: Any = None,
    groups: Any = None,
    dataset: str | None = None,
) -> Path:
    """Write a report and return its path.

    `source` is a run folder; or a fitted tree model, with test rows `X` and `y` that it has not
    seen and, if you like, a fitted `flat` model to show beside it. Give the test rows' `groups`,
    if they have any, for the intervals. `dataset` is a name for the title.
    """
    if isinstance(source, str | Path):
        found = read_recipe(source).get("findings")
        if found is None:
            raise ValueError(f"{source} is no run folder. Load it, and pass it with test rows.")
        found.setdefault("dataset", Path(source).resolve().name)  # format 1 kept no name
        RunFolder(source).protect(path)
        path = path or (RunFolder(source).report if Path(source).is_dir() else None)
    elif X is None or y is None:
        raise ValueError("A report on a model needs test rows: write_report(model, X, y).")
    else:
        found = gather(
            source, findings.of(source, findings.Tested.of(source, X, y, groups, flat)), X, y
        )
    path = Path(path or "report.html")
    found["dataset"] = dataset or found.get("dataset")
    write_whole(path, render(found).encode())
    return path


def gather(model: Any, tested: dict[str, Any], X: Any, y: Any) -> dict[str, Any]:
    """All that the page shows. A model with no clues of its own gets those of `X` and `y`."""
    nodes = model.node_records()
    notes = notes_of(nodes, model.hierarchy_)
    features = findings.separating_features(model, X, y)
    for (group, node), best in zip(nodes.items(), features, strict=True):
        del node["settings"]
        node.update(left=[*map(str, node["left"])], right=[*map(str, node["right"])])
        node.update(features=best, note=(note := notes.pop(group)).text, support=note.support)
        node.update(hard=note.is_hard, given=note.is_given)
    spared = len(getattr(model, "spared_rows_", ()))
    found = tested | {
        "rows": int(model.leaf_rows_.sum()) + spared,
        "spared": spared,
        "date": datetime.date.today().isoformat(),
        "capped": capped_rows(model.recipe_.assignment, model.leaf_rows_),
        "features": getattr(model, "n_features_in_", 1),
        "classes": len(model.classes_),
        "class_rows": dict(zip(map(str, model.leaves_), model.leaf_rows_.tolist(), strict=True)),
        "tree": str(model.tree_),
        "nodes": [*nodes.values()],
        "leaf_notes": {str(model.leaves_[g.bit_length() - 1]): n.text for g, n in notes.items()},
        "constraint_cost": getattr(model, "constraint_cost_", None),
    }
    if hasattr(model, "study_"):
        metric = getattr(model.scoring, "__name__", str(model.scoring))
        found |= history.of_study(model.study_) | {
            "audit": model.audit_,
            "metric": metric,
            "best_score": model.best_score_,
            "predict_ms": model.predict_ms_,
            "max_predict_ms": model.max_predict_ms,
            "exportable": model.exportable,
        }
    return found


def render(found: dict[str, Any]) -> str:
    layout, files = Layout(found), resources.files("nd_automl.report")
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nd_automl.report", ""),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"short": drawing.printable, "count": "{:,}".format}
    for words in "cost", "disagreement", "within", "mattered", "agreement":
        environment.filters[words] = getattr(sentences, words)
    script = files.joinpath("page.js").read_text("utf-8")
    return environment.get_template("page.html").render(
        found,
        layout=layout,
        pictures=_pictures(found),
        headline=sentences.headline(found["test"]),
        verdicts=sentences.verdicts(found),
        trouble=sentences.trouble(layout.trouble, layout.classes),
        legend=sentences.legend(found["nodes"]),
        fitted=sentences.fitted(found),
        weak=drawing.WEAK,
        style=files.joinpath("page.css").read_text("utf-8"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _pictures(found: dict[str, Any]) -> dict[str, str]:
    pictures = {
        "calibration": charts.calibration(found["calibration"]),
        "granularity": charts.granularity(found["granularity"]),
    }
    if not (trials := found.get("history")):
        return pictures
    metric = found["metric"]
    pictures["progress"] = charts.progress(trials, metric)
    pictures["sources"] = charts.scores_by(trials, "source", metric)
    pictures["learners"] = charts.scores_by(trials, "learner", metric)
    if timed := [trial for trial in trials if trial.get("predict_ms")]:
        chosen = found["predict_ms"], found["best_score"]
        pictures["latency"] = charts.latency(timed, metric, chosen, found["max_predict_ms"])
    if found.get("tree_map", {}).get("colours"):
        pictures["trees"] = charts.tree_map(found["tree_map"], metric)
    return pictures
