import contextlib
import io
import os
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np
import optuna
import pandas as pd
import pytest
from ConfigSpace import ConfigurationSpace
from hypothesis import settings
from sklearn.datasets import make_classification

from nd_automl.cli import main
from nd_automl.learners.catalogue import CATALOGUE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")
optuna.logging.set_verbosity(optuna.logging.ERROR)
STORED = Path(__file__).parent / "stored"
os.environ["MPLBACKEND"] = "Agg"
THOROUGH = bool(os.environ.get("ND_AUTOML_THOROUGH"))
thorough = pytest.mark.skipif(not THOROUGH, reason="slow: set ND_AUTOML_THOROUGH=1")


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and parallel workers must name the tests alike."""
    return argname if isinstance(val, bytes) else None


def blobs(n_classes=5, rows=300, features=6, seed=0, **options):
    options = {"class_sep": 1.2, "flip_y": 0} | options
    return make_classification(
        rows, features, n_informative=min(features, 8), n_redundant=0, n_classes=n_classes,
        n_clusters_per_class=1, random_state=seed, **options,
    )  # fmt: skip


@pytest.fixture(autouse=True)
def own_catalogue():
    """Learners that a test registers go with it."""
    with mock.patch.dict(CATALOGUE):
        yield


@pytest.fixture(autouse=True)
def seeded():
    """An estimator with no `random_state` draws its seed from NumPy's."""
    np.random.seed(0)


@pytest.fixture
def data():
    return blobs()


def plants(rows=120, labels=("fern", "moss", "reed", "sedge")):
    """A small table whose class can be read from two numbers and a category."""
    rng = np.random.default_rng(0)
    y = np.arange(rows) % len(labels)
    return pd.DataFrame({
        "height": (y * 3 + rng.normal(size=rows)).round(2),
        "soil": np.array(["tourbe séchée", "clay"])[(y + (rng.random(rows) < 0.1)) % 2],
        "width": (10 + y % 2 * 2 + rng.normal(size=rows)).round(2),
        "kind": np.array(labels, dtype=object)[y],
    })  # fmt: skip


TOPICS = {
    "billing": ["invoice", "refund", "charge"],
    "delivery": ["parcel", "courier", "late"],
    "login": ["password", "locked", "username"],
    "repair": ["broken", "screen", "battery"],
}


def tickets(rows=200, seed=0):
    """Free text of which one word tells the queue, beside a number that tells nothing."""
    rng = np.random.default_rng(seed)
    queues = np.array(list(TOPICS))[np.arange(rows) % 4]
    filler = ["my", "the", "is", "please", "help", "today", "again", "it", "was",
              "with", "about", "since", "urgent", "thanks"]  # fmt: skip
    texts = [
        " ".join(rng.permutation([*rng.choice(filler, 6), rng.choice(TOPICS[queue])]))
        for queue in queues
    ]
    return pd.DataFrame({"message": texts, "age": rng.normal(size=rows).round(2), "queue": queues})


def mixed(rows=400):
    """Every kind of column, with gaps, and the labels. The last rows have values that are new."""
    X, number = tickets(rows), np.arange(rows)
    rng, late = np.random.default_rng(0), number >= 0.9 * rows
    X = X.assign(
        day=pd.date_range("2024-01-01", periods=rows, freq="31h", tz="Europe/Paris"),
        code=[f"c{i % 120 + 500 * new}" for i, new in zip(number, late, strict=True)],
        zone=pd.Categorical(np.where(late, 9, (number + (rng.random(rows) < 0.3)) % 4)),
        vector=list(rng.normal(number[:, None] % 2, 1, (rows, 3))),
    )
    for step, name in enumerate(["message", "age", "day", "code", "zone", "vector"], start=11):
        X[name] = X[name].mask(number % step == 5)
    return X, X.pop("queue")


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


def cli(*words):
    """Run the command in this process."""
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(word) for word in words])
    return Outcome(code, out.buffer.getvalue().decode(), err.getvalue())


QUICK = ("--trials", 6, "--space", "fast")


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """A finished run on `plants`, which tests must not change. Its data is ../plants.csv."""
    folder = tmp_path_factory.mktemp("plants")
    plants().to_csv(folder / "plants.csv", index=False)
    assert cli("fit", folder / "plants.csv", "--out", folder / "run", *QUICK).code == 0
    return folder / "run"


def spaced(*learners, **more):
    """A search space with these learners."""
    return ConfigurationSpace({"learner": list(learners), **more})
