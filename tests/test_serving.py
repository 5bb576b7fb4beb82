"""Skipping unlikely subtrees, like nodes together, and the limit on latency."""

import io
import subprocess
import sys
import time

import lightgbm
import numpy as np
import optuna
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB

from nd_automl import (
    AutoNDClassifier,
    Learner,
    NDObjective,
    NestedDichotomyClassifier,
    register_learner,
    save,
)
from nd_automl.learners import Blend, Rows, banks
from nd_automl.learners.calibration import Fitted
from nd_automl.learners.solvers import boosting
from nd_automl.stacking.thinning import Price, worthwhile
from nd_automl.tree.splits import members
from tests.conftest import QUICK, blobs, cli, mixed, spaced

BOUND = 1e-4
NODES = [
    Learner.of("boosting", n_estimators=30),
    Learner.of("extra_trees", n_estimators=20, features=0.7),
    Learner.of("cart"),
    Learner.of("stump"),
    Learner.of("sparse_linear", C=30.0),
    Learner.of("sparse_linear", view="dense", features=0.7),
    Learner.of("knn", n_neighbors=3),
    Learner.of("lda", features=0.7),
    Blend(((Learner.of("lda"), 0.5), (Learner.of("logistic"), 0.4), (Learner.of("qda"), 0.3)), 0.2),
    Blend(((Learner.of("lda", flat=True), 0.9), (Learner.of("cart"), 0.1)), 0.0),
]


@pytest.fixture(scope="module")
def many():
    return blobs(40, 1600, 8, class_sep=2.5)


def node_by_node(model, X):
    """The chain rule, with every node asked about every row."""
    fitted, proba = model.nodes_, np.ones((X.shape[0], len(model.classes_)))
    for (left, right), node in zip(fitted.splits, fitted.nodes, strict=True):
        margins = node.apply(Rows(X, fitted.parts))[:, None]
        proba[:, members(left)] *= expit(margins)
        proba[:, members(right)] *= expit(-margins)
    return proba[:, fitted.places]


@pytest.mark.parametrize("node", NODES, ids=str)
def test_probabilities_are_within_the_bound_never_zero_and_alike_in_any_batch(node, many):
    X, y = many
    model = NestedDichotomyClassifier(node, "ward").fit(X[:1000], y[:1000])
    proba = model.predict_proba(X)
    np.testing.assert_allclose(proba, node_by_node(model, X), atol=BOUND, rtol=0)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert proba.min() > 0
    assert model.predict(X).tolist() == proba.argmax(axis=1).tolist()
    for rows in [1500], [1501], [1599, 3, 3], range(1200, 1400):
        np.testing.assert_allclose(model.predict_proba(X[rows]), proba[rows], rtol=1e-8)
        assert model.predict(X[rows]).tolist() == proba[rows].argmax(axis=1).tolist()


def test_classes_that_tie_are_decided_as_the_argmax_is():
    y = np.repeat(np.arange(16), [49, *range(3, 18)])  # 1 / 49 * 49 is not 1
    X = np.zeros((len(y), 1))
    groups = [*map(str, range(16))]
    while groups[1:]:
        groups = [f"({a},{b})" for a, b in zip(groups[::2], groups[1::2], strict=True)]
    model = NestedDichotomyClassifier(DummyClassifier(strategy="uniform"), groups[0]).fit(X, y)
    assert (model.predict_proba(X) == 1 / 16).all()
    assert (model.predict(X) == 0).all()


def test_a_tree_of_few_classes_is_exact():
    X, y = blobs(12, 600, 8, class_sep=3)
    model = NestedDichotomyClassifier("qda", "ward").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), node_by_node(model, X), rtol=1e-9)


class Counting(LogisticRegression):
    rows = 0

    def predict_proba(self, X):
        Counting.rows += len(X)
        return super().predict_proba(X)


def test_a_row_meets_few_nodes_and_fewer_for_its_class_alone(many):
    X, y = many
    model, asked = NestedDichotomyClassifier(Counting(C=100), "ward").fit(X, y), []
    for method in model.predict_proba, model.predict:
        Counting.rows = 0
        method(X)
        asked.append(Counting.rows / len(X))
    assert 5 < asked[1] < 7 < asked[0] < 25  # of 39


def test_sparse_nodes_too_large_to_pack_give_the_same(many, monkeypatch):
    X = sparse.hstack([many[0], sparse.random(1600, 1500, 0.01, random_state=0)], format="csr")
    model = NestedDichotomyClassifier("sparse_linear", "ward", random_state=0)
    packed = model.fit(X, many[1]).predict_proba(X)
    monkeypatch.setattr(banks, "_MOST_PACKED", 10)
    np.testing.assert_allclose(model.fit(X, many[1]).predict_proba(X), packed, rtol=1e-4)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "settings", [{}, {"min_data_in_leaf": 1000}, {"zero_as_missing": True}, {"linear_tree": True}]
)
def test_boosted_trees_as_arrays_agree_with_lightgbm(k, settings):
    X, y = blobs(k)
    X[::3, 1] = 0
    goal = {"objective": "multiclass", "num_class": k} if k > 2 else {"objective": "binary"}
    booster = lightgbm.train(goal | settings | {"verbose": -1}, lightgbm.Dataset(X, y), 15)
    ours = boosting.from_text(booster.model_to_string())
    for rows in X, sparse.csr_matrix(X):
        np.testing.assert_allclose(ours.scores(rows), booster.predict(X, raw_score=True), atol=1e-9)


@pytest.mark.parametrize("name", ["logistic", "extra_trees"])
@pytest.mark.parametrize("form", ["typed", "objects", "nullable"])
def test_one_row_of_a_table_is_read_as_many_are(name, form):
    X, y = mixed(300)
    model = NestedDichotomyClassifier(name, "ndc", random_state=0).fit(X[:250], y[:250])
    expected = model.predict_proba(X)
    if form == "objects":
        X = X.assign(day=X["day"].map(pd.Timestamp.isoformat, "ignore")).astype(object)
    X = X.convert_dtypes() if form == "nullable" else X
    for row in [*range(20), 299]:
        np.testing.assert_allclose(model.predict_proba(X[row : row + 1])[0], expected[row], 1e-5)


@pytest.mark.filterwarnings("ignore:These columns' values")
def test_a_frame_is_matched_by_name_as_on_the_command_line():
    X, y = mixed(200)
    model = NestedDichotomyClassifier("lda", "ndc").fit(X.assign(unused=np.nan), y)
    other = X.iloc[:, ::-1].rename(columns=str.upper).assign(extra=1)
    np.testing.assert_allclose(model.predict_proba(other), model.predict_proba(X.assign(unused=0)))
    pd.testing.assert_frame_equal(model.explain(other[:1]), model.explain(X[:1].assign(unused=0)))


@pytest.mark.parametrize("name", ["lda", "extra_trees"])
def test_levels_are_known_as_pandas_reads_them(name):
    X = pd.DataFrame({"flag": ["true", "false"] * 30, "code": ["007", "012", "345"] * 20})
    model = NestedDichotomyClassifier(name, "ndc").fit(X, np.arange(60) % 6)
    typed = pd.read_csv(io.StringIO(X.to_csv(index=False)))
    np.testing.assert_array_equal(model.predict_proba(typed), model.predict_proba(X))


def test_a_date_is_read_or_refused_whatever_the_batch():
    days = pd.Series(pd.date_range("2024-01-01", periods=40)).mask(np.arange(40) == 3)
    X = pd.DataFrame({"day": days.astype("date32[pyarrow]")})
    model = NestedDichotomyClassifier("lda").fit(X, np.arange(40) // 20)
    texts = pd.DataFrame({"day": ["2024-01-31", "2024-01-31T02:00+02:00"]})
    np.testing.assert_allclose(model.predict_proba(texts), model.predict_proba(X)[[30, 30]])
    with pytest.raises(ValueError, match="no date"):
        model.predict(pd.DataFrame({"day": ["2024-W05-1"]}))


def test_a_term_goes_if_it_is_slow_and_others_can_stand_in():
    seconds = {"quick": 1e-6, "twin": 1e-3, "needed": 1e-3}
    hessian = np.array([[1000, 999.9, 0], [999.9, 1000, 0], [0, 0, 1000]])
    fitted = Fitted(np.array([0.3, 0.3, 0.3]), 100.0, hessian)

    def price(limit):
        return lambda kept: Price(total := sum(map(seconds.get, kept)), total, total <= limit)

    assert worthwhile([*seconds], fitted, price(1)) == ["quick", "needed"]
    assert worthwhile([*seconds], fitted, price(1e-4)) == ["quick"]


class Slow(GaussianNB):
    """It is slow only once it has had `rows` to train on."""

    def __init__(self, rows=0):
        super().__init__()
        self.rows = rows

    def predict_proba(self, X):
        time.sleep(0.05 * (self.class_count_.sum() >= self.rows))
        return super().predict_proba(X)


def search(*learners, **options):
    space = spaced(*learners, scope=["flat"], structure=["ward"])
    return AutoNDClassifier(None, n_trials=6, space=space, cv=2, random_state=0, **options)


@pytest.mark.parametrize("rows", [0, 300], ids=["in the search", "only when refitted"])
def test_the_best_model_within_the_limit_is_chosen(rows, data):
    register_learner("slow", lambda: Slow(rows))
    assert "slow" in str(search("stump", "slow").fit(*data).recipe_)
    model = search("stump", "slow", max_predict_ms=25).fit(*data)
    assert ("slow" in str(model.recipe_), model.predict_ms_ < 25) == (False, True)
    assert model.study_.best_value == model.best_score_
    assert max(trial.value or -9 for trial in model.study_.trials) > model.best_score_


def test_one_wrong_estimate_does_not_count_against_other_learners(data):
    register_learner("slow", lambda: Slow(300))
    model = search("stump", "extra_trees", "slow", max_predict_ms=25, node_learners="shared")
    assert "extra_trees" in model.fit(*data).describe()


def test_the_test_rows_stay_out_if_they_would_break_the_limit(data):
    register_learner("slow", lambda: Slow(300))
    with pytest.warns(UserWarning, match="fitted without them"):
        model = search("slow", max_predict_ms=25).fit(*data, test=np.arange(300) < 60)
    assert (model.leaf_rows_.sum(), model.predict_ms_ < 25) == (240, True)


def test_if_none_fits_the_error_says_what_the_fastest_took(data):
    register_learner("slow", Slow)
    with pytest.raises(ValueError, match=r"max_predict_ms=10: the fastest took \d\d+\.?\d* ms"):
        search("slow", max_predict_ms=10).fit(*data)
    with pytest.raises(ValueError, match="positive number"):
        search("lda", max_predict_ms=0).fit(*data)


def test_a_run_resumes_under_another_limit(run, tmp_path):
    command = "fit", run.parent / "plants.csv", "--out", tmp_path / "run", *QUICK
    refused = cli(*command, "--max-predict-ms", 1e-4)
    assert (refused.code, "the fastest took" in refused.err) == (2, True)
    assert "It predicts one row in" in cli(*command, "--max-predict-ms", 500).out
    assert cli(*command, "--max-predict-ms", 1e-4).code == 2
    assert cli("report", tmp_path / "run").code == 0
    assert "Score against latency" in (tmp_path / "run" / "report.html").read_text()


def test_each_trial_records_its_time_and_size(data):
    register_learner("slow", Slow)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    for name in "lda", "extra_trees", "slow":
        study.enqueue_trial({"learner": name})
    study.optimize(NDObjective(*data, space=spaced("lda", "extra_trees", "slow"), cv=2), 3)
    lda, forest, slow = (trial.user_attrs for trial in study.trials)
    assert 0 < lda["predict_ms"] < 4 * 50 < slow["predict_ms"]
    assert 4 * 6 * 8 < lda["model_bytes"] < forest["model_bytes"] / 20


def test_loading_and_predicting_import_nothing_of_the_search(run, tmp_path):
    X, y = mixed(200)
    terms = (Learner.of(name) for name in ("cart", "sparse_linear", "boosting", "knn"))
    blend = Blend(tuple((learner, 0.3) for learner in terms))
    save(NestedDichotomyClassifier(blend, "ndc").fit(X, y), tmp_path / "model")
    X.to_pickle(tmp_path / "rows")
    program = f"""if True:
        import sys, pandas, nd_automl, nd_automl.cli
        model = nd_automl.load({str(tmp_path / "model")!r})
        model.predict(pandas.read_pickle({str(tmp_path / "rows")!r}))
        assert not nd_automl.cli.main(["predict", {str(run)!r}, {str(run.parent / "plants.csv")!r}])
        heavy = "optuna", "ConfigSpace", "matplotlib", "numba", "skops", "lightgbm", "onnx"
        print([name for name in heavy if name in sys.modules])
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.endswith("[]\n"), done.stderr
