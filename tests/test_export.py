"""Every exported model against ONNX Runtime."""

import json
import unicodedata

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from nd_automl import (
    AutoNDClassifier,
    ECOCClassifier,
    Learner,
    NestedDichotomyClassifier,
    NestedDichotomyEnsemble,
    export_onnx,
    load,
    onnx_inputs,
    register_learner,
)
from nd_automl.columns import words
from nd_automl.learners import Blend, Pool
from nd_automl.learners.catalogue import CATALOGUE
from nd_automl.learners.views.scaling import SCALINGS
from tests.conftest import STORED, blobs, cli, mixed, plants, spaced

QUICK = {"boosting": {"n_estimators": 8}, "mlp": {"epochs": 4, "width": 8}}
QUICK |= {name: {"n_estimators": 6} for name in ("extra_trees", "random_forest")}


def session(path):
    onnx.checker.check_model(str(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(str(path), options)


@pytest.fixture
def agrees(tmp_path):
    def check(model, X, feed=None, atol=1e-4):
        export_onnx(model, tmp_path / "model.onnx")
        runtime = session(tmp_path / "model.onnx")
        labels, proba = runtime.run(["label", "probabilities"], feed or onnx_inputs(model, X))
        np.testing.assert_allclose(proba, expected := model.predict_proba(X), atol=atol)
        is_clear = np.diff(np.sort(expected)[:, -2:]).ravel() > 1e-3
        assert labels[is_clear].tolist() == model.predict(X)[is_clear].tolist()
        return runtime, labels

    return check


def fitted(learner, X, y, **options):
    return NestedDichotomyClassifier(learner, "ndc", random_state=0, **options).fit(X, y)


@pytest.mark.parametrize("scope", [{}, {"flat": True}, {"flat": True, "trees": 2}], ids=str)
@pytest.mark.parametrize("name", list(CATALOGUE))
def test_every_learner_on_an_array(name, scope, agrees):
    X, y = blobs(4, 240)
    X[::9, 2] = np.nan
    model = fitted(Learner.of(name, **scope, **QUICK.get(name, {})), X[:140], y[:140])
    runtime, _ = agrees(model, X, {"X": X})
    assert [(own.name, own.shape) for own in runtime.get_inputs()] == [("X", ["rows", 6])]


@pytest.mark.parametrize("name", list(CATALOGUE))
def test_every_flat_learner_on_two_classes_and_some_columns(name, agrees):
    X, y = blobs(2, 160)
    learner = Learner.of(name, flat=True, features=0.5, **QUICK.get(name, {}))
    agrees(fitted(learner, X[:100], y[:100]), X)


@pytest.mark.parametrize("name", [name for name in CATALOGUE if name != "tuned_svm"])
def test_every_learner_on_numbers_categories_dates_and_vectors(name, agrees):
    X, y = mixed(400)
    X = X.drop(columns=["message", "code"])
    agrees(fitted(Learner.of(name, features=0.9, **QUICK.get(name, {})), X[:250], y[:250]), X)


@pytest.mark.parametrize("name", ["logistic", "naive_bayes", "cosine_knn", "boosting", "lda"])
def test_texts_and_large_codes(name, agrees):
    X, y = mixed(600)
    agrees(
        fitted(Learner.of(name, flat=name != "logistic", **QUICK.get(name, {})), X[:450], y[:450]),
        X,
    )


def test_ranks_of_topics_and_waves_that_differ_only_by_rounding(agrees):
    notes = [f"{word} {word}s" for word in ["abc", "def", "ghi", "jkl", "mno", "pqr"] * 20]
    learner = Learner.of("logistic", view="dense", scaling="quantile")
    X = pd.DataFrame({"note": notes, "day": pd.date_range("2024-01-01", periods=120)})
    agrees(fitted(learner, X, np.arange(120) % 7, column_kinds={"note": "text"}), X)


def test_n_grams_of_words_that_the_vocabulary_had_no_room_for(agrees, monkeypatch):
    monkeypatch.setattr(words, "_MAX_TERMS", 25)
    notes = [f"a a a {'x' if i < 30 else 'yz'[i % 2]}{i}" for i in range(90)]
    agrees(
        fitted("logistic", notes, [own[6] for own in notes], column_kinds={0: "text"}),
        [*notes, None],
    )


@pytest.mark.parametrize("scaling", SCALINGS)
def test_every_scaling(scaling, agrees):
    X, y = plants().drop(columns="kind"), plants()["kind"]
    agrees(fitted(Learner.of("svm", scaling=scaling), X[:60], y[:60]), X)


@pytest.mark.parametrize("name", ["logistic", "svm", "knn", "extra_trees", "boosting", "mlp"])
def test_a_sparse_matrix(name, agrees):
    X, y = blobs(4, 200)
    X = sparse.hstack([X, sparse.random(200, 1200, 0.01, random_state=0)], format="csr")
    agrees(fitted(Learner.of(name, **QUICK.get(name, {})), X[:120], y[:120]), X)


@pytest.mark.parametrize("name", ["knn", "cosine_knn", "sparse_linear"])
def test_rows_that_tie_and_values_that_count_only_together(name, agrees):
    X = np.random.default_rng(0).integers(4, size=(900, 4)) / 10
    y = np.round(10 * (X[:, 0] + X[:, 1])) % 3
    view = {"view": "crossed"} if name == "sparse_linear" else {}
    agrees(
        fitted(Learner.of(name, flat=True, **view), X[:600], y[:600]), np.vstack([X, X[:9] + 0.01])
    )


def test_a_blend_that_skips_subtrees_and_lacks_a_class(agrees):
    X, y = blobs(20, 900, 8, class_sep=3)
    tree = fitted("lda", X, y).tree_
    pool = Pool(
        ((Learner.of("qda", flat=True), 0.3), (Learner.of("cart", flat=True, trees=2), 0.2))
    )
    blend = Blend(((pool, 0.9), (Learner.of("svm"), 0.4), (Learner.of("stump"), 0.1)), 0.1)
    model = NestedDichotomyClassifier(blend, tree, prior_power=0.5).fit(X[y != 3], y[y != 3])
    assert model.nodes_.descent.skips
    agrees(model, X, atol=1e-6)


def test_one_path_and_an_ensemble(data, agrees):
    agrees(fitted("lda", *data, inference="deterministic"), data[0])
    agrees(NestedDichotomyEnsemble("qda", n_estimators=3, random_state=0).fit(*data), data[0])


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "b", "字"]),
        np.array([7, -1, 2**40]),
        np.array([1, 2, 3], np.int32),
        np.array([1.0, 2.0, 5.0]),
        np.array([True, False, True]),
        np.array([3, 4, 5], dtype=object),
    ],
    ids=str,
)
def test_labels_keep_their_type(labels, agrees):
    X, y = blobs(3, 90)
    runtime, found = agrees(model := fitted("lda", X, labels[y]), X)
    assert type(found.tolist()[0]) is type(labels.tolist()[0])
    assert json.loads(runtime.get_modelmeta().custom_metadata_map["classes"]) == [*model.classes_]


def test_a_table_is_fed_as_the_manual_says(agrees):
    X = pd.DataFrame({
        "label": [1.5, np.nan, 0.2, 4.0] * 9,
        "soil": ["clay", "peat", None, "clay"] * 9,
        "day": pd.to_datetime(["1969-12-31 23:30", "2024-02-29", None, "1900-03-01"] * 9,
                              format="ISO8601"),
    })  # fmt: skip
    model = fitted("logistic", X, [0, 1, 2, 1] * 9)
    feed = {
        "label_": np.array([[1.5], [np.nan], [0.2], [4.0]]),
        "soil": np.array([["clay"], ["peat"], [""], ["clay"]], dtype=object),
        "day": np.array([[-1800], [1_709_164_800], [np.nan], [-2_203_891_200]]),
    }
    agrees(model, X[:4], feed)


WORDS = [
    "Straße",
    "İstanbul",
    "ﬁn",
    "việt",
    "한국어",
    "ｶﾞｽ",
    "東京",
    "नमस्ते",
    "ΟΔΟΣ",
    "a-b",
    "😀",
    "½",
]


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    rng = np.random.default_rng(0)
    drawn = rng.choice(WORDS, (300, 4))
    X = pd.DataFrame({"note": [*map(" ".join, drawn)]})
    model = fitted(Learner.of("logistic", flat=True), X, drawn[:, 0], column_kinds={"note": "text"})
    export_onnx(model, path := tmp_path_factory.mktemp("text") / "model.onnx")
    return model, session(path)


@given(
    st.lists(st.sampled_from([*WORDS, " ", "\n", "\u00a0"]) | st.text(max_size=2), max_size=6),
    st.sampled_from(["NFC", "NFD"]),
)
def test_any_text_is_read_the_same(reader, parts, form):
    (model, runtime), text = reader, unicodedata.normalize(form, "".join(parts))
    for texts in [text], [text.upper(), ""]:
        X = pd.DataFrame({"note": pd.Series(texts, dtype=object)})
        proba = runtime.run(["probabilities"], onnx_inputs(model, X))[0]
        np.testing.assert_allclose(proba, model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    ("model", "named"),
    [
        (NestedDichotomyClassifier(LogisticRegression()), "LogisticRegression"),
        (NestedDichotomyClassifier(Learner.of("boosting", linear_tree=True)), "linear leaves"),
        (ECOCClassifier(), "ECOCClassifier"),
        (make_pipeline(NestedDichotomyClassifier()), "Pipeline"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(model, named, data, tmp_path):
    with pytest.raises(ValueError, match=named):
        export_onnx(model.fit(*data), tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_a_search_can_keep_to_what_exports(data, agrees):
    register_learner("bayes", GaussianNB)
    options = {"n_trials": 6, "space": spaced("stump", "bayes"), "random_state": 0}
    with pytest.raises(ValueError, match="GaussianNB"):
        agrees(AutoNDClassifier(None, **options).fit(*data), data[0])
    agrees(model := AutoNDClassifier(None, exportable=True, **options).fit(*data), data[0])
    assert "bayes" not in [trial.params.get("learner") for trial in model.study_.trials]
    options["space"] = spaced("boosting", **{"boosting:linear_tree": [True]})
    with pytest.raises(ValueError, match="No trial can be exported"):
        AutoNDClassifier(None, exportable=True, **options | {"n_trials": 1}).fit(*data)
    with pytest.raises(ValueError, match="no type for labels"):
        AutoNDClassifier(exportable=True).fit(data[0], data[1].astype("M8[D]"))


def test_a_model_of_format_1_exports(agrees):
    X = pd.read_csv(STORED / "format-1" / "plants.csv")
    agrees(load(STORED / "format-1" / "every-learner.skops"), X)


def test_the_command_exports_a_run(run, tmp_path):
    outcome = cli("export", run, "--out", tmp_path / "plants.onnx")
    assert (outcome.code, "Inputs soil: text" in outcome.err) == (0, True)
    feed = {name: plants()[[name]].to_numpy() for name in ("height", "soil", "width")}
    labels = session(tmp_path / "plants.onnx").run(["label"], feed)[0]
    assert [*labels] == cli("predict", run, run.parent / "plants.csv").out.split()[1:]
    assert cli("export", run, "--out", run / "model.skops").code == 2
