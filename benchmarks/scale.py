"""The budget, peak memory and quality on large generated data. Each case has its own process."""

import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss
from threadpoolctl import threadpool_limits

from benchmarks import ledger
from nd_automl import AutoNDClassifier

TEST_ROWS = 10_000


def clusters(rows: int, classes: int) -> tuple:
    return make_classification(
        rows + TEST_ROWS, 50, n_informative=25, n_classes=classes, n_clusters_per_class=1,
        class_sep=1.5, random_state=0,
    )  # fmt: skip


def linear(rows: int, classes: int) -> tuple:
    """Logistic regression is the true model here, so it can only be matched."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows + TEST_ROWS, 50))
    logits = X @ rng.normal(0, 0.4, (50, classes))
    logits += rng.gumbel(size=logits.shape)
    return X, logits.argmax(axis=1)


def words(rows: int, classes: int, columns: int = 100_000) -> tuple:
    """Documents of 60 words, of which 10 come from their class's own 2,000."""
    rng = np.random.default_rng(0)
    n = rows + TEST_ROWS
    y = rng.integers(classes, size=n)
    topics = rng.integers(columns, size=(classes, 2000))
    own = topics[y[:, None], rng.integers(2000, size=(n, 10))]
    chosen = np.hstack([own, rng.integers(columns, size=(n, 50))]).ravel()
    X = sparse.csr_matrix((np.ones(60 * n), (np.repeat(np.arange(n), 60), chosen)), (n, columns))
    return X, y


CASES = {
    "1,000,000 rows": (partial(clusters, 1_000_000, 20), 120),
    "1,000,000 rows, linear": (partial(linear, 1_000_000, 20), 120),
    "300 classes": (partial(clusters, 30_000, 300), 120),
    "100,000 sparse columns": (partial(words, 10_000, 10), 60),
}


def measure(case: str) -> dict:
    make, budget = CASES[case]
    X, y = make()
    found = {"budget": budget}
    models = {
        "nd": AutoNDClassifier(budget, random_state=0),
        "logistic": LogisticRegression(max_iter=300),
    }
    for name, model in models.items():
        start = time.perf_counter()
        with threadpool_limits(1):
            model.fit(X[:-TEST_ROWS], y[:-TEST_ROWS])
        seconds = time.perf_counter() - start
        proba = model.predict_proba(X[-TEST_ROWS:])
        found[name] = {
            "seconds": round(seconds, 1),
            "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
            "log_loss": round(log_loss(y[-TEST_ROWS:], proba), 4),
            "accuracy": round(accuracy_score(y[-TEST_ROWS:], proba.argmax(axis=1)), 4),
        }
    return found


def in_own_process(case: str) -> dict:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure, case).result()


def main() -> None:
    args = ledger.parser(__doc__).parse_args()
    book = ledger.Ledger(args.results / "scale.jsonl")
    for case in args.datasets or CASES:
        book.once(partial(in_own_process, case), case=case)


if __name__ == "__main__":
    main()
