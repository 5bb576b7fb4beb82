"""The trees that a study tried, placed in a plane by their Robinson-Foulds distances."""

from collections import defaultdict
from typing import Any

import numpy as np
from optuna.trial import FrozenTrial
from scipy import linalg, sparse

from nd_automl.space.configuration import scope_of
from nd_automl.tree import NestedDichotomy

_MOST_TREES, _GOOD = 300, 5


def groups_of(tree: NestedDichotomy) -> set[int]:
    """Those that another tree could lack, as bits of its sorted labels."""
    return set(map(sum, tree.to_splits(tree.labels)[1:]))


def of(trials: list[FrozenTrial]) -> dict[str, Any]:
    """From completed trials. A tree has the score of its best trial that was fitted node by node;
    one that only multi-class models were shown on has none, as they do not depend on it."""
    tried = defaultdict(list)
    for trial in sorted(trials, key=lambda trial: -trial.values[0]):
        tried[trial.user_attrs.get("tree")].append(trial)
    points, groups = [], []
    for text, own in [item for item in tried.items() if item[0]][:_MOST_TREES]:
        binary = [t for t in own if "learner" in t.params and scope_of(t.params) == "binary"]
        shown = (binary or own)[0]
        groups.append(groups_of(NestedDichotomy.parse(str(text))))
        points.append({
            "score": shown.values[0] if binary else None,
            "trial": shown.number,
            "trials": len(own),
            "source": shown.user_attrs["source"],
            "learners": shown.user_attrs["learners"],
        })  # fmt: skip
    if not points:
        return {"points": [], "groups": 0}
    distances = _distances(groups)
    for point, (x, y), apart in zip(points, _scaled(distances), distances[0], strict=True):
        point.update(x=round(float(x), 3), y=round(float(y), 3), distance=int(apart))
    found = {"points": points, "groups": len(groups[0])}
    scored = [i for i, point in enumerate(points) if point["score"] is not None]
    scored.sort(key=lambda i: -points[i]["score"])
    if len(scores := [points[i]["score"] for i in scored]) > 1:
        # A hopeless tree would give all others one colour.
        found["colours"] = [
            max(scores[-1], scores[0] - 3 * (scores[0] - np.median(scores))),
            scores[0],
        ]
    if groups[0] and len(scored) >= 2 * (count := min(_GOOD, max(2, len(scored) // 2))):
        for name, some in ("good", scored[:count]), ("rest", scored[count:]):
            apart = distances[np.ix_(some, some)].sum() / len(some) / (len(some) - 1)
            found[name] = {"trees": len(some), "shared": float(1 - apart / 2 / len(groups[0]))}
    return found


def _distances(groups: list[set[int]]) -> np.ndarray:
    """The groups that one of two trees has and the other lacks."""
    numbers: dict[int, int] = {}
    columns = [numbers.setdefault(group, len(numbers)) for own in groups for group in own]
    rows = np.repeat(np.arange(len(groups)), len(groups[0]))
    has = sparse.csr_array((np.ones(len(rows)), (rows, columns)), (len(groups), len(numbers) + 1))
    return 2 * (len(groups[0]) - (has @ has.T).toarray())


def _scaled(distances: np.ndarray) -> np.ndarray:
    """Torgerson's classical scaling, to two dimensions."""
    squares = distances**2
    squares = squares - squares.mean(axis=0) - squares.mean(axis=1)[:, None] + squares.mean()
    values, vectors = linalg.eigh(-squares / 2)
    return np.pad(vectors * np.sqrt(values.clip(0)), ((0, 0), (1, 0)))[:, :-3:-1]
