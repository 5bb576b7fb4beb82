"""A small neural network."""

from nd_automl.learners.kind import Kind, Settings, Size, always
from nd_automl.learners.solvers import network


def cost(size: Size, settings: Settings) -> float:
    n, k = size.n, size.k
    batch, epochs = network.schedule(int(n) + 1, settings.get("epochs", 40))
    units = settings.get("width", 128)
    weights = units * (size.narrow + (settings.get("depth", 2) - 1) * units + k)
    return epochs * (1e-3 + n * weights * 1e-10 + n / batch * (2e-4 + weights * 8e-9))


KIND = Kind(network.fit_mlp, narrow=True, draws_columns=always, turn=3, cost=cost)
