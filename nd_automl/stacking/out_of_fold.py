"""Every fold's validation rows end to end, and the weights that are fitted on them."""

from dataclasses import dataclass

import numpy as np

from nd_automl.evaluation import Evaluator
from nd_automl.learners import margins as arithmetic
from nd_automl.learners.calibration import Fitted, binary_curve, minimise, softmax_curve, softplus
from nd_automl.learners.specs import MARGIN_LIMIT, Learner, Source
from nd_automl.model import Recipe
from nd_automl.model.calibration import Calibration
from nd_automl.tree.splits import Split, Tree, sides

PINNED = 1e9  # a pull that holds a weight at its prior
NEGLIGIBLE = 0.03  # a term with less of the weight than this is not worth its refit
_DOUBT = 0.1  # rows. More leaves a model of separable classes unsure
_RIVALS = 48
_FREE = -30.0  # the lower bound of a bias


class OutOfFold:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.folds = range(len(evaluator.folds))
        held = evaluator.held
        self.y = np.concatenate([part.y for part in held])
        self.fold = np.repeat(self.folds, [len(part.y) for part in held])
        # Weights stand for counts of rows: repeats add no evidence, and tiny units take none away.
        self.rows = rows = np.concatenate([test for _, test in evaluator.folds])
        w = evaluator.problem.w[rows] / np.bincount(rows)[rows]
        self.w = w / min(1.0, evaluator.problem.w[evaluator.problem.w > 0].mean())
        trained = np.array([training.problem.totals > 0 for training in evaluator.trained])
        # No weight can help a row whose class its fold never saw.
        self.usable = trained[self.fold, self.y] & (self.w > 0)
        self._nodes: dict[Split, NodeRows] = {}

    def log_proba(self, source: Source) -> np.ndarray:
        return np.hstack([self.evaluator.log_proba(source, fold) for fold in self.folds])

    def probas(self, recipe: Recipe) -> list[np.ndarray]:
        return [self.evaluator.proba(recipe, fold) for fold in self.folds]

    def calibration(self, tree: Tree, probas: list[np.ndarray], trees: list[Tree]) -> Calibration:
        """From the first folds' probabilities and trees. Each row that has weight counts once."""
        proba = np.hstack(probas)
        once = np.unique(self.rows[: proba.shape[1]], return_index=True)[1]
        once = once[self.w[once] > 0]
        return Calibration.of(tree, proba[:, once], self.y[once], self.fold[once], trees)

    def node(self, split: Split) -> "NodeRows":
        if split not in self._nodes:
            if len(self._nodes) > 4 * self.evaluator.problem.n_classes:
                self._nodes.clear()
            signs = sides(split, self.evaluator.problem.n_classes)[self.y]
            fitted = np.array([t.default_margin(split) is None for t in self.evaluator.trained])
            rows = np.flatnonzero((signs != 0) & self.usable & fitted[self.fold])
            self._nodes[split] = NodeRows(self, split, rows, signs[rows], self.w[rows])
        return self._nodes[split]

    def pool(self, learners: list[Learner], prior: np.ndarray, pull: np.ndarray) -> Fitted:
        """The flat blend's weights with the lowest log-loss, pulled toward `prior`."""
        if not self.usable.any():
            return Fitted(prior, 0.0, np.diag(pull))
        logits = np.stack([self.log_proba(learner)[:, self.usable] for learner in learners])
        logits, y = logits.clip(-2 * MARGIN_LIMIT), self.y[self.usable]
        if logits.shape[1] > 3 * 2 * _RIVALS:
            logits, y = _with_few_rivals(logits, y, prior), np.zeros_like(y)
            prior, pull = np.append(prior, 1), np.append(pull, PINNED)
        curve = softmax_curve(logits, y, self.w[self.usable], _DOUBT)
        return minimise(curve, prior, pull, np.full(len(prior), 1e-3))


def _with_few_rivals(logits: np.ndarray, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """For each row: its own class first, the likeliest others, and a sample of the rest.

    One more term, whose weight must be 1, makes the sample stand for all of the rest.
    """
    _, k, n = logits.shape
    rows, guess = np.arange(n), np.tensordot(weights, logits, 1)
    guess[y, rows] = -np.inf
    likeliest = np.argpartition(-guess, _RIVALS, axis=0)[:_RIVALS]
    guess[likeliest, rows] = -np.inf
    sampled = np.random.default_rng(0).integers(k, size=(_RIVALS, n))
    offsets = np.zeros((1, 1 + 2 * _RIVALS, n))
    offsets[0, -_RIVALS:] = np.where(np.isinf(guess[sampled, rows]), -100, np.log(k / _RIVALS))
    return np.vstack([logits[:, np.vstack([y, likeliest, sampled]), rows], offsets])


@dataclass
class NodeRows:
    """The validation rows that belong to one node."""

    whole: OutOfFold
    split: Split
    rows: np.ndarray
    signs: np.ndarray
    w: np.ndarray

    def __post_init__(self) -> None:
        self._margins: dict[Source, np.ndarray] = {}

    def margins(self, source: Source) -> np.ndarray:
        if source not in self._margins:
            whole, parts = self.whole, []
            starts = np.searchsorted(whole.fold, whole.folds)
            for fold in whole.folds:
                own = self.rows[whole.fold[self.rows] == fold] - starts[fold]
                if source.flat:
                    log_proba = whole.evaluator.log_proba(source, fold)
                    parts.append(arithmetic.of_split(log_proba[:, own], self.split))
                else:
                    parts.append(
                        whole.evaluator.margins({self.split: source}, fold)[self.split][own]
                    )
            self._margins[source] = np.concatenate(parts)
        return self._margins[source]

    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Each row's log-loss."""
        return softplus(-self.signs * margins)


def fit_weights(
    nodes: list[NodeRows], sources: list[Source], prior: list[float], pull: list[float]
) -> list[float]:
    """Non-negative weights for the sources' margins, then a bias, shared by these nodes."""
    return rounded(fit_blend(nodes, sources, prior, pull).weights)


def fit_blend(
    nodes: list[NodeRows], sources: list[Source], prior: list[float], pull: list[float]
) -> Fitted:
    margins = np.array([np.concatenate([n.margins(source) for n in nodes]) for source in sources])
    if len(sources) > 1:
        margins = margins.clip(-MARGIN_LIMIT, MARGIN_LIMIT)
    signs, w = np.concatenate([n.signs for n in nodes]), np.concatenate([n.w for n in nodes])
    doubt = 0.25 / (w.sum() + 1)  # keeps the weights finite where no row is wrong
    curve = binary_curve(np.vstack([margins, np.ones(len(w))]), 0.5 + signs * (0.5 - doubt), w)
    lowest = np.array([0.0] * len(sources) + [_FREE])
    return minimise(curve, np.array(prior), np.array(pull), lowest)


def rounded(weights: np.ndarray) -> list[float]:
    return [float(f"{weight:.4g}") for weight in weights]
