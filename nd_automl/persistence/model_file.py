"""A model as one zip file of JSON and arrays. Loading runs no code from it."""

import json
import zipfile
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nd_automl.atomic import replacing
from nd_automl.classifiers import ECOCClassifier, NestedDichotomyClassifier, NestedDichotomyEnsemble
from nd_automl.hierarchy import Hierarchy
from nd_automl.model import Recipe
from nd_automl.persistence import codec, format_1, own_types, states

FORMAT = 2
MODEL = "model.skops"  # users' scripts name this file, so it keeps its name in every format
RECIPE = "recipe.json"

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


def save(model: Any, path: str | Path, *, extras: Mapping[str, Any] | None = None) -> None:
    """Write a fitted model, or a pipeline that ends in one. A failed write changes nothing.

    `extras` are JSON values to store with the recipe. A search's study and storage are not saved.
    """
    if type(last := states.classifier_in(model)) not in states.KINDS.values():
        kinds = ", ".join(kind.__name__ for kind in states.KINDS.values())
        raise TypeError(
            f"save takes one of {kinds}, or a Pipeline that ends in one; got {type(last).__name__}."
        )
    check_is_fitted(last)
    recipe = _recipe(last) | dict(extras or {})
    if isinstance(model, Pipeline):
        recipe["steps"] = [name for name, _ in model.steps]
    with (
        replacing(Path(path)) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr(RECIPE, json.dumps(recipe, default=str))
        codec.write(archive, states.state_of(model))


def load(path: str | Path, *, trusted: Iterable[str | type] = ()) -> Any:
    """Read a model from its file or run folder. `trusted` adds types, for learners of your own."""
    file = _model_file(path)
    read = format_1.read if read_recipe(file)["format"] == 1 else codec.read
    try:
        with zipfile.ZipFile(file) as archive:
            return states.restored(read(archive, [*map(own_types.name_of, trusted)]))
    except own_types.Untrusted as error:
        raise ValueError(
            f"{file} holds types that are not trusted: {error}. If you made this file, pass "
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
    if "steps" in recipe:
        raise ValueError(
            f"A recipe lacks its pipeline's earlier steps, {recipe['steps'][:-1]}. To refit the "
            "last one alone, remove the key 'steps'."
        )
    options = dict(recipe["options"])
    if isinstance(options["class_weight"], list):
        options["class_weight"] = dict(options["class_weight"])
    options["column_kinds"] = dict(options.get("column_kinds", [])) or None
    options |= Hierarchy.from_json(recipe["labels"], options).options
    return NestedDichotomyClassifier.from_recipe(
        Recipe.from_json(dict(recipe)), recipe["labels"], **options
    )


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
        | {"tree": model.tree_.to_newick(), "labels": model.leaves_, "options": options}
    )
