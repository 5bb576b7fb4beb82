import numpy as np
import pandas as pd
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, squareform
from sklearn.metrics import accuracy_score, brier_score_loss
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier

from nd_automl import (
    BestOfK,
    Learner,
    NestedDichotomy,
    NestedDichotomyClassifier,
    TreeSearch,
    exceedance,
    score_trees,
)
from nd_automl.evaluation.vicinity import vicinal_rows
from nd_automl.heuristics import HEURISTICS, Task
from nd_automl.heuristics.criteria import criterion_for
from nd_automl.learners import Training
from nd_automl.model import Dataset
from nd_automl.tree import Constraint
from tests.conftest import blobs


def tree_of(structure, X, y, learner="lda", seed=0):
    return NestedDichotomyClassifier(learner, structure, random_state=seed).fit(X, y).tree_


def on_a_line(centres, sizes=40, spread=0.3):
    y = np.repeat(np.arange(len(centres)), sizes)
    return np.random.default_rng(0).normal(np.array(centres)[y], spread)[:, None], y


@pytest.mark.parametrize("name", HEURISTICS)
def test_every_heuristic_repeats_with_its_seed_and_takes_a_weightless_class(name, data):
    X, y = data
    model = NestedDichotomyClassifier("lda", name, random_state=1)
    assert model.fit(X, y).tree_ == tree_of(name, X, y, seed=1)
    assert 2 not in model.fit(X, y, sample_weight=y != 2).predict(X)


@pytest.mark.parametrize("name", ["ndc", "acnd", "bhc", "confusion"])
def test_clear_clusters_are_found(name):
    assert str(tree_of(name, *on_a_line([0, 20, 1, 21], spread=1))) == "((0,2),(1,3))"


def test_ndc_seeds_the_sides_with_the_farthest_centroids():
    assert str(tree_of("ndc", *on_a_line([0, 4.5, 5.5, 10], spread=0.01))) == "((0,1),(2,3))"


def test_cbnd_is_balanced():
    splits = tree_of("cbnd", *blobs(11)).splits()
    assert all(len(right) - len(left) <= 1 for left, right in splits)


def test_acnd_equals_scipys_average_linkage_when_classes_are_equal():
    X, y = blobs(8, rows=160)
    means = np.array(
        [[cdist(X[y == a], X[y == b]).mean() * (a != b) for a in range(8)] for b in range(8)]
    )
    merges = linkage(squareform(means, checks=False), "average")[:, :2].astype(int).tolist()
    assert tree_of("acnd", X, y) == NestedDichotomy(range(8), merges)


def test_acnd_weighs_clusters_by_rows():
    # Class 2 is 4 from class 1, 5 from class 0, and 4.5 from class 3.
    centres = [0, 1, 5, 9.5]
    assert str(tree_of("acnd", *on_a_line(centres, [5, 50, 9, 9], 1e-3))) == "(3,(2,(0,1)))"
    assert str(tree_of("acnd", *on_a_line(centres, [50, 5, 9, 9], 1e-3))) == "((0,1),(2,3))"


def test_rpnd_cuts_a_line_only_between_neighbours():
    X, y = on_a_line([0, 10, 21, 33, 46, 60])
    for seed in range(5):
        for left, right in tree_of("rpnd", X, y, "stump", seed).splits():
            assert max(left) < min(right) or max(right) < min(left)


@pytest.mark.parametrize("biased", [False, True])
def test_best_of_k_keeps_the_best_of_its_draws(biased):
    X, y = blobs(8, rows=600)
    y, rng = pd.factorize(y)[0], np.random.default_rng(3)  # numbered as a fit ranks them
    draws = [NestedDichotomy.random(range(8), rng, biased=biased) for _ in range(20)]
    best = score_trees(draws, "stump", X, y, random_state=3).argmax()
    assert best > 0
    assert tree_of(BestOfK(20, biased), X, y, "stump", seed=3) == draws[best]


@pytest.mark.parametrize("scoring", ["neg_log_loss", "accuracy"])
def test_the_search_finds_the_optimum_of_all_945_trees(scoring):
    X, y = blobs(6)
    found = tree_of(TreeSearch(scoring=scoring, cv=3), X, y)
    scores = score_trees(
        [found, *NestedDichotomy.enumerate(range(6))], "lda", X, y, scoring=scoring, random_state=0
    )
    assert scores[0] == pytest.approx(scores.max())


def test_moves_beat_the_heuristics_and_nearly_all_random_trees():
    X, y = blobs(12, rows=1500)
    rivals = [tree_of(name, X, y, "stump") for name in ("ndc", "acnd", "rpnd")]
    rivals += [NestedDichotomy.random(range(12), seed) for seed in range(100)]
    scores = score_trees([tree_of("search", X, y, "stump"), *rivals], "stump", X, y)
    assert scores[0] > scores[1:].max()


@pytest.mark.parametrize("learner", ["cart", DecisionTreeClassifier()], ids=str)
def test_the_search_beats_most_random_trees_on_new_rows_with_cart(learner):
    ahead = []
    for seed in range(6):
        X, y = blobs(7, rows=3000, seed=seed)
        found = tree_of(TreeSearch(100), pd.DataFrame(X[:300]).add_prefix("x"), y[:300], learner)
        rivals = [NestedDichotomy.random(range(7), draw) for draw in range(40)]
        held_out = [(np.arange(300), np.arange(300, 3000))]
        scores = score_trees([found, *rivals], learner, X, y, cv=held_out)
        ahead.append(exceedance(scores[0], scores[1:]))
    assert np.mean(ahead) < 0.2  # six random picks do so once in 240 times


def test_the_search_takes_categories_gaps_weights_and_a_class_of_one_row():
    X, y = blobs(4)
    frame = pd.DataFrame(X).mask(X > 2.5).assign(kind=np.array(["a", "b"])[y % 2])
    frame.columns, y[0] = frame.columns.astype(str), 4
    weights = np.arange(len(y)) % 3 + (y == 4)
    for learner in ("cart", "logistic"):
        model = NestedDichotomyClassifier(learner, "search", random_state=0)
        assert model.fit(frame, y, weights).score(frame, y) > 0.8


def test_with_groups_the_search_validates_on_other_groups():
    X, y = blobs(4)
    groups = np.arange(len(y)) % 9
    problem = Dataset.check(X, y, groups=groups).problem
    task = Task(
        Training(problem), Learner("cart"), np.random.default_rng(0), Constraint(problem.n_classes)
    )
    folds = criterion_for(task, None, "auto", HEURISTICS["ndc"].build(task)).evaluator.folds
    assert len(folds) == 3
    assert all(len(test) and not {*groups[train]} & {*groups[test]} for train, test in folds)


def test_made_up_rows_keep_their_class_weight_and_linear_relations():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [50, 30, 1])
    X = rng.normal(size=(81, 2)) + 100 * y[:, None]
    X = np.column_stack([X, X[:, 0] - 2 * X[:, 1], np.full(81, 7.0)])
    problem = Dataset.check(X, y, sample_weight=y + 1.0).problem
    rows, n_real = vicinal_rows(problem, X, 810, rng)
    np.testing.assert_array_equal(rows.X[:n_real], X)
    assert len(np.unique(rows.X, axis=0)) == 81 + 800  # the lone row has nowhere to move
    np.testing.assert_array_equal(np.round(rows.X[:, 0] / 100), rows.y)
    np.testing.assert_allclose(rows.totals / 11, problem.totals)
    np.testing.assert_allclose(rows.X @ [1, -2, -1, 1], 7)


def test_the_default_search_finds_the_best_tree_by_its_own_score():
    X, y = blobs(5, class_sep=0.8)
    problem = Dataset.check(X, y, random_state=0).problem
    rows, n = vicinal_rows(problem, scale(X), 15_000, np.random.default_rng(problem.seed))

    def score(tree):
        proba = NestedDichotomyClassifier("lda", tree).fit(X, y).predict_proba(rows.X)
        return accuracy_score(rows.y[n:], proba[n:].argmax(axis=1)) - brier_score_loss(y, proba[:n])

    assert tree_of("search", X, y) == max(NestedDichotomy.enumerate(range(5)), key=score)


def test_a_search_with_no_time_returns_a_heuristics_tree(data):
    assert tree_of(TreeSearch(time_budget=0), *data) == tree_of("ndc", *data)


def test_the_search_finds_the_same_tree_with_two_jobs():
    X, y = blobs(7)
    one, two = (
        NestedDichotomyClassifier("cart", TreeSearch(100), n_jobs=n, random_state=0).fit(X, y)
        for n in (1, 2)
    )
    assert one.tree_ == two.tree_


@pytest.mark.parametrize(("gap", "uses_folds"), [(0.0, True), (50.0, False)])
def test_made_up_rows_that_cross_sharp_borders_give_way_to_folds(gap, uses_folds):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(3000, 8))
    y = (4 * X[:, 0]).astype(int)
    X[:, 0] += gap * y
    problem = Dataset.check(X, y, random_state=0).problem
    task = Task(Training(problem), Learner("cart"), rng, Constraint(4))
    criterion = criterion_for(task, None, "auto", HEURISTICS["ndc"].build(task))
    assert (criterion.evaluator.made_up is None) == uses_folds
