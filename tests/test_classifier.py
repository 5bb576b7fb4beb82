import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import sklearn
from scipy import sparse
from sklearn.compose import make_column_transformer
from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from nd_automl import (
    AutoNDClassifier,
    BestOfK,
    ECOCClassifier,
    NestedDichotomy,
    NestedDichotomyEnsemble,
)
from nd_automl import NestedDichotomyClassifier as ND
from tests.conftest import blobs, plants


@parametrize_with_checks([
    ND(),
    ECOCClassifier(),
    NestedDichotomyEnsemble(n_estimators=2),
    AutoNDClassifier(None, n_trials=3, space="fast"),
])  # fmt: skip
@pytest.mark.filterwarnings("ignore:These classes have fewer rows")
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


def test_the_chain_rule_by_hand():
    X, y = blobs(3)
    root = LogisticRegression().fit(X, y == 1).predict_proba(X)
    inner = LogisticRegression().fit(X[y != 1], y[y != 1] == 0).predict_proba(X)
    expected = np.c_[root[:, 0] * inner[:, 1], root[:, 1], root[:, 0] * inner[:, 0]]
    model = ND(LogisticRegression(), "((0,2),1)").fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-12)


def test_deterministic_inference_follows_one_path():
    X, y = np.zeros((100, 1)), np.repeat(["a", "b", "c"], [40, 32, 28])
    options = {"estimator": DummyClassifier(), "structure": "(a,(b,c))"}
    assert ND(**options).fit(X, y).predict(X[:1]) == ["a"]
    assert ND(**options, inference="deterministic").fit(X, y).predict(X[:1]) == ["b"]


def test_each_node_can_have_its_own_learner(data):
    tree = NestedDichotomy.parse("((0,1),(2,(3,4)))")
    mapping = {
        (frozenset({4, 3}), (2,)): DecisionTreeClassifier(),
        ((0,), (1,)): "lda",
        "default": "knn",
    }
    table = ND(mapping, tree).fit(*data).node_table()
    assert table["learner"].tolist() == ["knn", "lda", "DecisionTreeClassifier", "knn"]
    with pytest.raises(ValueError, match="no learner for 0, 1 vs 2, 3, 4"):
        ND({((0,), (1,)): "lda"}, tree).fit(*data)
    with pytest.raises(ValueError, match="not in the tree"):
        ND({((0,), (2,)): "lda", "default": "lda"}, tree).fit(*data)


def test_absent_sides_get_the_default_classifier():
    X, y = blobs(2)
    model = ND("lda", "((0,(a,b)),1)").fit(X, y)
    sides = dict(zip(model.nodes_.splits, map(set, model.nodes_.margins(X)), strict=True))
    assert sides[0b0100, 0b1000] == {0.0}
    assert sides[0b0001, 0b1100] == {np.inf}
    np.testing.assert_allclose(
        model.predict_proba(X), ND("lda").fit(X, y).predict_proba(X), atol=1e-12
    )


@pytest.mark.filterwarnings("ignore:.*cannot fit a node", "ignore:.*not full rank")
@pytest.mark.parametrize(
    "learner", [SVC(), QuadraticDiscriminantAnalysis(), KNeighborsClassifier()]
)
def test_a_node_with_two_rows_on_a_side_fits(learner):
    X, y = blobs(2)
    y[:4] = [2, 2, 3, 3]
    assert ND(learner, "(0,(1,(2,3)))").fit(X, y).score(X, y) > 0.4


def test_a_fault_in_the_data_is_not_taken_for_a_small_node():
    X, y = blobs(3, rows=18)
    X[:, 0] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        ND(KNeighborsClassifier(), "(0,(1,2))").fit(X, y)


def test_a_chain_of_a_thousand_certain_nodes():
    y = np.repeat(np.arange(1000), 2)
    chain = "(" * 999 + "0" + "".join(f",{i})" for i in range(1, 1000))
    model = ND("stump", chain).fit(y[:, None], y)
    np.testing.assert_allclose(model.predict_proba(y[:, None]).sum(axis=1), 1)
    assert (model.predict(y[:, None]) == y).all()


@pytest.mark.parametrize(
    "labels",
    [[-1, 10, 2], [True, False], ["NA", "hid", "hId"], ["a(b)", "c,d:e;", "it's"], [1.0, 3.0]],
)
def test_labels_come_back_in_their_own_type(labels):
    X, codes = blobs(len(labels), class_sep=9)
    y = pd.Series(labels).iloc[codes]
    model = ND(random_state=0).fit(X, y)
    assert [repr(label) for label in model.predict(X).tolist()] == [
        repr(label) for label in y.tolist()
    ]
    assert ND(structure=str(model.tree_)).fit(X, y).tree_.labels == model.tree_.labels


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1] * 6, "one class"),
        (np.arange(6) / 7, "looks continuous"),
        (["a", None, "b"] * 2, "no label"),
    ],
)
def test_a_bad_target_is_named(y, message):
    with pytest.raises(ValueError, match=message):
        ND().fit(np.eye(6), y)


def test_too_many_classes_are_refused():
    with pytest.raises(ValueError, match="50,000 distinct"):
        ND().fit(np.zeros((50_000, 1)), np.arange(50_000))


def test_a_tree_that_lacks_a_class_is_refused(data):
    with pytest.raises(ValueError, match=r"lacks.*'4'"):
        ND(structure="((0,1),(2,3))").fit(*data)


def test_a_decision_function_is_calibrated():
    X, y = blobs(3, rows=3000)
    losses = [
        log_loss(
            y[2000:],
            ND(learner, "ndc", random_state=0).fit(X[:2000], y[:2000]).predict_proba(X[2000:]),
        )
        for learner in (LinearSVC(C=1e-3), LogisticRegression())
    ]
    assert losses[0] < 1.25 * losses[1]


def untidy():
    X = plants()
    y = X.pop("kind")
    X.loc[::7, "height"] = np.nan
    X.loc[::9, "soil"] = None
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(120) % 4 * 30, "D")
    return X.assign(day=day, wet=X["width"] > 11, one=1, count=pd.array([1, None] * 60, "Int64")), y


def test_a_frame_with_gaps_text_dates_and_new_categories():
    X, y = untidy()
    model = ND(random_state=0).fit(X, y)
    assert model.score(X, y) > 0.95
    assert model.score(X.assign(soil="never seen"), y) > 0.9
    assert ND("cart").fit(X[["day"]], y).score(X[["day"]], y) == 1


def test_a_users_pipeline_gets_the_frame_or_the_documents():
    X, y = untidy()
    pipeline = make_pipeline(
        make_column_transformer((CountVectorizer(), "soil")), LogisticRegression()
    )
    assert ND(pipeline, random_state=0).fit(X.assign(soil=y), y).score(X.assign(soil=y), y) == 1
    documents = [f"a {label} grows here" for label in y]
    assert (
        ND(make_pipeline(CountVectorizer(), LogisticRegression()))
        .fit(documents, y)
        .score(documents, y)
        == 1
    )


@pytest.mark.parametrize("names", [list("abcdef"), range(6)])
def test_columns_are_never_read_by_position(names, data):
    X = pd.DataFrame(data[0], columns=names)
    model = ND().fit(X, data[1])
    shuffled = X.iloc[:, ::-1].assign(extra="ignored")
    np.testing.assert_allclose(model.predict_proba(shuffled), model.predict_proba(X), atol=1e-12)
    with pytest.raises(ValueError, match=rf"lacks: \['{X.columns[0]}'\]"):
        model.predict(X.iloc[:, 1:])
    with pytest.raises(ValueError, match="twice"):
        model.predict(pd.concat([X, X.iloc[:, :1]], axis=1))


@pytest.mark.filterwarnings("ignore:These columns' values")
def test_memory_stays_near_the_size_of_sparse_or_unique_input():
    rng = np.random.default_rng(0)
    y = np.arange(2000) % 3
    wide = sparse.csr_matrix(
        (np.ones(20_000), (np.arange(20_000) // 10, rng.integers(100_000, size=20_000)))
    )
    unique = pd.DataFrame({"id": [f"row {i}" for i in range(2000)], "x": y})
    tracemalloc.start()
    for X in (wide, unique):
        ND(structure="ndc").fit(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60e6  # dense, the matrix would take 1,600 MB


@pytest.mark.parametrize(
    "learner", ["logistic", "lda", make_pipeline(StandardScaler(), DummyClassifier())]
)
def test_weights_act_as_repeated_rows_at_every_node(learner):
    X, codes = blobs(3)
    y = np.array(["a", "b", "c"])[codes]
    weighted = ND(learner, "(a,(b,c))", class_weight={"c": 3}).fit(
        X, y, sample_weight=1 + (X[:, 0] > 0)
    )
    rows = np.repeat(np.arange(300), (1 + (X[:, 0] > 0)) * np.where(y == "c", 3, 1))
    repeated = ND(learner, "(a,(b,c))").fit(X[rows], y[rows])
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)


def test_weights_are_refused_by_a_learner_that_takes_none(data):
    with pytest.raises(TypeError, match="takes no sample_weight"):
        ND(KNeighborsClassifier(), class_weight="balanced").fit(*data)


class GroupWatcher(LinearSVC):
    """The first column is the group. Scoring rows of a group that it trained on is a leak."""

    leaks = calls = 0

    def fit(self, X, y):
        self.groups_ = set(X[:, 0])
        return super().fit(X, y)

    def decision_function(self, X):
        GroupWatcher.calls += 1
        GroupWatcher.leaks += len(X) > 1 and bool(self.groups_ & set(X[:, 0]))
        return super().decision_function(X)


def test_no_inner_split_divides_a_group_even_through_metadata_routing(data):
    X, y = data
    X[:, 0] = groups = np.arange(300) % 30
    with sklearn.config_context(enable_metadata_routing=True):
        model = ND(GroupWatcher(), BestOfK(2)).set_fit_request(groups=True)
        cross_validate(
            model, X, y, cv=GroupKFold(2), params={"groups": groups}, error_score="raise"
        )
    assert (GroupWatcher.leaks, GroupWatcher.calls > 50) == (0, True)
    ND(GroupWatcher(), BestOfK(2)).fit(X, y)
    assert GroupWatcher.leaks > 0


def test_it_works_in_a_pipeline_a_grid_search_and_a_pickle(data):
    pipeline = make_pipeline(StandardScaler(), ND(LogisticRegression(), BestOfK(), random_state=0))
    step = "nesteddichotomyclassifier"
    grid = {f"{step}__estimator__C": [1e-6, 1], f"{step}__structure__k": [2]}
    search = GridSearchCV(pipeline, grid, cv=2, scoring="neg_log_loss").fit(*data)
    assert search.best_params_[f"{step}__estimator__C"] == 1
    assert (pickle.loads(pickle.dumps(search)).predict(data[0]) == search.predict(data[0])).all()


def test_groups_and_paths_by_hand():
    X, y = np.zeros((100, 1)), np.repeat(list("abcd"), [50, 30, 15, 5])
    model = ND(DummyClassifier(), "(((a,b),c),d)").fit(X, y)
    groups = [model.predict_group(X[:1], p)[0] for p in (0.25, 0.6, 0.9, 0.99)]
    assert groups == [("a",), ("a", "b"), ("a", "b", "c"), ("a", "b", "c", "d")]
    np.testing.assert_allclose(model.explain(X[0])["probability"], [0.95, 0.8 / 0.95, 0.5 / 0.8])
