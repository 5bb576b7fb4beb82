"""optuna-dashboard for one run, with what its extension points cannot reach put right."""

import json
import re
from collections.abc import Callable
from functools import cache
from importlib import resources
from typing import Any

import bottle
import optuna
import optuna_dashboard
from optuna.artifacts import FileSystemArtifactStore
from optuna.storages import BaseStorage

from nd_automl.dashboard import notes
from nd_automl.dashboard.completed import COPY_OF
from nd_automl.dashboard.nodes import SHARE
from nd_automl.persistence import RunFolder
from nd_automl.report.history import what_mattered
from nd_automl.studies.attributes import unpacked
from nd_automl.studies.sitting import FIRST_NAME, comparable

# Edits of the dashboard's script, whose version is bounded. The browser tests hold each.
_EDITS = {
    # The contour takes its parameters from the completed trials, as it does its scores.
    r'(?P<before>(?P<all>\w+)=\w+\?\w+\.trials:\[\],(?P<done>\w+)=(?P=all)\.filter\(.{0,90}?"Complete"'
    r".{0,200}?const \w+=(?P<axis>\w+)\()(?P=all)(?P<between>,\w+\),\w+=(?P=axis)\()(?P=all),":
        r"\g<before>\g<done>\g<between>\g<done>,",
    # The table has a column for each setting of each learner. `settings` holds a trial's own.
    r'(of \w+\.union_search_space)(\)\{const \w+="CategoricalDistribution"!==.{0,600}?`Param )':
        r"\1.filter(p=>/^(learner|structure|assembly)$/.test(p.name))\2",
    r"(of \w+\.union_user_attrs)(\)\w+\.push\(.{0,300}?`UserAttribute )":
        r"\1.filter(a=>/^(settings|predict_ms)$/.test(a.key))\2",
}  # fmt: skip
# Two trials share the screen, where each would be as wide as its longest line.
_STYLE = """
main, main .MuiBox-root:has(pre) { min-width: 0; }
main .MuiBox-root:has(> .MuiPaper-root pre) { flex: 1 1 0; overflow-wrap: anywhere; }
main td { overflow-wrap: anywhere; }
main img[alt=tree] { max-width: 100%; }
"""


def app_for(folder: RunFolder, storage: BaseStorage) -> Any:
    app: Any = optuna_dashboard.wsgi(storage, FileSystemArtifactStore(folder.artifacts))
    routes = {(route.method, route.rule): route.callback for route in app.routes}

    def instead(method: str, rule: str, callback: Callable[..., Any]) -> None:
        app.route(rule, method, lambda **path: callback(routes[method, rule], **path))

    def listed(stock: Any) -> dict[str, Any]:
        """The copies are left out, as the contour is mended here."""
        studies = [own for own in stock()["study_summaries"] if COPY_OF not in _attrs(own)]
        return {"study_summaries": _ranked(studies, folder.settings()["study"])}

    def renamed(stock: Any, study_id: int) -> Any:
        name, attrs = (
            storage.get_study_name_from_id(study_id),
            storage.get_study_system_attrs(study_id),
        )
        attrs, answer = dict(attrs), stock(study_id=study_id)
        if "study_id" in answer:
            _carry_over(storage, study_id, answer["study_id"], attrs)
            if FIRST_NAME not in storage.get_study_user_attrs(answer["study_id"]):
                storage.set_study_user_attr(answer["study_id"], FIRST_NAME, name)
            folder.follow_renaming(name, answer["study_name"])
        return answer

    def importances(stock: Any, study_id: int) -> Any:
        """Of fifty settings that a few trials each have, the stock chart ranks the luckiest."""
        name = storage.get_study_name_from_id(study_id)
        trials = comparable(optuna.load_study(study_name=name, storage=storage))
        gaps = {own["what"]: own["gap"] for own in what_mattered([*map(unpacked, trials)])}
        if not (total := sum(filter(None, gaps.values()))):
            return stock(study_id=study_id)
        shares = [{"name": what, "importance": gap / total} for what, gap in gaps.items() if gap]
        return {"param_importances": [[own | {"distribution": ""} for own in shares]]}

    instead("GET", "/api/studies", listed)
    instead("GET", "/api/studies/<study_id:int>/param_importances", importances)
    instead("POST", "/api/studies/<study_id:int>/rename", renamed)
    app.get("/static/bundle.js")(
        lambda: bottle.HTTPResponse(script(), content_type="text/javascript")
    )
    return app


@cache
def script() -> str:
    text = resources.files(optuna_dashboard).joinpath("public/bundle.js").read_text("utf-8")
    for pattern, replacement in _EDITS.items():
        text = re.sub(pattern, replacement, text, count=1)
    style = f"Object.assign(document.createElement('style'), {{textContent: {json.dumps(_STYLE)}}})"
    return f"{text}\n;document.head.append({style});"


def _attrs(study: dict[str, Any]) -> dict[str, str]:
    return {own["key"]: own["value"] for own in study["user_attrs"]}


def _ranked(studies: list[dict[str, Any]], main: str) -> list[dict[str, Any]]:
    """The page shows the last first: the main study, and then its nodes by the loss left."""
    ranks = {}
    for study in studies:
        share = _attrs(study).get(SHARE)
        ranks[study["study_id"]] = 2.0 if study["study_name"] == main else -0.5
        if share == "null":
            ranks[study["study_id"]] = -1
            study["study_name"] = f"Not in the model: {study['study_name']}"
        elif share is not None:
            ranks[study["study_id"]] = json.loads(share)
            study["study_name"] = f"{json.loads(share):.0%} of the loss: {study['study_name']}"
    return sorted(studies, key=lambda study: (ranks[study["study_id"]], -study["study_id"]))


def _carry_over(storage: BaseStorage, old: int, new: int, attrs: dict[str, Any]) -> None:
    """Renaming makes a new study, with only the trials and notes. Their links name the old one."""
    for key, value in attrs.items():
        if "note_" not in key:
            storage.set_study_system_attr(new, key, value)
    links = re.compile(rf"(?<=\]\()(/artifacts|/dashboard/studies)/{old}/")
    for name in optuna.get_all_study_names(storage):
        study = optuna.load_study(study_name=name, storage=storage)
        for trial in [None, *study.get_trials(deepcopy=False) * (study._study_id == new)]:
            if links.search(note := notes.read(study, trial)):
                notes.save(study, trial, links.sub(rf"\1/{new}/", note))
