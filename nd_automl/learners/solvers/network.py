"""A small neural network, with its weights averaged over the last epochs."""

import time
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.neural_network import MLPClassifier

from nd_automl.learners import clock
from nd_automl.learners.training import Problem
from nd_automl.tags import stored


@stored("network")
@dataclass
class Network:
    layers: list[np.ndarray]
    biases: list[np.ndarray]

    def scores(self, X: Any) -> np.ndarray:
        for layer, bias in zip(self.layers[:-1], self.biases, strict=False):
            X = np.maximum(X @ layer.astype(float) + bias, 0)
        out = X @ self.layers[-1] + self.biases[-1]
        return out[:, 0] if out.shape[1] == 1 else out


def schedule(n_rows: int, epochs: int) -> tuple[int, int]:
    """The batch size, and the epochs: large data needs fewer passes."""
    batch = min(n_rows, int(np.clip(n_rows // 12, 32, 256)))
    return batch, max(4, round(epochs * min(1, (10_000 / n_rows) ** 0.6)))


def fit_mlp(
    problem: Problem,
    width: int = 128,
    depth: int = 2,
    alpha: float = 0.01,
    learning_rate: float = 0.005,
    epochs: int = 40,
) -> Network:
    batch, epochs = schedule(len(problem.y), epochs)
    model = MLPClassifier(
        (width,) * depth,
        alpha=alpha,
        batch_size=batch,
        learning_rate_init=learning_rate,
        random_state=np.random.RandomState(problem.seed),
    )
    X, classes = problem.X.astype(np.float32, copy=False), np.arange(problem.n_classes)
    mean: list[np.ndarray] = []
    start, first_kept = time.monotonic(), epochs * 2 // 3
    for epoch in range(epochs):
        with warnings.catch_warnings():
            # scikit-learn turns Ctrl-C into this warning, and would go on.
            warnings.filterwarnings("error", "Training interrupted")
            try:
                model.partial_fit(X, problem.y, sample_weight=problem.weights, classes=classes)
            except UserWarning:
                raise KeyboardInterrupt from None
        now = [*model.coefs_, *model.intercepts_]
        for array in model.coefs_:
            # Weights that decay to denormal numbers slow every product tenfold.
            np.copyto(array, 1e-10, where=np.abs(array) < 1e-10)
        if epoch == first_kept:
            mean = [array.copy() for array in now]
        for kept, array in zip(mean, now, strict=False):
            kept += (array - kept) / (epoch - first_kept + 1)
        clock.check((time.monotonic() - start) / (epoch + 1) * (epochs - epoch - 1) / 2)
    return Network(mean[: depth + 1], mean[depth + 1 :])
