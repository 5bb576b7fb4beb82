"""Nested learners, the trees that they grow, and the search on hundreds of classes."""

import time

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression

from nd_automl import AutoNDClassifier, Learner, NestedDichotomy, register_learner
from nd_automl import NestedDichotomyClassifier as ND
from nd_automl.budget.refit import Refit
from nd_automl.budget.validation import default_folds
from nd_automl.evaluation import Evaluator
from nd_automl.evaluation.scoring import Scorer
from nd_automl.learners import Training
from nd_automl.learners.nested import cheap_tree
from nd_automl.learners.specs import learners_in
from nd_automl.model import Dataset
from nd_automl.stacking import pools
from nd_automl.stacking.out_of_fold import OutOfFold
from nd_automl.tree.splits import group_of, members, walk
from tests.conftest import blobs, spaced, tickets


def families(n_classes, rows=20):
    """Classes in families of eight that lie close together."""
    rng = np.random.default_rng(0)
    y = np.arange(n_classes * rows) % n_classes
    centres = 3 * rng.normal(size=(n_classes, 20))[np.arange(n_classes) // 8]
    return (centres + rng.normal(size=centres.shape))[y] + 0.5 * rng.normal(size=(len(y), 20)), y


def tree_for(X, y, number=0):
    return cheap_tree(Training(Dataset.check(X, y, random_state=0).problem), number)


def test_members_of_a_group_of_thousands():
    assert members(group_of([0, 7, 8, 200, 4999])) == [0, 7, 8, 200, 4999]


def test_the_cheap_tree_keeps_families_together_and_varies_with_its_number():
    trees = [tree_for(*families(64), number) for number in range(3)]
    for tree in trees:
        assert {0xFF << 8 * family for family in range(8)} <= {sum(split) for split in tree}
    assert len(set(trees)) == 3


@pytest.mark.parametrize("signal", [0, 1])
def test_the_cheap_tree_is_shallow(signal):
    X, y = families(1000, rows=5)
    depths = [depth for group, depth in walk(tree_for(X * signal, y)) if group.bit_count() == 1]
    assert np.mean(depths) < 1.35 * np.log2(1000)


@pytest.mark.parametrize("name", ["logistic", "qda"])
def test_a_nested_learner_is_the_geometric_mean_of_its_dichotomies(name):
    X, y = blobs(8, rows=800, class_sep=0.3)
    nested = ND(Learner.of(name, flat=True, trees=2), "cbnd", random_state=0).fit(X, y)
    trees = (NestedDichotomy.from_splits(tree_for(X, y, n), range(8)) for n in range(2))
    mean = np.sqrt(np.prod([ND(name, tree).fit(X, y).predict_proba(X) for tree in trees], axis=0))
    np.testing.assert_allclose(
        nested.predict_proba(X), mean / mean.sum(1, keepdims=True), atol=1e-3
    )


def test_a_nested_learners_work_follows_the_depth_and_not_the_classes():
    rows = {"fit": 0, "predict": 0}

    class Counting(LogisticRegression):
        def fit(self, X, y):
            rows["fit"] += len(X)
            return super().fit(X, y)

        def predict_proba(self, X):
            rows["predict"] += len(X)
            return super().predict_proba(X)

    register_learner("counting", lambda: Counting(C=100, max_iter=1000))
    X, y = families(128)
    model = ND(Learner.of("counting", flat=True, trees=1), "cbnd", random_state=0).fit(X, y)
    proba = model.predict_proba(X)
    assert rows["fit"] / len(y) < 9
    assert rows["predict"] / len(y) < 20  # of 127 nodes
    assert (np.mean(proba.argmax(axis=1) == y) > 0.99, proba.min() > 0) == (True, True)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_allclose(model.predict_proba(X[5:6]), proba[5:6], atol=1e-12)


def test_a_nested_learner_gives_nothing_to_a_class_without_rows():
    X, y = blobs()
    model = ND(Learner.of("sparse_linear", flat=True, trees=2), "ndc", random_state=0)
    proba = model.fit(X, y, sample_weight=y != 2).predict_proba(X)
    assert (proba[:, 2].max(), np.isfinite(proba).all()) == (0, True)


@pytest.mark.parametrize("mode", ["blend", "flat"])
def test_only_the_flat_baseline_has_no_nested_learners(mode):
    space = spaced("lda", "logistic", scope=["binary", "flat", "nested"])
    model = AutoNDClassifier(
        None, n_trials=12, space=space, node_learners=mode, cv=2, random_state=0
    )
    sources = {t.user_attrs["source"] for t in model.fit(*families(40, 10)).study_.trials}
    if mode == "flat":
        assert sources == {"flat", "flat blend"}
    else:  # and with ten rows to a class, no trial's tree is chosen with its validation rows
        assert sources == {"flat", "flat blend", "nested", "nested blend", "blend"}
    assert not any(member.n_trees for member in learners_in(model.flat_estimator_.estimator))


def test_boosting_and_a_forest_get_their_turn_before_the_dense_learners():
    X = tickets(120)
    y = X.pop("queue")
    model = AutoNDClassifier(None, n_trials=24, cv=2, node_learners="shared", random_state=0)
    tried = [trial.params["learner"] for trial in model.fit(X, y).study_.trials if trial.value]
    assert {"boosting", "extra_trees", "sparse_linear", "naive_bayes"} <= {*tried[:15]}
    assert not {"lda", "svm", "mlp"} & {*tried[:15]}


def test_a_budget_too_short_for_any_model_says_so(data):
    class Slow(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            time.sleep(0.5)
            return super().fit(X, y)

    register_learner("sluggish", Slow)
    with pytest.raises(ValueError, match=r"0.1 s is too short for any model .* Try \d+ s"):
        AutoNDClassifier(0.1, space=spaced("sluggish")).fit(*data)


def test_rows_that_there_is_no_time_to_encode_are_counted(monkeypatch):
    monkeypatch.setattr(Refit, "view_seconds", lambda self, learners, n_rows: n_rows / 10)
    X, y = blobs(rows=20_000)
    with pytest.warns(UserWarning, match=r"only 3,1\d\d of the 20,000 rows"):
        model = AutoNDClassifier(3, space=spaced("lda")).fit(pd.DataFrame(X), y, np.ones(20_000))
    assert model.node_table()["rows"][0] < 3200


@pytest.mark.parametrize("noise", [2, 6])
def test_a_temperature_from_a_sample_of_rivals_is_the_one_from_all(noise):
    X, y = families(400, rows=10)
    X += noise * np.random.default_rng(1).normal(size=X.shape)
    dataset, learner = Dataset.check(X, y, random_state=0), Learner.of("lda", flat=True)
    folds = [(np.arange(2000), np.arange(2000, 4000))]
    oof = OutOfFold(Evaluator(dataset.problem, folds, Scorer(None, dataset.classes)))
    logits = oof.log_proba(learner).clip(-24)
    best = minimize_scalar(
        lambda t: -log_softmax(t * logits, 0)[y[2000:], np.arange(2000)].mean(), bounds=(0, 3)
    )
    assert pools.temperature(oof, learner).terms[0][1] == pytest.approx(best.x, rel=0.02)


@pytest.mark.parametrize(
    ("rows", "columns", "classes", "held"),
    [(1000, 20, 5, [200] * 5), (1000, 20_000, 5, [200] * 2), (30_000, 2, 5000, [480])],
)
def test_the_folds_stay_within_memory(rows, columns, classes, held):
    X = np.broadcast_to(0.0, (rows, columns))
    folds = default_folds(Dataset.check(X, np.arange(rows) % classes).problem, 60, None)
    assert [len(test) for _, test in folds] == held
    assert all(sorted([*train, *test]) == [*range(rows)] for train, test in folds)
