"""A space without some choices of one hyperparameter, and without all that hung on them."""

import copy
from collections.abc import Collection
from typing import Any

from ConfigSpace import ConfigurationSpace
from ConfigSpace.exceptions import ForbiddenValueError

from nd_automl.space.files import choices

Clause = dict[str, Any]  # a condition or a forbidden clause, as ConfigSpace writes it


def narrowed(space: ConfigurationSpace, name: str, *unwanted: str) -> ConfigurationSpace:
    kept = [choice for choice in choices(space, name) if choice not in unwanted]
    if not 0 < len(kept) < len(choices(space, name)):
        return space
    data = space.to_serialized_dict()
    entry = next(item for item in data["hyperparameters"] if item["name"] == name)
    if weights := entry.get("weights"):
        weights = [weights[entry["choices"].index(choice)] for choice in kept]
        entry["weights"] = weights if any(weights) else None
    entry["choices" if "choices" in entry else "sequence"] = kept

    gone: set[str] = set()
    for child in space:  # parents come first
        own = [clause for clause in data["conditions"] if clause["child"] == child]
        if not all(_possible(clause, name, kept, gone) for clause in own):
            gone.add(child)
    data["hyperparameters"] = [own for own in data["hyperparameters"] if own["name"] not in gone]
    for part in "conditions", "forbiddens":
        data[part] = [*filter(None, (_possible(clause, name, kept, gone) for clause in data[part]))]

    for default in sorted(kept, key=lambda choice: choice != entry["default_value"]):
        entry["default_value"] = default
        try:
            return ConfigurationSpace.from_serialized_dict(copy.deepcopy(data))
        except ForbiddenValueError:
            continue
    raise ValueError(f"This host can use only {name} in {kept}, which the space's defaults forbid.")


def _possible(clause: Clause, name: str, kept: list[Any], gone: Collection[str]) -> Clause | None:
    """What is left of the clause, or None if it can never hold."""
    if key := next((key for key in ("conditions", "clauses") if key in clause), None):
        parts = [_possible(part, name, kept, gone) for part in clause[key]]
        if not any(parts) or (clause["type"] == "AND" and not all(parts)):
            return None
        left = [*filter(None, parts)]
        return clause | {key: left} if left[1:] else left[0]
    subjects = {clause.get(key) for key in ("parent", "name", "left", "right")}
    if subjects & set(gone):
        return None
    if name not in subjects or clause["type"] not in ("EQ", "EQUALS", "NEQ", "IN"):
        return clause
    named = clause["values"] if clause["type"] == "IN" else [clause["value"]]
    values = [choice for choice in kept if (choice in named) != (clause["type"] == "NEQ")]
    if not values or clause["type"] in ("EQ", "EQUALS"):
        return clause if values else None
    return {k: v for k, v in clause.items() if k != "value"} | {"type": "IN", "values": values}
