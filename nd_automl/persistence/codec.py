"""Values as JSON and arrays, and back. docs/formats.md has the layout.

Reading makes only plain values, arrays, and the types that have a tag.
"""

import json
import math
import zipfile
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, timedelta
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from nd_automl import tags
from nd_automl.persistence import own_types
from nd_automl.tree.splits import group_of, members

_MODEL, _OWN = "model.json", "own.skops"
_EXACT = 2**53  # JSON's readers round larger integers

# Other types that labels have: each one's key, its parts, and what makes it from those.
_LABELS: dict[type, tuple[str, Callable[[Any], list[Any]], Callable[..., Any]]] = {
    date: ("date", lambda own: [own.isoformat()], date.fromisoformat),
    datetime: ("datetime", lambda own: [own.isoformat()], datetime.fromisoformat),
    timedelta: ("duration", lambda own: [own.days, own.seconds, own.microseconds], timedelta),
    pd.Timestamp: ("timestamp", lambda own: [own.isoformat()], pd.Timestamp),
    pd.Period: ("period", lambda own: [str(own), own.freqstr], pd.Period),
    pd.Interval: ("interval", lambda own: [own.left, own.right, own.closed], pd.Interval),
}


def write(archive: zipfile.ZipFile, value: Any) -> None:
    writer = _Writer()
    document = {"model": writer.encode(value), "objects": writer.objects}
    archive.writestr(_MODEL, json.dumps(document, separators=(",", ":"), allow_nan=False))
    for name, arrays in writer.arrays.items():
        with archive.open(f"arrays/{name}.npy", "w", force_zip64=True) as member:
            np.save(member, np.concatenate(arrays), allow_pickle=False)
    if writer.own:
        archive.writestr(_OWN, own_types.dumps(writer.own))


def read(archive: zipfile.ZipFile, trusted: Iterable[str]) -> Any:
    own = own_types.loads(archive.read(_OWN), trusted) if _OWN in archive.namelist() else []
    arrays = {
        name.removeprefix("arrays/").removesuffix(".npy"): np.lib.format.read_array(
            archive.open(name), allow_pickle=False
        )
        for name in archive.namelist()
        if name.startswith("arrays/")
    }
    document, objects = json.loads(archive.read(_MODEL)), list[Any]()

    def array(name: str, start: int, shape: list[int], order: Any) -> np.ndarray:
        return arrays[name][start : start + math.prod(shape)].reshape(shape, order=order)

    readers: dict[str, Callable[..., Any]] = {
        "tuple": lambda *items: items,
        "map": lambda *pairs: dict(pairs),
        "float": float,
        "bits": lambda places: group_of(places.tolist()),
        "scalar": lambda name, value: np.dtype(name).type(value),
        "array": array,
        "cells": lambda shape, *cells: np.fromiter(cells, object).reshape(shape),
        "sparse": _sparse,
        "object": objects.__getitem__,
        "own": own.__getitem__,
    } | {key: make for key, _, make in _LABELS.values()}

    def decode(value: Any) -> Any:
        if isinstance(value, dict):
            ((kind, parts),) = value.items()
            return readers[kind](*map(decode, parts))
        return [*map(decode, value)] if isinstance(value, list) else value

    for tag, fields in document["objects"]:
        objects.append(tags.TYPES[tag](**{name: decode(own) for name, own in fields.items()}))
    return decode(document["model"])


def _sparse(shape: list[int], *arrays: np.ndarray) -> sparse.csr_matrix:
    matrix = sparse.csr_matrix(arrays, tuple(shape))
    matrix.check_format(full_check=True)  # SciPy's products trust the indices
    return matrix


class _Writer:
    def __init__(self) -> None:
        self.objects: list[Any] = []  # each after those that it holds
        self.arrays: dict[str, list[np.ndarray]] = defaultdict(list)  # by their type's name
        self.own: list[Any] = []
        self._filled: dict[str, int] = defaultdict(int)
        self._written: dict[int, tuple[Any, Any]] = {}  # the value, so that its id stays its own

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if value is None or kind in (bool, str) or (kind is int and abs(value) < _EXACT):
            return value
        if kind is float:
            return value if math.isfinite(value) else {"float": [str(value)]}
        if kind in (list, tuple):
            items = [*map(self.encode, value)]
            return items if kind is list else {"tuple": items}
        if id(value) not in self._written:
            self._written[id(value)] = value, self._shared(value)
        return self._written[id(value)][1]

    def _shared(self, value: Any) -> Any:
        if (tag := tags.TAGS.get(type(value))) is not None:
            fields = {name: self.encode(own) for name, own in tags.arguments(value).items()}
            self.objects.append([tag, fields])
            return {"object": [len(self.objects) - 1]}
        if type(value) is int and value > 0:  # a set of classes
            return {"bits": [self.encode(np.array(members(value), np.int32))]}
        if type(value) in _LABELS:
            key, parts, _ = _LABELS[type(value)]
            return {key: self.encode(parts(value))}
        if isinstance(value, Mapping):
            return {"map": [self.encode([*pair]) for pair in value.items()]}
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            return {"scalar": [value.dtype.str, self.encode(value.item())]}
        if sparse.issparse(value):
            rows = value.tocsr()
            return {"sparse": self.encode([[*rows.shape], rows.data, rows.indices, rows.indptr])}
        if type(value) is np.ndarray:
            return self._array(value)
        self.own.append(value)
        return {"own": [len(self.own) - 1]}

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype == object:
            return {"cells": self.encode([[*array.shape], *array.ravel().tolist()])}
        name, order = array.dtype.name, "F" if np.isfortran(array) else "C"
        self.arrays[name].append(array.ravel("F" if order == "F" else "C"))
        self._filled[name] += array.size
        return {"array": [name, self._filled[name] - array.size, [*array.shape], order]}
