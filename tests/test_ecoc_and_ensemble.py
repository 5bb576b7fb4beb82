import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier

from nd_automl import ECOCClassifier, NestedDichotomyClassifier, NestedDichotomyEnsemble, compare
from nd_automl.classifiers import codes
from tests.conftest import blobs


@pytest.mark.parametrize(
    ("name", "k", "length", "distance"),
    [
        ("auto", 5, 15, 8), ("auto", 7, 63, 32), ("auto", 10, 34, 14), ("auto", 12, 15, 8),
        ("auto", 26, 15, 7), ("bch", 5, 7, 4), ("bch", 100, 63, 31), ("dense", 4, 7, 4),
        ("sparse", 10, 50, 3),
    ],
)  # fmt: skip
def test_each_codes_length_distance_and_columns(name, k, length, distance):
    code = codes.by_name(name, k, np.random.default_rng(0))
    assert code.shape == (k, length)
    assert min(np.sum(a * b < 0) for a, b in itertools.combinations(code, 2)) >= distance
    assert all({1, -1} <= set(column) for column in code.T)
    assert len({tuple(sign * column) for column in code.T for sign in (1, -1)}) == 2 * length


def test_loss_decoding_of_the_identity_code_is_one_vs_rest(data):
    X, y = data
    ours = ECOCClassifier(LogisticRegression(), 2 * np.eye(5, dtype=int) - 1).fit(X, y)
    assert (ours.predict(X) == OneVsRestClassifier(LogisticRegression()).fit(X, y).predict(X)).all()


def test_hamming_decoding_counts_wrong_signs(data):
    X, y = data
    model = ECOCClassifier(LogisticRegression(), decoding="hamming").fit(X, y)
    bits = np.array(
        [LogisticRegression().fit(X, column[y]).predict(X) for column in model.code_.T]
    ).T
    np.testing.assert_allclose(
        -model.decision_function(X), (bits[:, None] != model.code_).sum(axis=2)
    )


def test_an_ensemble_averages_its_trees_and_shares_their_nodes():
    X, y = blobs(4)
    trees = ["(0,(1,(2,3)))", "((0,1),(2,3))"]
    ensemble = NestedDichotomyEnsemble("lda", trees).fit(X, y)
    singles = [NestedDichotomyClassifier("lda", tree).fit(X, y).predict_proba(X) for tree in trees]
    np.testing.assert_allclose(ensemble.predict_proba(X), np.mean(singles, axis=0))
    assert ensemble.n_classifiers_ == len(ensemble.nodes_.nodes) == 5


def test_compare_lists_every_method_on_the_same_folds():
    X, y = blobs(4)
    table = compare(X, y, LogisticRegression(), cv=KFold(2), n_random_trees=20)
    flat = cross_val_score(LogisticRegression(), X, y, cv=KFold(2))
    assert table.loc["flat", "accuracy"] == pytest.approx(flat.mean())
    assert table.loc[["ndc", "ecoc", "one-vs-rest", "all-pairs"], "classifiers"].tolist() == [
        3,
        7,
        4,
        6,
    ]
    assert table.index[table["log_loss"].isna()].tolist() == ["ecoc", "all-pairs"]
    assert table["exceedance"].notna().sum() == 10
