"""Where the data disagrees with a taxonomy or an order."""

from typing import Any

import numpy as np

from nd_automl.hierarchy.hierarchy import Hierarchy
from nd_automl.tree.splits import members

COLUMNS = ["class", "level", "group", "to_own", "rival", "to_rival", "rows"]
_LEAST_SHARE = 0.01  # of a class's probability; less is no confusion to speak of
_CLEAR_Z = 2.0  # standard errors


def disagreements(hierarchy: Hierarchy, proba: np.ndarray, y: np.ndarray) -> list[dict[str, Any]]:
    """The classes whose rows give clearly more probability to another group than to the rest of
    their own, worst first. In an order, a class's own are its two neighbours, and any other class
    is a rival. `proba` has shape (classes, rows), and its rows did not fit the model."""
    labels, found = hierarchy.labels, []
    levels = {
        level: (list(groups), [members(group) for group in groups.values()])
        for level, groups in hierarchy.levels.items()
    }
    if not (levels or hierarchy.order):
        return []
    for index in np.flatnonzero(np.bincount(y) > 1).tolist():
        others = proba[:, y == index] * (np.arange(len(labels)) != index)[:, None]
        contests = []
        for level, (names, groups) in levels.items():
            home = next(number for number, classes in enumerate(groups) if index in classes)
            if groups[home][1:]:
                masses = np.array([others[classes].sum(axis=0) for classes in groups])
                contests.append((level, names[home], masses[home], names, masses))
        if order := hierarchy.constraint.order:
            place = order.index(index)
            near = others[list(order[max(place - 1, 0) : place + 2])].sum(axis=0)
            contests.append(("order", "its neighbours", near, labels, others))
        for level, group, own, names, masses in contests:
            rival = int(masses.sum(axis=1).argmax())
            excess = masses[rival] - own
            noise = _CLEAR_Z * excess.std(ddof=1) / len(excess) ** 0.5
            if excess.mean() > max(noise, _LEAST_SHARE):
                to_own, to_rival = (round(float(mass.mean()), 4) for mass in (own, masses[rival]))
                row = labels[index], level, group, to_own, names[rival], to_rival, len(own)
                found.append(dict(zip(COLUMNS, row, strict=True)))
    return sorted(found, key=lambda row: row["to_own"] - row["to_rival"])
