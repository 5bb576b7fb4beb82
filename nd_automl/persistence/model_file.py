"""A model as one skops file, with its recipe inside as plain JSON. Loading runs no code from it."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import skops.io
from sklearn.utils.validation import check_is_fitted
from skops.io.exceptions import UntrustedTypesFoundException

from nd_automl.classifiers import ECOCClassifier, NestedDichotomyClassifier, NestedDichotomyEnsemble
from nd_automl.hierarchy import Hierarchy
from nd_automl.model import Recipe
from nd_automl.persistence.atomic import write_whole
from nd_automl.persistence.trusted import HOMES, TRUSTED
from nd_automl.search import AutoNDClassifier

FORMAT = 2
MODEL = "model.skops"
RECIPE = "recipe.json"

_KINDS = {
    kind.__name__: kind
    for kind in (
        AutoNDClassifier,
        ECOCClassifier,
        NestedDichotomyClassifier,
        NestedDichotomyEnsemble,
    )
}
_LIBRARIES = (
    "nd-automl",
    "numpy",
    "scipy",
    "pandas",
    "scikit-learn",
    "lightgbm",
    "skops",
    "optuna",
)
_SEARCH_RESULTS = ("best_score_", "interrupted_", "constraint_cost_", "spared_rows_")


def save(model: Any, path: str | Path, *, extras: Mapping[str, Any] | None = None) -> None:
    """Write a fitted model. A failed write leaves the previous file whole.

    `extras` are JSON values to store with the recipe. A search's study and storage are not saved.
    """
    if type(model) not in _KINDS.values():
        raise TypeError(f"save takes one of {', '.join(_KINDS)}; got {type(model).__name__}.")
    check_is_fitted(model)
    packed = skops.io.dumps(_state(model), compression=zipfile.ZIP_DEFLATED, compresslevel=1)
    buffer = io.BytesIO(packed)
    with zipfile.ZipFile(buffer, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(RECIPE, json.dumps(_recipe(model) | dict(extras or {}), default=str))
    write_whole(Path(path), buffer.getvalue())


def load(path: str | Path, *, trusted: Iterable[str | type] = ()) -> Any:
    """Read a model from its file or run folder. `trusted` adds types, for learners of your own."""
    file = _model_file(path)
    written = read_recipe(file)["format"]
    added = [t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in trusted]
    try:
        content = _from_format_1(file) if written == 1 else file.read_bytes()
        return _restore(skops.io.loads(content, trusted=[*TRUSTED, *added]))
    except UntrustedTypesFoundException:
        foreign = sorted(set(skops.io.get_untrusted_types(data=content)) - {*TRUSTED, *added})
        raise ValueError(
            f"{file} holds types that are not trusted: {foreign}. If you made this file, pass "
            "them to load(path, trusted=[...])."
        ) from None
    except Exception as error:  # a damaged archive fails in many ways
        raise ValueError(f"{file} is damaged, or is not a model of ours: {error!r}") from None


def read_recipe(path: str | Path) -> dict[str, Any]:
    """The tree, learners, settings, columns and library versions, without loading the model."""
    file = _model_file(path)
    with file.open("rb") as stream:
        try:
            recipe = json.loads(zipfile.ZipFile(stream).read(RECIPE))
            written = int(recipe["format"])
        except Exception as error:
            raise ValueError(f"{file} is damaged, or is not a model of ours: {error}") from None
    if written > FORMAT:
        raise ValueError(f"{file} has format {written}, and this release reads {FORMAT}. Upgrade.")
    return recipe


def from_recipe(recipe: Mapping[str, Any]) -> NestedDichotomyClassifier:
    """The unfitted classifier that a recipe describes, to fit again with today's libraries."""
    if "nodes" not in recipe:
        raise ValueError(f"Only a single tree has a recipe to refit; this is a {recipe['kind']}.")
    options = dict(recipe["options"])
    if isinstance(options["class_weight"], list):
        options["class_weight"] = dict(options["class_weight"])
    options["column_kinds"] = dict(options.get("column_kinds", [])) or None
    options |= Hierarchy.from_json(recipe["labels"], options).options
    return NestedDichotomyClassifier.from_recipe(
        Recipe.from_json(dict(recipe)), recipe["labels"], **options
    )


def _from_format_1(file: Path) -> bytes:
    """The archive, with our types named by the modules that hold them now."""

    def moved(entry: dict[str, Any]) -> dict[str, Any]:
        name, module = entry.get("__class__"), entry.get("__module__")
        is_ours = isinstance(module, str) and module.startswith("nd_automl.")
        return entry | {"__module__": HOMES[name]} if is_ours and name in HOMES else entry

    buffer = io.BytesIO()
    with zipfile.ZipFile(file) as old, zipfile.ZipFile(buffer, "w") as new:
        for member in old.namelist():
            content = old.read(member)
            if member == "schema.json":
                content = json.dumps(json.loads(content, object_hook=moved)).encode()
            new.writestr(member, content)
    return buffer.getvalue()


def _model_file(path: str | Path) -> Path:
    path = Path(path)
    if path.is_dir() and not (path / MODEL).exists():
        raise FileNotFoundError(f"{path} holds no model. If its search was stopped, run fit again.")
    return path / MODEL if path.is_dir() else path


def _recipe(model: Any) -> dict[str, Any]:
    kind, model = type(model).__name__, getattr(model, "best_estimator_", model)
    recipe = {
        "format": FORMAT,
        "kind": kind,
        "versions": {name: version(name) for name in _LIBRARIES},
        "columns": model._columns,
    }
    if isinstance(model, NestedDichotomyEnsemble):
        return recipe | {"trees": [*map(str, model.trees_)], "estimator": str(model.estimator)}
    if isinstance(model, ECOCClassifier):
        return recipe | {"code": model.code_.tolist(), "estimator": str(model.estimator)}
    weights = model.class_weight
    if isinstance(weights, Mapping):
        weights = [[label, float(weights[label])] for label in model.leaves_ if label in weights]
    options = {"inference": model.inference, "class_weight": weights, "random_state": model.seed_}
    options["column_kinds"] = list((model.column_kinds or {}).items())
    options |= model.hierarchy_.to_json()
    return (
        recipe
        | model.recipe_.to_json(model.leaves_)
        | {"labels": model.leaves_, "options": options}
    )


def _state(model: Any) -> dict[str, Any]:
    """Mappings become pairs, as skops keeps only keys that are plain text."""
    state = dict(vars(model))
    if isinstance(model, AutoNDClassifier):
        simple = str | int | float | None
        state = {k: v for k, v in model.get_params(deep=False).items() if isinstance(v, simple)}
        state.pop("storage", None)
        state |= {name: getattr(model, name) for name in _SEARCH_RESULTS if hasattr(model, name)}
        state |= {
            "class_weight": model.class_weight,
            "column_kinds": model.column_kinds,
            "best": _state(model.best_estimator_),
        }
    elif not isinstance(state["random_state"], int | None):
        state["random_state"] = model.seed_
    if isinstance(model, NestedDichotomyClassifier):
        # skops would write a pool out again for each node that uses it.
        stored = model.recipe_.to_json(model.leaves_)
        if not any("estimator" in learner for learner in stored["learners"]):
            state["recipe_"] = json.dumps(stored)
    if "hierarchy_" in state:  # it stands for the frame or the file that was given
        hierarchy = state.pop("hierarchy_")
        state["hierarchy_"] = json.dumps([[*map(str, hierarchy.labels)], hierarchy.to_json()])
    state = {name: value for name, value in state.items() if name not in ("taxonomy", "order")}
    pairs = {
        name: list(state.pop(name).items())
        for name in ("estimator", "class_weight", "column_kinds", "column_kinds_")
        if isinstance(state.get(name), Mapping)
    }
    return {"kind": type(model).__name__, "state": state, "pairs": pairs}


def _restore(saved: dict[str, Any]) -> Any:
    model: Any = _KINDS[saved["kind"]]()
    state = dict(saved["state"])
    if isinstance(model, AutoNDClassifier):
        model._adopt(_restore(state.pop("best")))
        state = model.hierarchy_.options | {"constraint_cost_": None, "spared_rows_": ()} | state
    elif not isinstance(model, ECOCClassifier):
        labels, stored = json.loads(state.get("hierarchy_", "[[], {}]"))  # format 1 had none
        state["hierarchy_"] = Hierarchy.from_json(state.get("leaves_", labels), stored)
        state = state["hierarchy_"].options | {"support_": []} | state
    if isinstance(state.get("recipe_"), str):
        state["recipe_"] = Recipe.from_json(json.loads(state["recipe_"]))
    vars(model).update(state, **{name: dict(pairs) for name, pairs in saved["pairs"].items()})
    return model
