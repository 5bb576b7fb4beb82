from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.gaussian_process.kernels import Matern
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from nd_automl import Learner, NestedDichotomyClassifier
from nd_automl.learners import Rows, Training, clock
from nd_automl.learners.calibration import binary_curve, minimise
from nd_automl.learners.catalogue import CATALOGUE, registered
from nd_automl.learners.fitting import fit_node
from nd_automl.learners.nodes import to_left
from nd_automl.learners.solvers import neighbours, sparse_linear
from nd_automl.learners.training import Problem
from nd_automl.learners.views.relevance import column_weights
from nd_automl.model import Dataset
from nd_automl.tree.splits import divisions, members
from tests.conftest import blobs

ORACLES = {
    "stump": (Learner.of("stump"), DecisionTreeClassifier(max_depth=1)),
    "logistic": (
        Learner.of("logistic", C=3.0, scaling="none"),
        LogisticRegression(C=3.0, tol=1e-10),
    ),
    "liblinear": (
        Learner.of("logistic", scaling="none", penalise_intercept=True),
        LogisticRegression(solver="liblinear", tol=1e-10),
    ),
    "lda": (Learner.of("lda", shrinkage=0.0), LinearDiscriminantAnalysis(solver="lsqr")),
}


def node_on(X, y, learner, split, weights=None):
    training = Training(Dataset.check(X, y, sample_weight=weights, random_state=0).problem)
    return fit_node(training, learner, split), training


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("name", ORACLES)
def test_shared_solvers_agree_with_scikit_learn(name, weighted):
    X, y = blobs(rows=500)
    X, new, y = X[:400] + 2, X[400:] + 2, y[:400]
    weights = np.random.default_rng(0).integers(1, 4, 400) if weighted else np.ones(400, int)
    learner, oracle = ORACLES[name]
    for split in [*divisions(0b11111), (0b00010, 0b01000)]:
        node, training = node_on(X, y, learner, split, weights if weighted else None)
        rows = np.flatnonzero(np.isin(y, members(split[0] | split[1])))
        if name == "lda":  # it takes no weights
            rows = np.repeat(rows, weights[rows])
        extra = {} if name == "lda" else {"sample_weight": weights[rows]}
        oracle.fit(X[rows], np.isin(y[rows], members(split[0])), **extra)
        ours = to_left(node, Rows(new, training.parts))
        np.testing.assert_allclose(ours, oracle.predict_proba(new)[:, 1], atol=1e-3)


@pytest.mark.parametrize("weighted", [False, True])
def test_logistic_nodes_agree_on_rows_enough_for_single_precision(weighted):
    X, y = blobs(rows=9000, class_sep=0.7)
    weights = np.random.default_rng(0).exponential(size=9000) if weighted else None
    for split in divisions(0b11111):
        node, training = node_on(X, y, Learner.of("logistic", scaling="none"), split, weights)
        oracle = LogisticRegression(tol=1e-10).fit(X, np.isin(y, members(split[0])), weights)
        np.testing.assert_allclose(
            to_left(node, training.rows), oracle.predict_proba(X)[:, 1], atol=1e-3
        )


def test_logistic_nodes_reach_the_optimum_beside_outliers():
    rng = np.random.default_rng(0)
    X, y = blobs(rows=20_000)
    X += (rng.random(X.shape) < 2e-4) * rng.normal(0, 3000, X.shape)
    for split in divisions(0b11111):
        node, _ = node_on(X, y, Learner.of("logistic", scaling="none"), split)
        miss = np.isin(y, members(split[0])) - expit(node.model.scores(X))
        slope = X.T @ miss - node.model.coef  # of the penalised likelihood
        assert np.abs(slope / np.linalg.norm(X, axis=0)).max() < 0.01


# Solved within the span of the rows, which may repeat, and by scikit-learn.
@pytest.mark.parametrize("rows, features, copies", [(60, 320, 1), (50, 150, 2), (520, 320, 1)])
@pytest.mark.parametrize("name", ["logistic", "liblinear"])
def test_wide_logistic_nodes_agree_too(name, rows, features, copies):
    X, y = (np.repeat(part, copies, axis=0) for part in blobs(2, rows=rows, features=features))
    learner, oracle = ORACLES[name]
    node, training = node_on(X, y, learner, (2, 1))
    expected = oracle.fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(to_left(node, training.rows), expected, atol=0.01)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "settings",
    [{}, {"max_depth": 3}, {"min_samples_leaf": 7}, {"min_impurity_decrease": 0.004}],
    ids=str,
)
def test_cart_nodes_agree_with_scikit_learn(settings, seed):
    rng = np.random.default_rng(seed)
    X, y = blobs(rows=500, class_sep=0.5)
    X[:, 0], X[:, 1], X[:, 2] = X[:, 0] > 0, X[:, 1].round(), 7  # binary, coarse and constant
    weights = rng.exponential(size=500)  # so that two different cuts never tie
    oracle = DecisionTreeClassifier(**{"min_impurity_decrease": 1e-4} | settings, random_state=0)
    for split in [(0b00101, 0b11010), (0b00010, 0b01000)]:
        node, training = node_on(X, y, Learner.of("cart", **settings), split, weights)
        own = np.isin(y, members(split[0] | split[1]))
        oracle.fit(X[own], np.isin(y[own], members(split[0])), weights[own])
        assert len(node.model.values) == oracle.tree_.node_count
        # Two features may part a few rows alike, and differ on new ones. Large nodes have no ties.
        rows = X if "max_depth" in settings else X[own]
        ours = to_left(node, Rows(rows, training.parts))
        np.testing.assert_allclose(ours, oracle.predict_proba(rows)[:, 1], atol=1e-9)
        served = expit(node.apply(Rows(rows, training.parts)))  # without the compiled loop
        np.testing.assert_allclose(served, ours, atol=1e-9)


def test_cart_leaves_its_other_settings_to_scikit_learn():
    X, y = blobs(2, class_sep=0.5)
    node, training = node_on(X, y, Learner.of("cart", max_leaf_nodes=4), (2, 1))
    expected = DecisionTreeClassifier(max_leaf_nodes=4).fit(X, y).predict_proba(X)[:, 1]
    np.testing.assert_allclose(to_left(node, training.rows), expected, atol=1e-9)


def test_a_stump_cuts_where_scikit_learn_does_on_values_absent_from_the_node():
    X = np.array([[0.1], [0.1], [0.2], [0.3], [0.3], [0.2]]) * 1.7
    node, training = node_on(X, [0, 0, 2, 1, 1, 2], Learner("stump"), (1, 2))
    oracle = DecisionTreeClassifier(max_depth=1).fit(X[[0, 1, 3, 4]], [1, 1, 0, 0])
    np.testing.assert_allclose(
        to_left(node, training.rows), oracle.predict_proba(X)[:, 1], atol=1e-12
    )


@pytest.mark.parametrize("features", [6, 30])  # libsvm's own kernel, and a precomputed one
def test_the_svm_agrees_with_scikit_learn(features):
    X, y = blobs(3, features=features)
    learner = Learner.of("svm", raw=True, scaling="none", gamma=2.0)
    oracle = SVC(C=10, gamma=2 / X.var(axis=0).sum(), decision_function_shape="ovo")
    node, training = node_on(X, y, learner, (1, 6))
    np.testing.assert_allclose(
        node.apply(training.rows), oracle.fit(X, y == 0).decision_function(X), atol=0.01
    )

    flat, training = node_on(X, y, learner, None)
    d01, d02, d12 = np.exp(-3 * oracle.fit(X, y).decision_function(X)).T
    coupled = 1 / np.array([1 + d01 + d02, 1 + 1 / d01 + d12, 1 + 1 / d02 + 1 / d12])
    np.testing.assert_allclose(
        np.exp(flat.apply(training.rows)), coupled / coupled.sum(axis=0), atol=0.01
    )


def test_kernel_ridge_agrees_with_scikit_learn():
    X, y = blobs(2)
    node, training = node_on(X, y, Learner.of("kernel_ridge", raw=True, scaling="none"), (1, 2))
    kernel, target = Matern((3 * X.var(axis=0).sum()) ** 0.5, nu=1.5)(X), 8.0 * (1 - 2 * y)
    oracle = KernelRidge(alpha=0.01, kernel="precomputed").fit(kernel, target - target.mean())
    np.testing.assert_allclose(
        node.apply(training.rows), oracle.predict(kernel) + target.mean(), atol=3e-4
    )


def test_the_fisher_node_is_bayes_rule_on_two_gaussians():
    rng = np.random.default_rng(0)
    X, y = (
        np.r_[rng.normal(0, 1, 9000), rng.normal(1, 3, 3000)][:, None],
        np.repeat([0, 1], [9000, 3000]),
    )
    node, training = node_on(X, y, Learner("fisher"), (1, 2))
    a, b = 3 * norm.pdf(X[:, 0], 0, 1), norm.pdf(X[:, 0], 1, 3)
    np.testing.assert_allclose(to_left(node, training.rows), a / (a + b), atol=0.03)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("flat", [False, True])
@pytest.mark.parametrize("name", list(CATALOGUE))
def test_every_learner_learns_beside_a_class_of_two_rows(name, flat, form):
    X, y = blobs(3, rows=200, class_sep=2.5)
    y[:2] = 3
    if form is not np.asarray:
        X = np.hstack([X, np.zeros((200, 1100))])  # wide enough to stay sparse
    settings = {"max_features": 1.0} if name in ("extra_trees", "random_forest") else {}
    settings |= {"n_estimators": 20} if settings or name == "boosting" else {}
    settings |= {"width": 16, "epochs": 10} if name == "mlp" else {}
    if name == "tuned_svm" and form is not np.asarray:
        pytest.skip("forward selection over a thousand empty columns is only slow")
    model = NestedDichotomyClassifier(
        Learner.of(name, flat=flat, **settings), "(0,(1,(2,3)))", random_state=0
    )
    proba = model.fit(form(X[:140]), y[:140]).predict_proba(form(X[140:]))
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    assert np.mean(proba.argmax(axis=1) == y[140:]) > (0.5 if name == "stump" else 0.8)
    np.testing.assert_allclose(model.predict_proba(form(X[150:151])), proba[10:11], atol=1e-9)


def test_feature_selection_keeps_the_columns_that_tell_the_sides_apart():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 10))
    X[:, [3, 7]] += 2 * y[:, None]
    node, _ = node_on(X, y, Learner.of("logistic", features=0.2), (1, 2))
    assert node.columns.tolist() == [3, 7]


def test_blend_weights_match_a_logistic_fit_and_stay_non_negative():
    rng = np.random.default_rng(0)
    margins = rng.normal(size=(3, 2000))
    y = rng.random(2000) < 1 / (1 + np.exp(-np.array([1.5, 0.5, -1]) @ margins))
    weights = minimise(
        binary_curve(margins, y * 1.0, np.ones(2000)), np.zeros(3), np.ones(3), np.zeros(3)
    ).weights
    oracle = LogisticRegression(fit_intercept=False, tol=1e-8).fit(margins[:2].T, y)
    np.testing.assert_allclose(weights, [*oracle.coef_[0], 0], atol=1e-3)


@pytest.mark.parametrize("name", ["mlp", "boosting", "extra_trees"])
def test_a_deadline_stops_a_long_fit(name, data):
    length = {"epochs" if name == "mlp" else "n_estimators": 1_000_000}
    with clock.limit(0.05), pytest.raises(clock.OutOfTime):
        node_on(*data, Learner.of(name, **length), (1, 2))


def counts(n_classes, weighted):
    """Sparse counts, and the same beside the constant column whose weight is the intercept."""
    rng = np.random.default_rng(0)
    y = np.arange(300) % n_classes
    X = sparse.csr_matrix(rng.poisson(0.1 + 0.3 * (rng.random((n_classes, 60)) < 0.2)[y]) * 1.0)
    weights = rng.integers(1, 4, 300) if weighted else None
    return Dataset.check(X, y, sample_weight=weights, random_state=0).problem, np.c_[
        X.toarray(), np.full(300, 3)
    ]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("n_classes", [2, 4])
def test_the_dual_solvers_agree_with_scikit_learn(n_classes, weighted):
    problem, widened = counts(n_classes, weighted)
    for loss, slope, oracle in [
        ("hinge", 3, LinearSVC(C=0.05, fit_intercept=False, tol=1e-8)),
        ("logistic", 1, LogisticRegression(C=0.5, fit_intercept=False, tol=1e-8)),
    ]:
        ours = sparse_linear.fit_sparse_linear(problem, 0.5, loss, passes=200).scores(problem.X)
        expected = oracle.fit(widened, problem.y, problem.weights).decision_function(widened)
        np.testing.assert_allclose(ours / slope, expected, atol=0.1)


def test_naive_bayes_is_scikit_learns_but_for_its_temperature():
    problem, _ = counts(4, weighted=True)
    ours = sparse_linear.fit_naive_bayes(problem, alpha=0.3).scores(problem.X)
    oracle = MultinomialNB(alpha=0.3).fit(problem.X, problem.y, problem.w)
    terms = np.average(problem.X.toarray().sum(axis=1), weights=problem.w)
    np.testing.assert_allclose(
        softmax(ours * terms / 5, 1), oracle.predict_proba(problem.X), atol=1e-5
    )


def test_cosine_neighbours_agree_with_scikit_learn():
    X, y = blobs(3)
    model = neighbours.fit_cosine_knn(Dataset.check(X[:200], y[:200]).problem, 15, sharpness=4.0)
    oracle = KNeighborsClassifier(15, weights=lambda d: np.exp(-4 * d), metric="cosine")
    expected = oracle.fit(X[:200], y[:200]).predict_proba(X[200:])
    np.testing.assert_allclose(np.exp(model.scores(X[200:])), expected + 0.5 / 15 / 3, atol=1e-5)


def test_boosting_stops_early_on_noise_and_not_on_signal():
    X, y = blobs(2, rows=2000)
    learner = Learner.of("boosting", n_estimators=100, early_stopping=True)
    signal, noise = (
        node_on(X, labels, learner, (1, 2))[0].model.trees.roots.size
        for labels in (y, np.arange(2000) % 2)
    )
    assert noise < 10 < signal


def test_each_learner_is_one_module_and_one_space_file():
    files = Path(__file__).parents[1].glob("search_spaces/learners/*.yaml")
    assert {file.stem for file in files} == CATALOGUE.keys() - registered().keys()


def test_relevance_finds_columns_that_matter_only_together():
    X = np.random.default_rng(0).normal(size=(600, 8))
    y = (X[:, 2] * X[:, 5] > 0).astype(int)
    weights = column_weights(Problem(X, y, None, None, 2, 0))
    assert weights[[2, 5]].min() > 4 * np.delete(weights, [2, 5]).max()
