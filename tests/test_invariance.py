"""A prediction depends on what a table says, and not on how it is written down."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone

from nd_automl import (
    AutoNDClassifier,
    ECOCClassifier,
    Learner,
    NestedDichotomyClassifier,
    NestedDichotomyEnsemble,
    load,
    save,
)
from nd_automl.heuristics.names import HEURISTICS
from nd_automl.learners.catalogue import CATALOGUE
from nd_automl.learners.views import columns
from tests.conftest import THOROUGH, blobs

few = settings(max_examples=4 if THOROUGH else 1)
X, Y = blobs(4, 260, 5)
LEARNERS = {name: Learner.of(name) for name in CATALOGUE} | {
    name: Learner.of(name, n_estimators=10) for name in ("boosting", "extra_trees", "random_forest")
}
LEARNERS["mlp"] = Learner.of("mlp", width=16)
UNITS = ["s", "ms", "us", "ns"]


def table():
    rng = np.random.default_rng(0)
    return pd.DataFrame({
        "size": np.where(rng.random(260) < 0.1, np.nan, X[:, 0]),
        "count": (3 * X[:, 1]).round().astype(int),
        "flag": X[:, 2] > 0,
        "zone": np.array([*"nesw"], dtype=object)[(Y + (rng.random(260) < 0.4)) % 4],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta((30 * X[:, 3]).round(), "D"),
        "wait": pd.to_timedelta((600 * X[:, 4]).round(), "s"),
    })  # fmt: skip


def proba(learner, train, new, y=Y[:200]):
    if learner == "search":
        model = AutoNDClassifier(None, n_trials=6, space="fast", random_state=0)
    else:
        model = NestedDichotomyClassifier(LEARNERS.get(learner, learner), "ward", random_state=0)
    return model.fit(train[:200], y).predict_proba(new[200:])


@pytest.mark.parametrize("learner", [*LEARNERS, "search"])
@few
@given(
    st.lists(st.sampled_from([1e200, 1e-200, 1e30, 1e-9, 1000, 0.01, 1]), min_size=5, max_size=5)
)
@example([1e200, 1e200, 1e200, 1, 1e-200])
def test_the_scale_of_a_column_does_not_matter(learner, scales):
    scaled = X * scales
    # Rounding can move a row across a threshold, or end a solver a step sooner.
    gaps = abs(proba(learner, scaled, scaled) - proba(learner, X, X)).max(axis=1)
    assert np.quantile(gaps, 0.9) < 2e-3


@pytest.mark.parametrize("scale", [1e200, 1e-200])
@pytest.mark.parametrize("learner", ["logistic", "sparse_linear", "extra_trees"])
def test_nor_does_the_scale_of_a_sparse_matrix(learner, scale):
    wide = sparse.hstack([X.clip(0), sparse.random(260, 1200, 0.01, random_state=0)], format="csr")
    own, expected = proba(learner, wide * scale, wide * scale), proba(learner, wide, wide)
    np.testing.assert_allclose(own, expected, atol=2e-3)


@pytest.mark.parametrize("learner", LEARNERS)
@pytest.mark.parametrize("is_large", [False, True])
def test_an_extreme_cell_gives_probabilities_and_moves_no_other_row(
    learner, is_large, monkeypatch, tmp_path
):
    if is_large:  # such tables are held in single precision
        monkeypatch.setattr(columns, "_LARGE", 100)
    save(NestedDichotomyClassifier(LEARNERS[learner], "ward").fit(X, Y), tmp_path / "model")
    model, odd = load(tmp_path / "model"), X[:20].copy()
    odd[0, 0], odd[1, 1], odd[2] = 1e300, -1e300, 1.7e308
    found = model.predict_proba(odd)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(found.sum(axis=1), 1, atol=1e-6)
    np.testing.assert_allclose(found[3:], model.predict_proba(X[3:20]), atol=1e-5)


@pytest.mark.parametrize("learner", ["search", "boosting"])
def test_an_extreme_cell_in_training_spoils_no_other_column(learner):
    odd = X.copy()
    odd[0, 0] = 1e300
    assert np.mean(proba(learner, odd, X).argmax(axis=1) == Y[200:]) > 0.5


def in_unit(frame, unit):
    return frame.astype({"day": f"M8[{unit}]", "wait": f"m8[{unit}]"})


FORMS = {
    "pandas": lambda frame: frame,
    "nullable": lambda frame: frame.convert_dtypes(),
    "pandas on Arrow": lambda frame: frame.convert_dtypes(dtype_backend="pyarrow"),
    "categories": lambda frame: frame.astype({"zone": "category"}),
    "objects": lambda frame: frame.astype(object),
    "Arrow": pa.Table.from_pandas,
    "polars": pl.from_pandas,
    "polars categories": lambda frame: pl.from_pandas(frame).cast({"zone": pl.Categorical}),
}
forms = st.tuples(st.sampled_from([*FORMS]), st.sampled_from(UNITS))


@settings(max_examples=20)
@given(forms, forms, st.sampled_from(["logistic", "extra_trees", "sparse_linear"]))
def test_nor_do_dtypes_and_time_units(trained, asked, learner):
    train, new = (FORMS[form](in_unit(table(), unit)) for form, unit in (trained, asked))
    expected = proba(learner, table(), table())
    np.testing.assert_allclose(proba(learner, train, new), expected, atol=1e-9)


@pytest.mark.parametrize("form", ["polars", "Arrow", "pandas on Arrow", "objects"])
def test_a_search_takes_any_of_those(form):
    own, labels = FORMS[form](table()), pl.Series(Y[:200])
    np.testing.assert_allclose(proba("search", own, own, labels), proba("search", table(), table()))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, np.ndarray.tolist, np.asfortranarray])
def test_an_array_is_read_as_a_frame_is(form):
    np.testing.assert_allclose(proba("qda", form(X), form(X)), proba("qda", X, X), atol=1e-9)


def tickets():
    """With two columns of each kind, and rare flags that say equally much."""
    rng, frame = np.random.default_rng(1), table()

    def noisy(levels):
        return (Y * levels // 4 + rng.integers(levels // 2, size=260)) % levels

    for name in "title", "body":
        frame[name] = [
            f"the {name} is w{a} and v{b} now" for a, b in zip(noisy(30), noisy(20), strict=True)
        ]
    for name in "store", "route":
        frame[name] = pd.Categorical([f"{name}{own}" for own in noisy(240)])
    for row in np.flatnonzero(Y == 0)[:4]:
        frame[f"rare {row}"] = np.arange(260) % 200 == row
    return frame.assign(due=frame["day"] + pd.to_timedelta(noisy(40), "D"))


@pytest.mark.parametrize("learner", [*LEARNERS, "search"])
@few
@given(st.randoms(use_true_random=True))
def test_nor_does_the_order_of_columns(learner, random):
    frame = table() if learner in ("tuned_svm", "search") else tickets()  # they are slow on that
    trained, asked = (frame[random.sample([*frame], frame.shape[1])] for _ in range(2))
    own, expected = proba(learner, trained, asked), proba(learner, frame, frame)
    np.testing.assert_allclose(own, expected, atol=2e-3)


@pytest.mark.parametrize("learner", ["cart", "extra_trees", "boosting", "mlp", "sparse_linear"])
def test_nor_does_that_of_a_matrix(learner):
    ones = sparse.random(260, 1500, 0.02, "csc", random_state=0).sign()
    ones = ones[:, ones[:200].getnnz(axis=0) > 2]  # or two might be the same in training
    for matrix in X, sparse.hstack([X.clip(0), ones], format="csr"):
        mixed = matrix[:, np.random.default_rng(0).permutation(matrix.shape[1])]
        own, expected = proba(learner, mixed, mixed), proba(learner, matrix, matrix)
        np.testing.assert_allclose(own, expected, atol=2e-3)


@pytest.mark.parametrize("setting", ["feature_contri", "fc"])
def test_a_setting_for_each_column_keeps_to_the_users_order(setting):
    for used in range(5):
        learner = Learner.of("boosting", n_estimators=5, **{setting: (*np.eye(5)[used].tolist(),)})
        only = X * np.eye(5)[used]
        own = proba(learner, X, only)
        assert np.ptp(own, axis=0).any()
        np.testing.assert_array_equal(own, proba(learner, X, X))


NAMES = st.lists(st.text(min_size=1), min_size=6, max_size=6, unique=True) | st.lists(
    st.integers(-99, 99), min_size=6, max_size=6, unique=True
)
SIX = blobs(6, 260, 5)
MODELS = {
    **{name: NestedDichotomyClassifier(own, "uniform") for name, own in LEARNERS.items()},
    **{name: NestedDichotomyClassifier("stump", name) for name in HEURISTICS},
    "nested": NestedDichotomyClassifier(Learner.of("lda", flat=True, trees=2)),
    "ensemble": NestedDichotomyEnsemble("stump", n_estimators=3),
    "search": AutoNDClassifier(None, n_trials=16, space="fast"),
}


def fitted(model, names):
    labels = pd.Series([names[own] for own in SIX[1][:200]], dtype=type(names[0]))
    return clone(model).set_params(random_state=0).fit(SIX[0][:200], labels)


@pytest.mark.parametrize("name", MODELS)
@few
@given(NAMES)
@example([5, 4, 3, 2, 1, 0])
def test_nor_do_the_names_of_labels(name, names):
    own, plain = (fitted(MODELS[name], labels) for labels in (names, range(6)))
    assert own.classes_.tolist() == sorted(names)
    found = own.predict_proba(new := SIX[0][200:])
    places = [sorted(names).index(name) for name in names]
    np.testing.assert_array_equal(found[:, places], plain.predict_proba(new))
    np.testing.assert_array_equal(own.predict(new), own.classes_[found.argmax(axis=1)])


def test_nor_does_a_code_depend_on_them():
    names, model = [3, 5, 0, 1, 4, 2], ECOCClassifier("lda", "sparse")
    own, plain = fitted(model, names), fitted(model, range(6))
    np.testing.assert_array_equal(own.code_[names], plain.code_)
    np.testing.assert_allclose(
        own.decision_function(SIX[0])[:, names], plain.decision_function(SIX[0])
    )


def test_renamed_classes_keep_their_nodes_figures_and_their_sets():
    names = [3, 5, 0, 1, 4, 2]

    def read(model, name):
        nodes = {
            frozenset(map(name, row.left + row.right)): (row.support, row.rows, row.log_loss)
            for row in model.node_table().itertuples()
        }
        sets = (model.predict_set(SIX[0], 0.9, most) for most in (None, 2))
        return nodes, [[{*map(name, own)} for own in found] for found in sets]

    own, plain = (fitted(MODELS["search"], labels) for labels in (names, range(6)))
    assert read(own, int) == read(plain, names.__getitem__)
