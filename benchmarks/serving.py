"""Prediction's speed against flat models and limits, and ONNX against `predict_proba`."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks import datasets, ledger, linear, timing
from nd_automl import (
    AutoNDClassifier,
    Learner,
    NestedDichotomyClassifier,
    export_onnx,
    onnx_inputs,
    save,
)

TABLES = ["banking", "staff-department", "flights", "birds", "ames", "diamonds"]
SECONDS = 20


def split(name: str, args) -> tuple:
    if name in datasets.OPENML_IDS:
        X, y = datasets.load(name, args.data)
        train, test = datasets.holdout(y)
    else:
        X, y, count = datasets.load_table(name, args.tables)
        train, test = np.arange(count), np.arange(count, len(y))
    return X.iloc[train], y[train], X.iloc[test], y[test]


def encoded(name: str, args) -> tuple:
    X, y, new, truth = split(name, args)
    encode = linear.encoder(X).fit(X).transform
    return sparse.csr_matrix(encode(X)), y, sparse.csr_matrix(encode(new)), truth


def log_loss(model, X, y) -> float:
    truth = (model.predict_proba(X) * (model.classes_ == y[:, None])).sum(axis=1)
    return round(float(-np.log(truth.clip(1e-15)).mean()), 5)


def one_row(name: str, form: str, args) -> dict:
    X, y, new, _ = generated_numbers(300) if name == "generated" else split(name, args)
    X, new = (X.to_numpy(float), new.to_numpy(float)) if form == "array" else (X, new)
    ours = NestedDichotomyClassifier("logistic", "ward", random_state=0).fit(X, y)
    theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    times = (timing.one_row_ms(model.predict_proba, new, 300) for model in (ours, theirs))
    return {"classes": len(ours.classes_)} | dict(zip(["ours", "flat"], times, strict=True))


def generated_numbers(k: int) -> tuple:
    """Classes in families, as products and diagnoses are, with 60 training rows each."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 1.5, (k // 10, 20)).repeat(10, axis=0) + rng.normal(0, 0.9, (k, 20))
    y = rng.permutation(np.arange(70 * k) % k)
    X = pd.DataFrame(centres[y] + rng.normal(size=(len(y), 20))).add_prefix("x")
    return X[: 60 * k], y[: 60 * k], X[60 * k :], y[60 * k :]


def generated_words(k: int) -> tuple:
    """Rows of 100 terms out of 50,000: most are common, and the rest their family's or class's."""
    rng = np.random.default_rng(0)
    y, width = rng.permutation(np.arange(50 * k) % k), 50_000
    family, own = rng.integers(width, size=(k // 10, 150)), rng.integers(width, size=(k, 150))
    terms = np.hstack([
        rng.zipf(1.2, (len(y), 65)) % width,
        family[y[:, None] // 10, rng.integers(150, size=(len(y), 20))],
        own[y[:, None], rng.integers(150, size=(len(y), 15))],
    ])  # fmt: skip
    X = sparse.csr_matrix((np.ones(terms.size), terms.ravel(), np.arange(0, terms.size + 1, 100)))
    X.sum_duplicates()
    X = X.sign() / 10
    return X[: 40 * k], y[: 40 * k], X[40 * k :], y[40 * k :]


def many_classes(name: str, learner: str, args) -> dict:
    """`predict` beside the learner's own flat model. Both get the same, encoded, columns."""
    if name.startswith("generated"):
        make = generated_numbers if learner == "boosting" else generated_words
        X, y, new, truth = make(int(name.split()[1]))
    else:
        X, y, new, truth = encoded(name, args)
    if learner == "boosting":
        from lightgbm import LGBMClassifier

        X, new = X.to_numpy(), new.to_numpy()
        settings = {"n_estimators": 100, "learning_rate": 0.1, "num_leaves": 31}
        settings |= {"min_data_in_leaf": 5, "lambda_l2": 0.1, "max_delta_step": 4.0, "max_bin": 127}
        flat, node = (
            LGBMClassifier(**settings, n_jobs=1, verbose=-1),
            Learner.of(learner, **settings),
        )
    else:
        flat, node = LinearSVC(), Learner.of(learner)
    ours, found = NestedDichotomyClassifier(node, "ward", random_state=0), {}
    for key, model in ("ours", ours), ("flat", flat):
        found[f"{key}_accuracy"] = round(model.fit(X, y).score(new, truth), 4)
        found[f"{key}_ms"] = timing.batch_ms(model.predict, new)
    if learner == "boosting":  # cut the flat model down to the fewest rounds that are as accurate
        for rounds in range(5, 101, 5):
            predict = partial(flat.predict, num_iteration=rounds)
            if (accuracy := np.mean(predict(new) == truth)) >= found["ours_accuracy"]:
                break
        found |= {"rounds": rounds, "cut_accuracy": round(accuracy, 4)}
        found["cut_ms"] = timing.batch_ms(predict, new)
    return {"classes": len(ours.classes_)} | found


def solvers(name: str, args) -> dict:
    """The compiled sparse solver beside liblinear, at the nodes of one tree."""
    X, y, new, truth = encoded(name, args)
    tree, found = NestedDichotomyClassifier("sparse_linear", "ward").fit(X, y).tree_, {}
    for key, node in ("ours", "sparse_linear"), ("liblinear", LinearSVC()):
        start, model = time.perf_counter(), NestedDichotomyClassifier(node, tree, random_state=0)
        model.fit(X, y)
        found[f"{key}_seconds"] = round(time.perf_counter() - start, 2)
        found[f"{key}_accuracy"] = round(model.score(new, truth), 4)
    return found


def searched(name: str, limit: float | None, args) -> dict:
    import onnxruntime

    X, y, new, truth = split(name, args)
    start = time.perf_counter()
    try:
        model = AutoNDClassifier(SECONDS, max_predict_ms=limit, random_state=0).fit(X, y)
    except ValueError as error:
        return {"refused": str(error)}
    found = {
        "fit_seconds": round(time.perf_counter() - start, 1),
        "log_loss": log_loss(model, new, truth),
        "one_row_ms": timing.one_row_ms(model.predict_proba, new),
        "estimate_ms": model.study_.best_trial.user_attrs["predict_ms"],
    }
    if limit is not None:
        return found
    new, options = new[:1000], onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        save(model, saved := Path(folder) / "model")
        export_onnx(model, exported := Path(folder) / "model.onnx")
        runtime = onnxruntime.InferenceSession(exported, options)
        sizes = {"megabytes": saved, "onnx_megabytes": exported}
        found |= {key: round(path.stat().st_size / 1e6, 2) for key, path in sizes.items()}
    proba = runtime.run(["probabilities"], onnx_inputs(model, new))[0]
    gaps = np.abs(proba - model.predict_proba(new)).max(axis=1)
    rows = [onnx_inputs(model, new.iloc[[i]]) for i in range(20)]
    return found | {
        "rows": len(gaps),
        "onnx_close": int((gaps <= 1e-3).sum()),
        "onnx_one_row_ms": timing.median_ms(partial(runtime.run, None), rows),
    }


def streamed(rows: int) -> dict:
    """The peak memory of `nd-automl predict` on a CSV file."""
    X, y, _, _ = generated_numbers(10)
    command = [sys.executable, "-m", "nd_automl"]
    with tempfile.TemporaryDirectory() as folder:
        data, new, run = (Path(folder) / name for name in ("data.csv", "new.csv", "run"))
        X.assign(kind=y).to_csv(data, index=False)
        header, _, body = X[:500].to_csv(index=False).partition("\n")
        with new.open("w") as file:
            file.writelines([f"{header}\n", *[body] * (rows // 500)])
        options = ["--space", "fast", "--trials", "4", "--out", run]
        subprocess.run([*command, "fit", data, *options], check=True, capture_output=True)
        start = time.perf_counter()
        child = subprocess.Popen([*command, "predict", run, new], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        return {
            "file_megabytes": round(new.stat().st_size / 1e6),
            "peak_megabytes": round(usage.ru_maxrss / 1e3),
            "seconds": round(time.perf_counter() - start, 1),
        }


def main() -> None:
    options = ledger.parser(__doc__)
    options.add_argument("--tables", type=Path, help="folder of tables")
    options.add_argument(
        "--parts", nargs="+", default=["row", "many", "solver", "search", "stream"]
    )
    args = options.parse_args()
    book, cells = ledger.Ledger(args.results / "serving.jsonl"), []
    for name in "pendigits", "letter", "mfeat-factors", "generated":
        cells += [("row", one_row, {"name": name, "form": form}) for form in ("array", "frame")]
    for name in "generated 300", *["clinc", "staff-division"] * bool(args.tables), "generated 800":
        cells.append(("many", many_classes, {"name": name, "learner": "sparse_linear"}))
    for name in "generated 200", "generated 400":
        cells.append(("many", many_classes, {"name": name, "learner": "boosting"}))
    cells += [
        ("solver", solvers, {"name": name}) for name in ["banking", "clinc"] * bool(args.tables)
    ]
    for name in args.datasets or datasets.DEVELOPMENT + TABLES * bool(args.tables):
        cells += [("search", searched, {"name": name, "limit": limit}) for limit in (None, 1.0)]
    # First, as a child process is charged with its parent's peak memory.
    for rows in (200_000, 2_000_000) if "stream" in args.parts else ():
        book.once(partial(streamed, rows), part="stream", rows=rows)
    with threadpool_limits(1):
        for part, measure, cell in cells:
            if part in args.parts:
                book.once(partial(measure, **cell, args=args), part=part, **cell)


if __name__ == "__main__":
    main()
