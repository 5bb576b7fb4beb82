"""One self-contained HTML page about a model."""

from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from nd_automl.atomic import write_whole
from nd_automl.hierarchy.notes import notes_of
from nd_automl.model.fitted import capped_rows
from nd_automl.persistence import RunFolder, read_recipe
from nd_automl.report import charts, findings, history, sentences
from nd_automl.tree import NestedDichotomy, drawing
from nd_automl.tree.drawing import Note
from nd_automl.tree.splits import is_leaf, walk

_MAX_MATRIX = 150  # classes; beyond it only the commonest confusions are listed


def write_report(
    source: Any,
    X: Any = None,
    y: Any = None,
    *,
    path: str | Path | None = None,
    flat: Any = None,
    groups: Any = None,
) -> Path:
    """Write a report and return its path.

    `source` is a run folder; or a fitted tree model, with test rows `X` and `y` that it has not
    seen and, if you like, a fitted `flat` model to show beside it. Give the test rows' `groups`,
    if they have any, for the intervals.
    """
    if isinstance(source, str | Path):
        found = read_recipe(source).get("findings")
        if found is None:
            raise ValueError(f"{source} is no run folder. Load it, and pass it with test rows.")
        RunFolder(source).protect(path)
        path = path or (RunFolder(source).report if Path(source).is_dir() else None)
    elif X is None or y is None:
        raise ValueError("A report on a model needs test rows: write_report(model, X, y).")
    else:
        found = gather(
            source, findings.of(source, findings.Tested.of(source, X, y, groups, flat)), X, y
        )
    path = Path(path or "report.html")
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
            "metric": metric,
            "best_score": model.best_score_,
            "predict_ms": model.predict_ms_,
            "max_predict_ms": model.max_predict_ms,
            "exportable": model.exportable,
        }
    return found


def render(found: dict[str, Any]) -> str:
    labels = list(found["class_rows"])
    tree = NestedDichotomy.parse(found["tree"]).to_splits(labels)
    nodes = dict(zip((g for g, _ in walk(tree) if not is_leaf(g)), found["nodes"], strict=True))
    notes = {1 << i: Note(found.get("leaf_notes", {}).get(own, "")) for i, own in enumerate(labels)}
    for number, (group, node) in enumerate(nodes.items(), start=1):
        text, support = f"{number}. {node['note']}", node.get("support")
        notes[group] = Note(text, support, node["hard"], node.get("given", False))
    pictures = {
        "tree": drawing.svg(tree, labels, notes),
        "calibration": charts.calibration(found["calibration"]),
        "granularity": charts.granularity(found["granularity"]),
    }
    if any(note.is_weak and not note.is_given for note in notes.values()):
        pictures["collapsed"] = drawing.svg(tree, labels, notes, drawing.WEAK)
    if trials := found.get("history"):
        pictures["progress"] = charts.progress(trials, found["metric"])
        pictures["sources"] = charts.scores_by(trials, "source", found["metric"])
        pictures["learners"] = charts.scores_by(trials, "learner", found["metric"])
        if timed := [trial for trial in trials if trial.get("predict_ms")]:
            chosen = found["predict_ms"], found["best_score"]
            pictures["latency"] = charts.latency(
                timed, found["metric"], chosen, found["max_predict_ms"]
            )
    matrix = None
    if len(labels) <= _MAX_MATRIX:
        counts = np.zeros((len(labels), len(labels)), dtype=int)
        for true, predicted, count in found["confusion"]:
            counts[true, predicted] = count
        matrix = counts[np.ix_(found["order"], found["order"])].tolist()
    mistakes = sorted((c for c in found["confusion"] if c[0] != c[1]), key=lambda c: -c[2])[:10]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["short"] = drawing.printable
    environment.filters |= {
        name: getattr(sentences, name) for name in ("cost", "disagreement", "within")
    }
    template = resources.files("nd_automl.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        found,
        verdicts=sentences.verdicts(found),
        fitted=sentences.fitted(found),
        labels=labels,
        pictures=pictures,
        matrix=matrix,
        mistakes=mistakes,
        weak=drawing.WEAK,
    )
