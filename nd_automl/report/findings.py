"""What a report shows about a model, measured on test rows and kept as plain JSON values."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from nd_automl.audit.noise import Mean
from nd_automl.columns import kinds
from nd_automl.hierarchy import Hierarchy
from nd_automl.hierarchy.disagreement import disagreements
from nd_automl.learners.training import Problem, take
from nd_automl.model import inference
from nd_automl.model.clues import Clues
from nd_automl.model.dataset import check_features
from nd_automl.report.scores import Outcomes, accuracy, codes_of
from nd_automl.tree import Tree
from nd_automl.tree.splits import children, in_reading_order, leaf_order, members, walk

_CONFIDENCES = (0.8, 0.9, 0.95, 0.99)
_MAX_CUTS = 40
_FEWEST_COMPARED = 15  # rows; fewer may all be right, and show no noise


@dataclass
class Tested:
    """Test rows, and what the model and a flat one made of them."""

    proba: np.ndarray  # (leaves, rows)
    y: np.ndarray
    groups: np.ndarray | None
    totals: np.ndarray  # of each leaf, in the rows that fitted the model
    flat: np.ndarray | None = None  # as `proba`
    flat_tilt: Any = 1
    flat_name: str = ""

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, groups: Any = None, flat: Any = None) -> Self:
        named = [name for name, kind in model.column_kinds_.items() if kind == kinds.GROUP]
        if groups is None and named and named[0] in getattr(X, "columns", ()):
            groups = X[named[0]]
        groups = None if groups is None else pd.factorize(np.ravel(groups))[0]
        tested = cls(model.prediction(X).proba, np.ravel(y), groups, model.leaf_weights_)
        if flat is not None:
            tested.flat, tested.flat_name = np.zeros_like(tested.proba), family_of(flat)
            places = codes_of(model.leaves_, flat.classes_)
            tested.flat[places[places >= 0]] = flat.predict_proba(X).T[places >= 0]
            chosen = codes_of(model.leaves_, flat.predict(X))
            tested.flat_tilt = np.arange(len(tested.flat))[:, None] == chosen
        return tested

    def take(self, rows: np.ndarray) -> Self:
        flat = None if self.flat is None else self.flat[:, rows]
        groups = take(self.groups, rows)
        return replace(self, proba=self.proba[:, rows], y=self.y[rows], groups=groups, flat=flat)

    def outcomes(self, model: Any) -> Outcomes:
        tilt = model.prediction_from(self.proba).tilt
        return Outcomes.of(self.proba, codes_of(model.leaves_, self.y), self.groups, tilt)


def family_of(flat: Any) -> str:
    """Of a flat model, fitted or not."""
    spec = getattr(flat, "best_estimator_", flat)
    spec = spec.recipe_.nodes[0] if hasattr(spec, "recipe_") else getattr(spec, "estimator", None)
    spec = next(iter(spec.values())) if isinstance(spec, dict) else spec
    return getattr(spec, "family", type(flat).__name__)


def in_time(model: Any, tested: Tested, latest: np.ndarray, random: np.ndarray) -> dict[str, Any]:
    """The scores on the latest rows and on random ones, and whether the first are the test's."""
    outcomes = tested.outcomes(model)
    found: dict[str, Any] = {
        name: outcomes.take(rows).scores() | {"rows": int(rows.sum())} if rows.any() else None
        for name, rows in (("latest", latest), ("random", random))
    }
    can_tell = min(latest.sum(), random.sum()) >= _FEWEST_COMPARED
    is_worse = can_tell and outcomes.take(latest).is_worse_than(outcomes.take(random))
    is_test = bool(is_worse or not random.any())
    return found | {"is_test": is_test}


def of(model: Any, tested: Tested) -> dict[str, Any]:
    tree, labels, groups = model.recipe_.tree, model.leaves_, tested.groups
    every = codes_of(labels, tested.y)
    if not (known := every >= 0).any():
        raise ValueError(f"No test label is one of the model's classes, {labels[:10]}.")
    ours, shares = tested.outcomes(model), tested.totals / tested.totals.sum()
    guess = Outcomes.of(np.broadcast_to(shares[:, None], tested.proba.shape), every, groups)
    scores = {"test": ours.scores() | {"rows": len(every)}, "baseline": guess.beside(ours)}
    if tested.flat is not None:
        flat = Outcomes.of(tested.flat, every, groups, tested.flat_tilt)
        scores["flat"] = flat.beside(ours) | {"learner": tested.flat_name}

    found = model.prediction_from(tested.proba)
    levels = _levels(model.hierarchy_, found.leaves(), every, groups, shares)
    proba, codes, guesses = found.proba[:, known], every[known], found.leaves()[known]
    if (grades := model.hierarchy_.grades) is not None:
        middle = np.quantile(grades, 0.5, weights=shares, method="inverted_cdf")
        for name, chosen in ("test", grades[guesses]), ("baseline", middle):
            distance = Mean.of(abs(chosen - grades[codes]) * 1.0, take(groups, known))
            scores[name]["grade_distance"] = distance.value
            scores[name]["grade_distance_interval"] = distance.interval(least=0)
    pairs, counts = np.unique([codes, guesses], axis=1, return_counts=True)
    calibrated = model.calibration_ is not None
    rows = model.calibration_.known_rows() if calibrated else (proba, codes)
    return scores | {
        "levels": levels,
        "disagreements": disagreements(model.hierarchy_, *rows),
        "sets": [_sets(model, proba, codes, len(known), own) for own in _CONFIDENCES * calibrated],
        "unseen": int((~known).sum()),
        "order": leaf_order(tree),
        "confusion": np.vstack([pairs, counts]).T.tolist(),
        "calibration": _calibration(proba.max(axis=0), proba.argmax(axis=0) == codes),
        "granularity": _granularity(tree, proba, codes),
        "groups": [_groups(tree, proba, codes, confidence) for confidence in _CONFIDENCES],
    }


def _levels(
    hierarchy: Hierarchy, guesses: np.ndarray, y: np.ndarray, groups: Any, shares: np.ndarray
) -> list[dict[str, Any]]:
    """How often the predicted class is in the true one's group, and the largest group is."""
    found: list[dict[str, Any]] = []
    for level, named in hierarchy.levels.items():
        home = _homes(list(named.values()))
        true = np.where(y < 0, -1, home[y])
        baseline = float(np.mean(true == np.bincount(home, shares).argmax()))
        scores = accuracy(home[guesses] == true, groups) | {"baseline": baseline}
        found.append({"level": level, "groups": len(named)} | scores)
    return [own for own in found if own["groups"] > 1]


def _homes(groups: list[int]) -> np.ndarray:
    """The number of each class's group."""
    home = np.empty(sum(groups).bit_count(), dtype=int)
    for number, group in enumerate(groups):
        home[members(group)] = number
    return home


def _sets(
    model: Any, proba: np.ndarray, y: np.ndarray, n_rows: int, coverage: float
) -> dict[str, float]:
    sets = model.calibration_.sets(model.recipe_.tree, proba, coverage)
    return {
        "wanted": coverage,
        "coverage": float(sets[y, np.arange(len(y))].sum() / n_rows),
        "size": float(sets.sum(axis=0).mean()),
    }


def _calibration(confidence: np.ndarray, correct: np.ndarray) -> list[list[float]]:
    bins = np.minimum(confidence * 10, 9).astype(int)
    return [
        [float(confidence[rows].mean()), float(correct[rows].mean()), int(rows.sum())]
        for rows in (bins == number for number in np.unique(bins))
    ]


def _granularity(tree: Tree, proba: np.ndarray, y: np.ndarray) -> list[list[float]]:
    """Accuracy in naming the right group, as nodes are opened from the root down."""
    masses, below = inference.group_masses(tree, proba), children(tree)
    opening = [group for group, _ in sorted(walk(tree), key=lambda n: n[1]) if group in below]
    spaced = np.geomspace if len(proba) > 10 * _MAX_CUTS else np.linspace  # fine cuts are dear
    wanted = set(spaced(2, len(proba), _MAX_CUTS).round())
    cut, found = [opening[0]], []
    for group in opening:
        cut.remove(group)
        cut += below[group]
        if len(cut) in wanted:
            guess = np.argmax([masses[part] for part in cut], axis=0)
            found.append([len(cut), float(np.mean(guess == _homes(cut)[y]))])
    return found


def _groups(tree: Tree, proba: np.ndarray, y: np.ndarray, confidence: float) -> dict[str, float]:
    groups = inference.smallest_groups(tree, proba, confidence)
    return {
        "confidence": confidence,
        "coverage": float(np.mean([g >> c & 1 for g, c in zip(groups, y.tolist(), strict=True)])),
        "size": float(np.mean([group.bit_count() for group in groups])),
    }


def separating_features(model: Any, X: Any, y: Any) -> list[list[dict[str, Any]]]:
    """For each node in reading order, its clues: the model's own, or else those of these rows."""
    if (clues := model.clues_) is None:
        X, codes = check_features(X), codes_of(model.leaves_, y)
        problem = Problem(X, codes, None, None, len(model.leaves_), 0, kinds.of_table(X))
        clues = Clues.fit(problem.take(np.flatnonzero(codes >= 0)))
    return [clues.at(split) for split in in_reading_order(model.recipe_.tree)]
