"""Can the tree be trusted? Other seeds, a planted hierarchy, and labels that are noise."""

import itertools
from functools import partial
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import linkage
from sklearn.model_selection import KFold
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger
from nd_automl import AutoNDClassifier, NestedDichotomy

SEEDS, SECONDS, GENERATED_SECONDS = range(3), 10, 3
SOYBEAN = {"60 s": {}, "fast, 24 trials": {"time_budget": None, "n_trials": 24, "space": "fast"}}
PLANTED = list(itertools.product(["even", "uneven"], [4, 20], [1.5, 3], [0.3, 1, 3]))
NOISE = [(4, 200, 10), (8, 400, 10), (8, 200, 500), (20, 2000, 20)]  # classes, rows, columns


def groups_of(tree: NestedDichotomy) -> set[frozenset]:
    return {frozenset(left + right) for left, right in tree.splits()[1:]}


def seeded(name: str, folder: Path | None, seed: int, **options: object) -> dict:
    """Each seed holds out another fifth, as `nd-automl fit --seed` does."""
    X, y = datasets.load(name, folder)
    rows = next(KFold(5, shuffle=True, random_state=seed).split(y))[0]
    rows = np.union1d(rows, np.unique(y, return_index=True)[1])  # every class stays
    table = AutoNDClassifier(**options, random_state=seed).fit(X.iloc[rows], y[rows]).node_table()
    places = {label: index for index, label in enumerate(np.unique(y))}
    groups = (sum(1 << places[label] for label in own) for own in table["left"] + table["right"])
    support = dict(zip(map(hex, groups), table["support"], strict=True))
    return {"depth": int(table["depth"].max()) + 1, "support": dict([*support.items()][1:])}


def planted(shape: str, columns: int, ratio: float, noise: float) -> dict:
    """Each node pushes its sides apart, `ratio` times as far as a node half its size does."""
    rng = np.random.default_rng(0)
    tree = NestedDichotomy.random(range(16), rng, biased=True)
    if shape == "even":
        tree = NestedDichotomy(range(16), np.arange(30).reshape(-1, 2).tolist())
    means = np.zeros((16, columns))
    for left, right in tree.splits():
        step = rng.normal(size=columns) * ratio ** np.log2(len(left + right)) / columns**0.5
        means[list(left)] += step
        means[list(right)] -= step
    y = np.repeat(np.arange(16), 60)
    X = means[y] + noise * rng.normal(size=(len(y), columns))
    centroids = X.reshape(16, 60, -1).mean(axis=1)
    found = {
        way: NestedDichotomy(range(16), linkage(centroids, way)[:, :2].astype(int).tolist())
        for way in ("ward", "average")
    }
    found["ours"] = AutoNDClassifier(GENERATED_SECONDS, random_state=0).fit(X, y).tree_
    return {way: len(groups_of(own) & groups_of(tree)) for way, own in found.items()}


def noise(classes: int, rows: int, columns: int, seed: int) -> dict:
    rng = np.random.default_rng(seed)
    shares = 1 / np.arange(1, classes + 1)
    X, y = rng.normal(size=(rows, columns)), rng.choice(classes, rows, p=shares / shares.sum())
    table = AutoNDClassifier(GENERATED_SECONDS, random_state=seed).fit(X, y).node_table()
    return {"supports": table["support"][1:].tolist()}


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--parts", nargs="+", default=["soybean", "seeds", "planted", "noise"])
    args = options.parse_args()
    book = ledger.Ledger(args.results / "hierarchy.jsonl")

    def once(part: str, case: str, seed: int, run: partial) -> None:
        if part in args.parts:
            with threadpool_limits(1):
                book.once(run, part=part, case=case, seed=seed)

    for (case, own), seed in itertools.product(SOYBEAN.items(), SEEDS):
        once("soybean", case, seed, partial(seeded, "soybean", args.data, seed, **own))
    for name, seed in itertools.product(args.datasets or datasets.OPENML_IDS, SEEDS):
        once("seeds", name, seed, partial(seeded, name, args.data, seed, time_budget=SECONDS))
    for case in PLANTED:
        once("planted", " ".join(map(str, case)), 0, partial(planted, *case))
    for case, seed in itertools.product(NOISE, SEEDS):
        once("noise", " ".join(map(str, case)), seed, partial(noise, *case, seed))


if __name__ == "__main__":
    main()
