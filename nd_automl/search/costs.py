"""How long a fit will take: a formula for each learner, corrected by what this machine shows."""

import math
from statistics import median

import numpy as np

from nd_automl.learners import Learner, kernels, logistic, network, sparse_linear
from nd_automl.learners.catalogue import kind_of
from nd_automl.learners.layouts import Layout
from nd_automl.learners.viewing import view_name, view_shape
from nd_automl.tree.splits import Split, members

Fit = tuple[Learner, Split | None]

_USUAL = 2.0  # the formulas are for the best case, and an untried learner is taken at this multiple
_NODE_SECONDS = 5e-4  # to calibrate and record one node of a binary trial
_MAX_WEIGHTS = 100_000_000  # classes times rows and columns, in a flat linear fit
_SCREENED_WIDTH = 30  # about what a test of significance leaves
_PATHS = 4  # the nodes at one depth that a nested model asks about a row


def _formula(learner: Learner, n: float, m: float, d: float, width: int, k: int) -> float:
    """Rough seconds to fit n rows and predict m. A row has d of its `width` columns stored."""
    get = dict(learner.settings).get
    outputs, narrow = (1 if k == 2 else k), min(width, 600 if d == width else 256)
    stored = d if d == width else 15 * d  # sparse products are that much slower for each entry
    match "sparse_linear" if learner.name == "logistic" and d != width else learner.name:
        case "sparse_linear" if k == 2:
            return 2e-4 + sparse_linear.PASSES * n * (5e-8 + d * 7e-10) + (m * d + width) * 1e-9
        case "sparse_linear" if (n + width) * k > _MAX_WEIGHTS:
            return 1e6
        case "sparse_linear":
            return 2e-3 + k * ((sparse_linear.PASSES * n + m) * (3e-9 + d * 2e-10) + width * 2e-9)
        case "naive_bayes":
            return 2e-3 + n * d * 2e-8 + m * k * (2e-8 + d * 3e-10)
        case "cosine_knn":
            return 2e-3 + n * m * (1e-8 + d * 2e-10)
        case "lda" | "fisher" | "stump":
            return 1e-3 + n * narrow * (1e-8 + narrow * 5e-11) + m * k * 3e-8 + narrow**3 * 1e-10
        case "qda":
            return 1e-3 + n * narrow * 1e-8 + k * (1e-4 + narrow**2 * ((m + 4 * narrow) * 6e-11))
        case "logistic" if k == 2 and width <= 300:
            return 5e-4 + 8 * n * width * (3e-9 + width * 3e-11)
        case "logistic" if width * k > logistic.MANY_WEIGHTS:
            return 40 * outputs * (n * (1e-8 + stored * 1e-10) + width * 1e-8)
        case "logistic":
            steps = 80 if n <= 100_000 else 36
            return steps * (2e-4 + n * outputs * (1e-8 + stored * 1e-10) + width * outputs * 6e-8)
        case "knn":
            return 2e-3 + n * m * (2e-9 + stored * 5e-11) + m * k * 4e-8
        case "svm" | "tuned_svm":
            gram = kernels.uses_gram(n, width, d != width)
            libsvm = 4e-9 + (4e-9 + stored * 3e-11 if gram else stored * 2e-10)
            once = 2e-3 + n * n * libsvm + m * (n * (3e-9 + stored * 3e-11) + k * k * 2e-8)
            # Tuning tries five widths on ten folds, and far more to select features.
            fits = 1 if learner.name == "svm" else 600 if n < 5 * width else 50
            return once * (1 + k * k / 4000) * fits
        case "kernel_ridge":
            return 1e-3 + n**3 * 8e-12 + n * (n + m) * (8e-9 + (stored + k) * 4e-11)
        case "extra_trees" | "random_forest":
            tried = width ** get("max_features", 0.5) * (
                3 if learner.name == "random_forest" else 1
            )
            logs = tried * k / 100 if get("criterion") == "entropy" else 0
            each = 4e-4 + n * math.log2(n + 2) * (tried + logs + k / 4) * 3e-9 + m * k * 3e-9
            return get("n_estimators", 100) * each
        case "boosting":
            leaves = min(get("num_leaves", 31), n / 20 + 1)
            each = 2e-5 + n * (3e-8 + d * 1e-9) + leaves * min(width, 5000) * 2e-7 + m * 4e-8
            rounds = get("n_estimators", 100)
            if get("early_stopping"):
                rounds = min(rounds, 20 + n**0.5)
            return 1e-3 + n * d * 5e-8 + rounds * outputs * each
        case "mlp":
            batch, epochs = network.schedule(int(n) + 1, get("epochs", 40))
            size = get("width", 128)
            weights = size * (narrow + (get("depth", 2) - 1) * size + k)
            return epochs * (1e-3 + n * weights * 1e-10 + n / batch * (2e-4 + weights * 8e-9))
    return 2e-3 + n * math.log2(n + 2) * d * 2e-8


class Costs:
    def __init__(self, layout: Layout, counts: np.ndarray, learn: bool) -> None:
        """`counts` holds the rows of each class."""
        self.layout = layout
        self.shares = counts / counts.sum()
        self.learn = learn  # off where the trials must not depend on the clock
        self._ratios: dict[str, list[float]] = {}
        self._split_shares: dict[Split, float] = {}

    def seconds(self, fits: list[Fit], n: float, m: float = 0) -> float:
        """To make these fits on n rows in all, and predict m rows."""
        corrections = {learner: self._correction(learner) for learner in {f[0] for f in fits}}
        return sum(self._rough(fit, n, m) * corrections[fit[0]] for fit in fits) + (
            _NODE_SECONDS * (len(fits) - 1) if m and fits else 0
        )

    def growing(self, learner: Learner) -> float:
        """The seconds to find a nested learner's trees. A fold's are shared by all its trials."""
        return learner.n_trees * len(self.shares) ** 2 * 6e-8

    def observe(self, fits: list[Fit], n: float, m: float, seconds: float) -> None:
        if self.learn and fits:
            rough = sum(self._rough(fit, n, m) for fit in fits)
            self._ratios.setdefault(fits[0][0].family, []).append(seconds / rough)

    def knows(self, learner: Learner) -> bool:
        return not self.learn or learner.family in self._ratios

    def affordable_rows(self, fits: list[Fit], n: float, m: float, seconds: float) -> float:
        """The most rows that each of one learner's fits may take, if all are to last `seconds`."""
        rows = n
        while rows > 50:
            capped = fits[0][0].with_settings(max_rows=rows)
            if self.seconds([(capped, split) for _, split in fits], n, m) <= seconds:
                break
            rows = int(rows * 0.8)
        return rows

    def _rough(self, fit: Fit, n: float, m: float) -> float:
        learner, split = fit
        k = len(self.shares)
        if split is not None:
            if split not in self._split_shares:
                self._split_shares[split] = self.shares[members(split[0] | split[1])].sum()
            return self._one(learner, n * self._split_shares[split], m, 2)
        if not learner.n_trees:
            return self._one(learner, n, m, k)
        counts = [min(2**depth, k - 2**depth) for depth in range((k - 1).bit_length())]
        nodes = sum(
            count * (2e-4 + self._one(learner, n / 2**depth, m * min(1, _PATHS / 2**depth), 2))
            for depth, count in enumerate(counts)
        )
        return learner.n_trees * (nodes + m * k * 2e-8)

    def _one(self, learner: Learner, n: float, m: float, k: int) -> float:
        settings = dict(learner.settings)
        width, stored = view_shape(self.layout, view_name(self.layout, learner))
        n = min(n, settings.get("max_rows", n), kind_of(learner.name).most_rows)
        n = max(n, k)  # a sample spares every class
        share = settings.get("features", 1)
        screening = (share < 1) * (
            1e-3 + (n * stored + width * k) * (1e-8 if stored == width else 6e-8)
        )
        if share == 0 and _SCREENED_WIDTH < width == stored:
            stored = width = _SCREENED_WIDTH
        return screening + _formula(learner, n, m, stored, width, k)

    def _correction(self, learner: Learner) -> float:
        if own := self._ratios.get(learner.family):
            return median(own[-3:])
        return max(_USUAL, median([ratios[-1] for ratios in self._ratios.values()] or [1.0]))
