"""Which of a trial's attributes are packed away, where the dashboard does not print them."""

import copy
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

import optuna
from optuna.distributions import distribution_to_json, json_to_distribution
from optuna.trial import FrozenTrial

from nd_automl.packing import KEY, PIECE, packed_in, pieces
from nd_automl.space.configuration import LEAF

_BULKY = ("recipe", "node_scores", "class_losses", "support", "names", "fold_scores", "evidence")
_LINE, _LONGEST = 80, 1000  # characters of a tree: on one line, and at all
_COMMA = re.compile(r"('(?:[^']|'')*+')|,")


def packed(trial: FrozenTrial) -> FrozenTrial:
    """As it is stored. The entries of its tree's encoding mean nothing alone, so they go too."""
    trial, attrs = copy.copy(trial), trial.user_attrs
    tree = attrs.get("tree", "")
    shown, hidden = _parted(attrs, [*_BULKY, *["tree"] * (len(tree) > _LINE)])
    if _LINE < len(tree) <= _LONGEST:  # a browser breaks a line only at a space
        shown["tree"] = _COMMA.sub(lambda found: found[1] or ", ", tree)
    leaves = [name for name in trial.params if name.startswith(LEAF)]
    ranges = {name: distribution_to_json(trial.distributions[name]) for name in leaves}
    trial.params, params = _parted(trial.params, leaves)
    trial.distributions, trial.user_attrs = _parted(trial.distributions, leaves)[0], shown
    if hidden or params:
        content = {"attrs": hidden, "params": params, "distributions": ranges}
        trial.system_attrs = trial.system_attrs | pieces(content)
    return trial


def unpacked(trial: FrozenTrial) -> FrozenTrial:
    if not (content := packed_in(trial)):
        return trial
    trial, ranges = copy.copy(trial), content.get("distributions", {})
    trial.user_attrs = trial.user_attrs | content["attrs"]
    trial.params = trial.params | content.get("params", {})
    trial.distributions = trial.distributions | {n: json_to_distribution(ranges[n]) for n in ranges}
    trial.system_attrs = {k: v for k, v in trial.system_attrs.items() if not k.startswith(KEY)}
    return trial


def record(trial: Any, attrs: Mapping[str, Any]) -> None:
    """On a trial of the user's own study, where only what a database would refuse is packed."""
    is_stored = isinstance(trial, optuna.Trial)
    large = [key for key, value in attrs.items() if is_stored and len(json.dumps(value)) > PIECE]
    shown, hidden = _parted(attrs, large)
    for key, value in shown.items():
        trial.set_user_attr(key, value)
    for key, value in pieces({"attrs": hidden}).items() if hidden else ():
        trial.storage.set_trial_system_attr(trial._trial_id, key, value)


def _parted(all_: Mapping[str, Any], keys: Collection[str]) -> tuple[dict[str, Any], ...]:
    """Without these keys, and with only them."""
    keys = set(keys)
    return tuple({k: v for k, v in all_.items() if (k in keys) == has} for has in (False, True))
