"""Generated tables of hard shapes: the budget, peak memory and quality, each in a new process."""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from benchmarks import ledger
from nd_automl import AutoNDClassifier
from nd_automl.tables import Options, read_for_training

TEST_ROWS = 2000


def texts(classes: int, rows: int, length: int = 10) -> tuple:
    """A fifth of the words come from the class's own five, and a fifth from its family's."""
    rng, n = np.random.default_rng(0), rows + TEST_ROWS
    letters = rng.choice(list("abcdefghijklmnopqrstuvwxyz"), (20_000, 7))
    vocabulary = np.array(["".join(word[: rng.integers(3, 8)]) for word in letters], dtype=object)
    y = rng.permutation(n) % classes
    own, family = rng.integers(20_000, size=(2, classes, 5))
    picks, source = rng.integers(5, size=(n, length)), rng.random((n, length)) * length / 10
    words = np.where(source < 0.2, own[y[:, None], picks], rng.zipf(1.3, (n, length)) % 20_000)
    words = np.where((source >= 0.2) & (source < 0.4), family[y[:, None] // 10, picks], words)
    return pd.DataFrame({"text": [" ".join(row) for row in vocabulary[words]]}), y


def clusters(classes: int, rows: int) -> tuple:
    rng = np.random.default_rng(0)
    y = rng.permutation(rows + TEST_ROWS) % classes
    return rng.normal(size=(classes, 30))[y] + rng.normal(size=(len(y), 30)), y


def codes(levels: int, rows: int) -> tuple:
    """The code sets one of ten classes for 90% of the rows, so accuracy is at most 0.91."""
    rng, n = np.random.default_rng(0), rows + TEST_ROWS
    code = rng.integers(levels, size=n)
    y = np.where(rng.random(n) < 0.9, rng.integers(10, size=levels)[code], rng.integers(10, size=n))
    return pd.DataFrame({"code": [f"c{c}" for c in code], "noise": rng.normal(size=n)}), y


def wide(rows: int = 200, columns: int = 20_000) -> tuple:
    """Each of five classes is three standard deviations out in two columns."""
    rng = np.random.default_rng(0)
    y = np.arange(rows + TEST_ROWS) % 5
    X = rng.standard_normal((len(y), columns), np.float32)
    X[:, rng.choice(columns, 10, replace=False)] += 3 * (y[:, None] == np.arange(10) % 5)
    return X, y


def tfidf(with_price: bool) -> tuple:
    frame, y = texts(20, 3000, length=15)
    X = TfidfVectorizer().fit_transform(frame["text"])
    price = np.random.default_rng(0).lognormal(6, 1, (len(y), 1))
    return sparse.hstack([X, price], format="csr") if with_price else X, y


CASES = {
    "2 classes, text": (partial(texts, 2, 20_000), 10),
    "988 classes, text": (partial(texts, 988, 30_000), 60),
    "3,000 classes, text": (partial(texts, 3000, 30_000), 20),
    "5,000 classes, text": (partial(texts, 5000, 50_000), 10),
    "5,000 classes, text, a minute": (partial(texts, 5000, 50_000), 60),
    "3,000 classes, numbers": (partial(clusters, 3000, 30_000), 20),
    "5,000 classes, numbers": (partial(clusters, 5000, 50_000), 10),
    "100,000 texts of 200 words": (partial(texts, 20, 100_000, 200), 30),
    "a code of 500 levels": (partial(codes, 500, 10_000), 10),
    "a code of 10,000 levels": (partial(codes, 10_000, 100_000), 20),
    "a code of 100,000 levels": (partial(codes, 100_000, 600_000), 60),
    "200 rows, 20,000 columns": (wide, 20),
    "TF-IDF": (partial(tfidf, False), 10),
    "TF-IDF and a price": (partial(tfidf, True), 10),
}
FILES = {"CSV, 200 × 20,000": (200, 20_000), "CSV, 2,000 × 3,000": (2000, 3000)}


def measure(case: str) -> dict:
    make, budget = CASES[case]
    X, y = make()
    start = time.perf_counter()
    model = AutoNDClassifier(budget, random_state=0).fit(X[:-TEST_ROWS], y[:-TEST_ROWS])
    seconds = time.perf_counter() - start
    proba, y = model.predict_proba(X[-TEST_ROWS:]), y[-TEST_ROWS:]
    return {
        "budget": budget,
        "rows": X.shape[0] - TEST_ROWS,
        "seconds": round(seconds, 1),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, 2),
        "log_loss": round(float(-np.log(proba[np.arange(len(y)), y].clip(1e-15)).mean()), 4),
        "accuracy": round(float(np.mean(proba.argmax(axis=1) == y)), 4),
    }


def measure_reading(case: str) -> dict:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=FILES[case]).round(4)).add_prefix("x")
    frame["class"] = rng.choice(list("abc"), len(frame))
    readers = {"pandas": pd.read_csv, "ours": partial(read_for_training, options=Options())}
    found = {}
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(file := str(Path(folder) / "wide.csv"), index=False)
        for name, read in [*readers.items()] * 3:
            start = time.perf_counter()
            read(file)
            found[name] = min(found.get(name, np.inf), round(time.perf_counter() - start, 2))
    return found


def in_own_process(case: str) -> dict:
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure if case in CASES else measure_reading, case).result()


def main() -> None:
    args = ledger.parser(__doc__).parse_args()
    book = ledger.Ledger(args.results / "shapes.jsonl")
    for case in args.datasets or [*CASES, *FILES]:
        book.once(partial(in_own_process, case), case=case)


if __name__ == "__main__":
    main()
