"""The default tree, and how far its groups can be trusted."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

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


@pytest.mark.parametrize("order", [None, [0, 1, 2]])
def test_noise_has_no_support_among_few_trees_either(order):
    rng, y = np.random.default_rng(0), np.arange(150) % 3
    model = NestedDichotomyClassifier("lda", "ward", order=order)
    assert sum(model.fit(rng.normal(size=(150, 5)), y).support_[1] >= 0.5 for _ in range(30)) <= 2


@pytest.mark.parametrize(("k", "per_class"), [(7, 6), (8, 6), (16, 6), (8, 1)])
def test_groups_that_fix_the_class_count_once(k, per_class):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(k * per_class), 30)
    X = rng.normal(size=(k * per_class, 10))[groups] + rng.normal(0, 0.1, (len(groups), 10))
    assert max(ward(X, groups % k).support_[1:]) > 0.9
    assert max(ward(X, groups % k, groups=groups).support_[1:]) < 0.5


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


def test_the_moves_for_a_blend_keep_the_firm_groups():
    X, y = blobs(8, 800)
    table = ward(X, y).node_table().query("support >= 0.9")
    firm = {frozenset(map(str, own)) for own in table["left"] + table["right"]}
    space = spaced("lda", "logistic", scope=["binary", "flat"], structure=["ward", "encoding"])
    study = AutoNDClassifier(None, n_trials=40, space=space, random_state=0).fit(X, y).study_
    trees = {NestedDichotomy.parse(trial.user_attrs["tree"]) for trial in study.trials}
    assert len(firm) > 1 < len(trees)
    assert all(firm <= {frozenset(a + b) for a, b in tree.splits()} for tree in trees)


def test_seeds_agree_on_the_tree():
    X, y = blobs(8, 800)
    search = AutoNDClassifier(None, n_trials=24, space="fast")
    assert {search.set_params(random_state=s).fit(X, y).tree_ for s in range(3)} == {
        ward(X, y).tree_
    }


def test_the_default_tree_is_that_of_all_rows_whatever_the_folds():
    table = tickets(240).sort_values("queue")
    X, y = table[["message"]], table["queue"]
    options = {"n_trials": 2, "space": spaced("naive_bayes", scope=["flat"])}
    searches = (AutoNDClassifier(None, cv=cv, **options) for cv in (None, 2, TimeSeriesSplit(3)))
    assert {search.fit(X, y).tree_ for search in searches} == {ward(X, y).tree_}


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
    X, y = blobs(4)
    X[0, 0] = np.inf
    pipeline = make_pipeline(FunctionTransformer(np.arctan), LogisticRegression())
    model = NestedDichotomyClassifier(pipeline, "cbnd").fit(X, y)
    assert model.node_table()["support"].isna().all()
