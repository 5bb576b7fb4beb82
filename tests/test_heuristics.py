import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, squareform

from nd_automl import BestOfK, NestedDichotomy, NestedDichotomyClassifier, TreeSearch, score_trees
from nd_automl.heuristics import HEURISTICS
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
    rng = np.random.default_rng(3)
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


def test_the_search_gives_cart_a_tree_with_few_leaves():
    X, y = blobs(7)

    def size(structure):
        model = NestedDichotomyClassifier("cart", structure, random_state=0).fit(X, y)
        return sum(len(node.model.feature) for node in model.nodes_.nodes)

    assert size(TreeSearch(400)) < min(size("ndc"), size("cbnd"))


def test_a_search_with_no_time_returns_a_heuristics_tree(data):
    assert tree_of(TreeSearch(time_budget=0), *data) == tree_of("ndc", *data)
