"""What is kept of each of our estimators: its kind, and its attributes by name."""

import copy
from typing import Any

from sklearn.pipeline import Pipeline

from nd_automl.classifiers import ECOCClassifier, NestedDichotomyClassifier, NestedDichotomyEnsemble
from nd_automl.search.auto import AutoNDClassifier

KINDS = {
    "auto": AutoNDClassifier,
    "single": NestedDichotomyClassifier,
    "ensemble": NestedDichotomyEnsemble,
    "ecoc": ECOCClassifier,
}
_SEARCH_RESULTS = (
    "best_score_",
    "interrupted_",
    "constraint_cost_",
    "spared_rows_",
    "predict_ms_",
    "audit_",
)


def classifier_in(model: Any) -> Any:
    """A pipeline's last step."""
    return classifier_in(model.steps[-1][1]) if isinstance(model, Pipeline) else model


def state_of(model: Any) -> dict[str, Any]:
    if isinstance(model, Pipeline):
        *steps, (name, last) = model.steps
        head = copy.copy(model)
        head.steps = [*steps, (name, "passthrough")]
        return {"kind": "pipeline", "head": head, "last": state_of(last)}
    kind = next(name for name, own in KINDS.items() if type(model) is own)
    if isinstance(model, AutoNDClassifier):
        simple = str | int | float | None
        state: dict[str, Any] = {
            k: v for k, v in model.get_params(deep=False).items() if isinstance(v, simple)
        }
        state.pop("storage", None)
        kept = ("class_weight", "column_kinds", *_SEARCH_RESULTS)
        state |= {name: getattr(model, name) for name in kept}
        state["best"] = state_of(model.best_estimator_)
    else:
        state = dict(vars(model))
        if not isinstance(state["random_state"], int | None):
            state["random_state"] = model.seed_
    # The fitted hierarchy stands for the frame or the file that was given.
    return {k: v for k, v in state.items() if k not in ("taxonomy", "order")} | {"kind": kind}


def restored(state: dict[str, Any]) -> Any:
    state = dict(state)
    if (kind := state.pop("kind")) == "pipeline":
        steps = state["head"].steps
        steps[-1] = steps[-1][0], restored(state["last"])
        return state["head"]
    model: Any = KINDS[kind]()
    if isinstance(model, AutoNDClassifier):
        state.setdefault("audit_", None)  # format 1 had no checks
        model._adopt(restored(state.pop("best")))
    vars(model).update(state)
    if hasattr(model, "hierarchy_"):
        vars(model).update(model.hierarchy_.options)
    return model
