"""ConfigSpace files. A preset names its learners, and each learner's own file gives its ranges."""

import copy
import json
import re
from collections.abc import Callable
from importlib import resources
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import yaml
from ConfigSpace import (
    CategoricalHyperparameter,
    ConfigurationSpace,
    Constant,
)

from nd_automl.learners.catalogue import kind_of

PRESETS = ("default", "fast", "interpretable", "paper")
_PACKAGE = "nd_automl.search_spaces"
MAX_FILE_BYTES = 1_000_000
_MAX_VALUES = 200_000  # after YAML's aliases are expanded
_OWN_NAMES = ("learner", "scope", "trees", "features", "structure")


class _Loader(yaml.SafeLoader):
    """PyYAML follows YAML 1.1, in which 1e-3 is text."""


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float",
    re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"),
    [*"-+.0123456789"],
)


def load_space(space: Any = "default") -> ConfigurationSpace:
    """A complete space, from a preset's name, a JSON or YAML file, or a `ConfigurationSpace`.

    It must have a categorical `learner`. A setting is named `learner:setting`; a learner with no
    setting named gets those of its own file, and a space with no `structure` gets the usual one.
    """
    return _loaded(space, _bundled)


def as_in_format_1(space: Any) -> ConfigurationSpace:
    """What `load_space` gave in format 1, whose bundled files had other ranges and learners."""

    def bundled(name: str) -> Any:
        return old if (old := _bundled(f"format_1/{name}")).is_file() else _bundled(name)

    today = load_space(space)
    return _loaded(next((name for name in PRESETS if load_space(name) == today), space), bundled)


def _loaded(space: Any, bundled: Callable[[str], Any]) -> ConfigurationSpace:
    if isinstance(space, str) and space in PRESETS:
        space = bundled(space)
    data = _as_dict(space)
    given = {entry["name"]: entry for entry in data["hyperparameters"]}
    if "learner" not in given:
        raise ValueError(f"A space needs a categorical named 'learner'; this has {list(given)}.")
    names = (
        given["learner"].get("choices")
        or given["learner"].get("sequence")
        or [given["learner"].get("value")]
    )
    if given["learner"]["type"] == "constant":  # conditions need a parent with choices
        given["learner"].clear()
        given["learner"].update(
            name="learner", type="categorical", choices=names, default_value=names[0]
        )
    owners = {name.partition(":")[0] for name in given}
    if strays := sorted(owners - {*names, *_OWN_NAMES, "tree"}):
        raise ValueError(
            f"These names are none of the space's learners, nor one of {_OWN_NAMES}: {strays}. "
            "Name a learner's setting like 'svm:C'."
        )
    for name in names:
        kind = kind_of(name)
        own = kind.space if kind.factory else bundled(f"learners/{name}")
        if name not in owners and own is not None:
            _merge(data, _prefixed(_as_dict(own), f"{name}:"))
    if "structure" not in given:
        _merge(data, _as_dict(bundled("structure")))
    _tie_settings_to_learners(data, names)
    return ConfigurationSpace.from_serialized_dict(data)


def choices(space: ConfigurationSpace, name: str) -> list[Any]:
    parameter = space.get(name)
    if isinstance(parameter, CategoricalHyperparameter):
        return list(parameter.choices)
    return (
        [parameter.value]
        if isinstance(parameter, Constant)
        else [*getattr(parameter, "sequence", ())]
    )


def _bundled(name: str) -> Any:
    # Python started in a clone imports the clone, where the files lie beside the package.
    if find_spec(_PACKAGE) is None:
        return Path(__file__).parents[2] / "search_spaces" / f"{name}.yaml"
    return resources.files(_PACKAGE).joinpath(f"{name}.yaml")


def _as_dict(source: Any) -> dict[str, Any]:
    if isinstance(source, ConfigurationSpace):
        return copy.deepcopy(source.to_serialized_dict())
    file = Path(source) if isinstance(source, str) else source
    if not hasattr(file, "is_file") or not file.is_file():
        raise ValueError(
            f"space must be a file, a ConfigurationSpace or one of {', '.join(PRESETS)}; "
            f"got {source!r}."
        )
    with file.open("rb") as stream:
        content = stream.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise ValueError(f"{file} is over the limit of {MAX_FILE_BYTES:,} bytes for a space.")
    try:
        data = json.loads(content) if file.name.endswith(".json") else yaml.load(content, _Loader)
        _check_expanded_size(data)
        space = ConfigurationSpace.from_serialized_dict(json.loads(json.dumps(data)))
    except Exception as error:  # ConfigSpace raises many kinds for a malformed file
        raise ValueError(f"{file} is not a ConfigSpace file: {error}") from None
    return space.to_serialized_dict()


def _check_expanded_size(data: Any) -> None:
    values = [data]
    for value in values:
        if isinstance(value, dict | list):
            values.extend(value.values() if isinstance(value, dict) else value)
        if len(values) > _MAX_VALUES:
            raise ValueError(f"it is over the limit of {_MAX_VALUES:,} values")


def _prefixed(data: Any, prefix: str) -> Any:
    if isinstance(data, list):
        return [_prefixed(item, prefix) for item in data]
    if not isinstance(data, dict):
        return data
    naming = ("name", "child", "parent", "left", "right")
    return {
        key: prefix + value
        if key in naming and isinstance(value, str)
        else _prefixed(value, prefix)
        for key, value in data.items()
    }


def _merge(data: dict[str, Any], other: dict[str, Any]) -> None:
    for part in ("hyperparameters", "conditions", "forbiddens"):
        data[part] += other[part]


def _tie_settings_to_learners(data: dict[str, Any], learners: list[str]) -> None:
    # A setting that has a condition already follows its parent.
    tied = {condition["child"] for condition in data["conditions"]}
    for entry in data["hyperparameters"]:
        owner = entry["name"].partition(":")[0]
        if owner in learners and entry["name"] not in tied:
            condition = {"type": "EQ", "child": entry["name"], "parent": "learner", "value": owner}
            data["conditions"].append(condition)
