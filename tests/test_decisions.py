"""Sets, costs, and metrics that treat classes alike."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.naive_bayes import GaussianNB

import nd_automl as nd
from nd_automl import AutoNDClassifier, NestedDichotomyClassifier
from nd_automl.budget.validation import spared_rows
from nd_automl.model import Dataset
from nd_automl.model.calibration import Calibration
from nd_automl.tree import Constraint, sampling
from tests.conftest import blobs, cli, plants, spaced


@pytest.fixture(scope="module")
def hard():
    return blobs(8, 8000, class_sep=0.7)


@pytest.mark.parametrize("max_groups", [None, 1, 2])
def test_coverage_is_exact_even_for_a_wrong_model_and_few_rows(max_groups):
    """Each of 20 rows in turn is the new one, so they are exchangeable by construction."""
    rng = np.random.default_rng(0)
    tree, proba = sampling.uniform(Constraint(12), rng), rng.dirichlet(np.ones(12), 20).T
    y, hits = rng.integers(12, size=20), 0
    for new in range(20):
        calibration = Calibration.of(tree, np.delete(proba, new, axis=1), np.delete(y, new))
        hits += calibration.sets(tree, proba[:, [new]], 0.8, max_groups)[y[new], 0]
    assert hits == 16
    assert calibration.sets(tree, proba, 0.96, max_groups).all()  # 19 rows cannot vouch for less


def test_sets_are_nested_likeliest_first_and_of_few_subtrees(hard):
    X, y = hard
    model = NestedDichotomyClassifier("lda", "ward").fit(X[:1000], y[:1000])
    with pytest.raises(ValueError, match="Call calibrate"):
        model.predict_set(X)
    model.calibrate(X[1000:4000], y[1000:4000])
    X, y, sizes = X[4000:], y[4000:], []
    nodes = [set(side) for split in model.tree_.splits() for side in split] + [set(range(8))]
    for most in (1, 2, None):
        small, large = (model.predict_set(X, coverage, most) for coverage in (0.8, 0.95))
        assert np.mean(
            [own in found for own, found in zip(y, small, strict=True)]
        ) == pytest.approx(0.8, abs=0.025)
        assert all(set(a) <= set(b) for a, b in zip(small, large, strict=True))
        for found, proba in zip(large, model.predict_proba(X), strict=True):
            assert list(found) == sorted(found, key=lambda label: -proba[label])
        if most:
            unions = [set().union(*some) for some in itertools.product(nodes, repeat=most)]
            assert all(set(found) in unions for found in set(large))
            assert max(map(len, model.predict_set(X, 0.95, most, named=True))) == most
        sizes.append(np.mean([*map(len, small)]))
    assert sizes == sorted(sizes, reverse=True)


def test_classes_of_no_probability_do_not_all_enter_at_once():
    y = np.arange(3000) % 12
    X = y[:, None] + np.random.default_rng(0).normal(0, 0.5, (3000, 1))
    model = NestedDichotomyClassifier("cart", "ward").fit(X[:1000], y[:1000])
    model.calibrate(X[1000:2000], y[1000:2000])
    for most in None, 2:
        assert np.mean([*map(len, model.predict_set(X[2000:], 0.9, most))]) < 8


def test_spared_rows_have_the_rare_classes_share_or_are_not_spared():
    def spared(rare_size):
        y = np.concatenate([np.zeros(50_000, int), 1 + np.arange(900 * rare_size) // rare_size])
        rows = spared_rows(Dataset.check(np.zeros((len(y), 1)), y).problem, 10)
        return y[rows], y

    drawn, y = spared(5)
    assert np.mean(drawn > 0) == pytest.approx(np.mean(y > 0), abs=0.02)
    assert not len(spared(1)[0])


def test_a_set_is_named_by_its_subtrees():
    rng = np.random.default_rng(0)
    y = np.array(["owl", "hawk", "moss"])[np.arange(600) % 3]
    X = rng.normal(size=(600, 1)) + 20 * (y == "moss")[:, None]
    model = NestedDichotomyClassifier("lda", taxonomy={"birds": ["owl", "hawk"]})
    model.fit(X[:300], y[:300]).calibrate(X[300:], y[300:])
    assert model.predict_set([[0], [20]], 0.99, named=True) == [("birds",), ("moss",)]


def test_a_search_calibrates_itself_also_when_resumed(hard, tmp_path):
    X, y = hard
    options = {"n_trials": 9, "space": "fast", "storage": tmp_path / "journal", "random_state": 0}
    first, again = (AutoNDClassifier(None, **options).fit(X[:3000], y[:3000]) for _ in range(2))
    sets = first.predict_set(X[3000:], 0.9)
    assert 0.88 < np.mean([own in found for own, found in zip(y[3000:], sets, strict=True)]) < 0.92
    assert again.predict_set(X[3000:], 0.9) == sets
    nd.save(again.calibrate(X[3000:3005], y[3000:3005]), tmp_path / "model")
    assert len(nd.load(tmp_path / "model").predict_set(X[:1], 0.9)[0]) == 8


@pytest.mark.parametrize("with_test", [False, True])
def test_a_large_table_spares_rows_that_fit_nothing(with_test):
    """The first column names each row, and the learner notes which ones it has seen."""
    seen = set()

    class Noting(GaussianNB):
        def fit(self, X, y, sample_weight=None):
            seen.update(X[:, 0].tolist())
            return super().fit(X, y, sample_weight)

    nd.register_learner("noting", Noting, view="codes")
    X, y = blobs(3, 70_000)
    X[:, 0] = np.arange(len(y))
    test = np.arange(len(y)) % 5 == 0 if with_test else None
    model = AutoNDClassifier(3, n_trials=1, space=spaced("noting")).fit(X, y, test=test)
    assert set(range(len(y))) - seen == set(spared := model.spared_rows_)
    assert len(spared) == 2500
    sets = model.predict_set(X[:500], 0.97)
    assert model.calibrate(X[spared], y[spared]).predict_set(X[:500], 0.97) == sets


@pytest.mark.parametrize("arguments", [(0,), (1,), (90,), (0.9, 0), (0.9, 1.5)])
def test_bad_coverage_is_refused(arguments, data):
    model = NestedDichotomyClassifier("lda").fit(*data).calibrate(*data)
    with pytest.raises(ValueError, match="must be"):
        model.predict_set(data[0], *arguments)


def test_costs_give_the_least_expected_cost_whatever_their_order(data):
    X, y = data
    model = NestedDichotomyClassifier("lda", prior_power=1).fit(X, y)
    costs = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (6, 5)) * (1 - np.eye(6, 5)))

    def cheapest(costs):
        expected = pd.DataFrame(model.predict_proba(X)) @ costs.loc[range(5)]
        return expected.idxmin(axis=1).tolist()

    decided = model.predict(X, costs=costs.iloc[::-1, ::-1].rename(str, axis=1))
    assert decided.dtype == y.dtype
    assert decided.tolist() == cheapest(costs) == model.predict(X, costs=costs.values[:5]).tolist()
    costs["ask"] = 0.8
    assert model.predict(X, costs=costs).tolist() == cheapest(costs)
    assert "ask" in cheapest(costs)
    assert "ask" in nd.NestedDichotomyEnsemble("lda").fit(X, y).predict(X, costs=costs)
    for bad, message in (
        (costs.drop(index=3), r"true classes \[3\]"),
        (costs.replace(0.8, np.nan), "deciding 'ask' for 0"),
        (costs.iloc[[0, 0, 1, 2, 3, 4]], "twice"),
        (np.ones((2, 2)), "5 by 5"),
    ):
        with pytest.raises(ValueError, match=message):
            model.predict(X, costs=bad)


@pytest.mark.parametrize("scoring", ["balanced_accuracy", "recall_macro"])
def test_a_balanced_metric_moves_only_the_decisions(scoring):
    X, y = blobs(3, 6000, class_sep=0.7, weights=[0.8, 0.18, 0.02])
    search = AutoNDClassifier(None, n_trials=6, space="fast", scoring=scoring, random_state=0)
    model, X, y = search.fit(X[:3000], y[:3000]), X[3000:], y[3000:]
    proba = model.predict_proba(X)
    np.testing.assert_allclose(proba.mean(axis=0), np.bincount(y) / len(y), atol=0.015)
    tilted, plain = (balanced_accuracy_score(y, own) for own in (model.predict(X), proba.argmax(1)))
    assert tilted > plain + 0.05
    assert tilted == pytest.approx(model.best_score_, abs=0.07)


def test_sets_and_costs_on_the_command_line(run, tmp_path):
    data, model, X = run.parent / "plants.csv", nd.load(run), plants().drop(columns="kind")
    costs = pd.DataFrame(1 - np.eye(4), model.classes_, model.classes_).assign(ask=0.05)
    costs.to_csv(tmp_path / "costs.csv", sep=";", decimal=",", encoding="utf-8-sig")
    options = "--costs", tmp_path / "costs.csv", "--coverage", 0.98, "--max-groups", 1
    table = pd.read_csv(io.StringIO(cli("predict", run, data, *options).out))
    assert table["prediction"].tolist() == model.predict(X, costs=costs).tolist()
    assert "ask" in set(table["prediction"])
    assert table["set"].tolist() == [*map(" | ".join, model.predict_set(X, 0.98, 1))]
    assert not table["set_groups"].str.contains("|", regex=False).any()
    costs.rename(columns={"fern": "Fern"}).to_csv(tmp_path / "costs.csv")
    assert "'Fern' in costs seems to misspell" in cli("predict", run, data, *options).err
