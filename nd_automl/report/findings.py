"""What a report shows about a model, measured on test rows and kept as plain JSON values."""

from typing import Any

import numpy as np
import pandas as pd

from nd_automl.columns import kinds
from nd_automl.evaluation.scoring import row_log_loss
from nd_automl.hierarchy import Hierarchy
from nd_automl.hierarchy.disagreement import disagreements
from nd_automl.learners.training import Problem
from nd_automl.model import inference
from nd_automl.model.clues import Clues
from nd_automl.model.dataset import check_features
from nd_automl.tree import Tree
from nd_automl.tree.splits import children, in_reading_order, leaf_order, members, walk

_CONFIDENCES = (0.8, 0.9, 0.95, 0.99)
_MAX_CUTS = 40


def _codes(labels: list[Any], y: Any) -> np.ndarray:
    """Class indices, with -1 for a label that the model has never seen."""
    return pd.Index([*map(str, labels)]).get_indexer([*map(str, np.asarray(y).ravel().tolist())])


def test_scores(proba: np.ndarray, labels: list[Any], y: Any, tilt: Any = 1) -> dict[str, float]:
    """Accuracy and log-loss from probabilities of shape (k, n). An unseen label is a miss."""
    codes = _codes(labels, y)
    with_unseen = np.vstack([proba, np.zeros(proba.shape[1])])
    return {
        "accuracy": float(np.mean((proba * tilt).argmax(axis=0) == codes)),
        "log_loss": float(row_log_loss(with_unseen, codes % len(with_unseen)).mean()),
    }


def on_test_rows(model: Any, X: Any, y: Any, flat: Any = None) -> dict[str, Any]:
    found = of_proba(model, model.prediction(X).proba, y)
    if flat is not None:
        name = flat.recipe_.nodes[0].family if hasattr(flat, "recipe_") else type(flat).__name__
        found["flat"] = of_flat(flat.predict_proba(X), flat.classes_, y, name)
        found["flat"]["accuracy"] = float(
            np.mean(np.ravel(y).astype(str) == flat.predict(X).astype(str))
        )
    return found


def of_flat(
    proba: np.ndarray, classes: np.ndarray, y: Any, name: str, tilt: Any = 1
) -> dict[str, Any]:
    return test_scores(proba.T, classes.tolist(), y, tilt) | {"learner": name}


def of_proba(model: Any, proba: np.ndarray, y: Any) -> dict[str, Any]:
    """From the probabilities of the model's leaves on test rows, shape (k, n)."""
    tree, labels = model.recipe_.tree, model.leaves_
    codes = _codes(labels, y)
    known = codes >= 0
    if not known.any():
        raise ValueError(f"No test label is one of the model's classes, {labels[:10]}.")
    found = model.prediction_from(proba[:, known])
    test = test_scores(proba, labels, y, found.tilt) | {"rows": len(codes)}
    proba, codes, guesses = found.proba, codes[known], found.leaves()
    if (grades := model.hierarchy_.grades) is not None:
        test["grade_distance"] = float(np.mean(abs(grades[guesses] - grades[codes])))
    pairs, counts = np.unique([codes, guesses], axis=1, return_counts=True)
    calibrated = model.calibration_ is not None
    rows = model.calibration_.known_rows() if calibrated else (proba, codes)
    return {
        "test": test,
        "levels": _levels(model.hierarchy_, guesses, codes, len(known)),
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
    hierarchy: Hierarchy, guesses: np.ndarray, y: np.ndarray, n_rows: int
) -> list[dict[str, Any]]:
    """How often the predicted class is in the true one's group. `n_rows` has unseen labels too."""
    found: list[dict[str, Any]] = []
    for level, groups in hierarchy.levels.items():
        home = _homes(list(groups.values()))
        accuracy = float(np.sum(home[guesses] == home[y]) / n_rows)
        found.append({"level": level, "groups": len(groups), "accuracy": accuracy})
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
        X, codes = check_features(X), _codes(model.leaves_, y)
        problem = Problem(X, codes, None, None, len(model.leaves_), 0, kinds.of_table(X))
        clues = Clues.fit(problem.take(np.flatnonzero(codes >= 0)))
    return [clues.at(split) for split in in_reading_order(model.recipe_.tree)]
