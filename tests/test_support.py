"""The default tree, and how far its groups can be trusted."""

import numpy as np
import pytest
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from nd_automl import AutoNDClassifier, NestedDichotomy, NestedDichotomyClassifier, plot_tree
from tests.conftest import blobs, spaced, tickets


def ward(X, y, **more):
    return NestedDichotomyClassifier("lda", "ward").fit(X, y, **more)


def planted(rows=40):
    """Sixteen classes, whose bits each move a column of their own, the higher the farther."""
    y = np.repeat(np.arange(16), rows)
    bits = y[:, None] >> np.arange(4) & 1
    return bits * [2, 4, 8, 16] + np.random.default_rng(0).normal(size=(len(y), 4)), y


def test_a_planted_hierarchy_is_found_and_supported_in_any_units():
    X, y = planted()
    truth = NestedDichotomy(range(16), np.arange(30).reshape(-1, 2).tolist())
    search = AutoNDClassifier(None, n_trials=12, space="fast", random_state=0)
    for model in ward(X, y), ward(X * [1e3, 1, 1e-3, 1], y), search.fit(X, y):
        assert model.tree_ == truth
        assert model.node_table()["support"].min() > 0.9


@pytest.mark.parametrize("columns", [10, 300])
@pytest.mark.parametrize("seed", range(3))
def test_noise_has_no_support_however_uneven_the_classes(seed, columns):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(np.arange(8), [150, 120, 30, 20, 10, 5, 2, 1]))
    assert ward(rng.normal(size=(len(y), columns)), y).node_table()["support"][1:].max() < 0.5


def test_rows_of_one_group_are_resampled_together():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(42), 30)
    X, y = rng.normal(size=(42, 10))[groups] + rng.normal(0, 0.1, (len(groups), 10)), groups % 7
    assert ward(X, y).node_table()["support"][1:].max() > 0.9
    assert ward(X, y, groups=groups).node_table()["support"][1:].max() < 0.5


def test_support_foretells_what_fresh_samples_give():
    rng = np.random.default_rng(0)
    means, y = rng.normal(size=(12, 5)), np.arange(360) % 12
    tables = [ward(means[y] + rng.normal(size=(360, 5)), y).node_table() for _ in range(12)]
    groups = [
        dict(zip(map(frozenset, t["left"] + t["right"]), t["support"], strict=True)) for t in tables
    ]
    pairs = [(p, g in b) for a in groups for b in groups if a is not b for g, p in [*a.items()][1:]]
    support, recurs = np.array(pairs).T
    assert recurs[support >= 0.9].mean() > 0.9 > 0.6 > recurs[support < 0.2].mean()


def test_remote_classes_make_no_caterpillar():
    y = np.arange(32 * 30) % 32
    X = np.diag(np.linspace(3, 9, 32))[y] + np.random.default_rng(0).normal(size=(len(y), 32))
    assert ward(X, y).node_table()["depth"].max() < 12


@pytest.mark.parametrize("mode", ["blend", "select", "shared"])
def test_a_search_draws_no_tree_blindly(mode):
    X, y = blobs(8, 400, class_sep=0.5)
    space = spaced("lda", "logistic", structure=["cbnd", "uniform", "ward", "ndc", "encoding"])
    model = AutoNDClassifier(None, n_trials=24, space=space, node_learners=mode, random_state=1)
    structures = {trial.params.get("structure") for trial in model.fit(X, y).study_.trials}
    assert structures - {None} == {"ward", "ndc", "encoding"}


def test_seeds_agree_on_the_tree():
    X, y = blobs(8, 800)
    search = AutoNDClassifier(None, n_trials=24, space="fast")
    assert {search.set_params(random_state=s).fit(X, y).tree_ for s in range(3)} == {
        ward(X, y).tree_
    }


def test_a_group_that_the_data_does_not_give_is_weak_and_collapses_unless_it_was_given():
    X, y = planted()
    X, y, tree = X[y < 6], y[y < 6], "((((0,1),4),(2,3)),5)"
    model = NestedDichotomyClassifier("lda", tree).fit(X, y)
    assert [line.partition(" · ")[0] for line in model.describe(collapse=0.5).splitlines()] == [
        "● all 6 classes", "├─ 5", "├─ ● 2, 3", "│  ├─ 2", "│  └─ 3", "├─ 4", "└─ ● 0, 1",
        "   ├─ 0", "   └─ 1",
    ]  # fmt: skip
    assert model.describe().count("○") == 2
    assert model._repr_mimebundle_()["image/svg+xml"].count('fill="white" stroke') == 2
    assert [len(plot_tree(model, collapse=own).texts) for own in (0, 0.5)] == [11, 9]
    model.set_params(taxonomy={"odd": [0, 1, 4]}).fit(X, y)
    assert "○ odd · support 0.00" in model.describe(collapse=0.5)


def test_text_has_support_and_what_only_a_pipeline_can_read_still_fits():
    table = tickets(400)
    table["message"] += np.where(table["queue"].isin(["billing", "login"]), " account", " goods")
    nodes = NestedDichotomyClassifier("naive_bayes", "ward").fit(table[["message"]], table["queue"])
    assert nodes.tree_ == NestedDichotomy.parse("((billing,login),(delivery,repair))")
    assert min(nodes.support_) > 0.9
    rows = [{"queue": queue} for queue in table["queue"]]
    model = NestedDichotomyClassifier(make_pipeline(DictVectorizer(), LogisticRegression()), "cbnd")
    assert model.fit(rows, table["queue"]).score(rows, table["queue"]) == 1
    assert "support" in model.node_table()
