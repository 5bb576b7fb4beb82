import importlib
import pickle
import runpy
import sys
import time
import tracemalloc
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from ConfigSpace import Configuration, ForbiddenAndConjunction, ForbiddenEqualsClause
from sklearn import clone
from sklearn.model_selection import RandomizedSearchCV, cross_val_score

from nd_automl import AutoNDClassifier, NestedDichotomyClassifier, load_space
from nd_automl.heuristics import HEURISTICS
from nd_automl.plugins.sklearn import param_distributions
from tests.conftest import blobs, plants, spaced, tickets
from tests.integration.conftest import need

EXAMPLES = Path(__file__).parents[2] / "examples" / "hosts"


def assert_has(model, chosen, prefix=""):
    """The fitted model has the learner, settings and structure that the host chose."""
    learner, own = model.recipe_.nodes[0], f"{prefix}{chosen[prefix + 'learner']}:"
    assert learner.name == chosen[f"{prefix}learner"]
    assert dict(learner.settings) == {
        k.removeprefix(own): v for k, v in chosen.items() if k.startswith(own)
    }
    assert type(model.structure) is type(HEURISTICS[chosen[f"{prefix}structure"]])


@pytest.mark.parametrize("host", ["flaml", "autogluon"])
def test_a_missing_host_gives_the_install_command(host, monkeypatch):
    for name in [host, *(name for name in sys.modules if name.startswith(f"{host}."))]:
        monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"nd_automl.plugins.{host}", raising=False)
    with pytest.raises(ImportError, match=rf"pip install '.\[{host}\]'"):
        importlib.import_module(f"nd_automl.plugins.{host}")


def test_randomized_search(data):
    space = param_distributions(data[1], "fast")
    search = RandomizedSearchCV(
        NestedDichotomyClassifier(), space, n_iter=6, cv=2, random_state=0
    ).fit(*data)
    assert search.best_estimator_.recipe_.nodes[0] == search.best_params_["estimator"]
    assert len({str(params) for params in search.cv_results_["params"]}) == 6


def test_flaml():
    automl = need("flaml").AutoML()
    importlib.import_module("nd_automl.plugins.flaml").register(automl, spaced("stump", "logistic"))
    X = plants()
    y = X.pop("kind")
    automl.fit(
        X,
        y,
        task="classification",
        estimator_list=["nd"],
        max_iter=12,
        metric="log_loss",
        verbose=0,
    )
    assert_has(automl.model.estimator, automl.best_config, "nd:")
    assert len(automl.config_history) > 1
    assert np.mean(automl.predict(X) == y) > 0.85


def test_autogluon_bags_ensembles_saves_and_keeps_to_its_time(tmp_path):
    Predictor = need("autogluon.tabular").TabularPredictor
    from nd_automl.plugins.autogluon import NDModel

    table, start = plants(), time.monotonic()
    predictor = Predictor("kind", path=str(tmp_path), verbosity=0).fit(
        table, hyperparameters={NDModel: {}}, num_bag_folds=2, time_limit=15,
        ag_args_ensemble={"fold_fitting_strategy": "sequential_local"},
    )  # fmt: skip
    assert time.monotonic() - start < 30
    assert predictor.model_names() == ["NestedDichotomy_BAG_L1", "WeightedEnsemble_L2"]
    pd.testing.assert_frame_equal(
        Predictor.load(str(tmp_path)).predict_proba(table), predictor.predict_proba(table)
    )
    assert predictor.evaluate(table)["accuracy"] > 0.85


def test_autogluon_tunes_the_structure(tmp_path):
    Predictor = need("autogluon.tabular").TabularPredictor
    from nd_automl.plugins.autogluon import NDModel

    predictor = Predictor("kind", path=str(tmp_path), verbosity=0).fit(
        plants(), hyperparameters={NDModel: {"space": "fast"}}, fit_weighted_ensemble=False,
        hyperparameter_tune_kwargs={"num_trials": 4, "searcher": "random", "scheduler": "local"},
    )  # fmt: skip
    models = [predictor._trainer.load_model(name) for name in predictor.model_names()]
    assert len({str(model.params) for model in models}) == 4
    for model in models:
        assert_has(model.model, model.params, "nd:")


def registered(*args, **options):
    automl = need("flaml").AutoML(max_iter=4, verbose=0, metric="log_loss", eval_method="holdout")
    importlib.import_module("nd_automl.plugins.flaml").register(automl, *args, **options)
    return automl


@pytest.mark.parametrize("method", ["holdout", "cv"])
def test_flaml_stops_late_trials_but_never_the_model_that_it_keeps(method, tmp_path):
    X, automl, log = plants(), registered(spaced("logistic")), tmp_path / "log"
    y = X.pop("kind")
    automl.fit(
        X, y, task="classification", estimator_list=["nd"], eval_method=method,
        train_time_limit=1e-9, log_file_name=str(log), log_type="all",
    )  # fmt: skip
    first, *later = pd.read_json(log, lines=True)["validation_loss"].dropna()
    shares = y.value_counts(normalize=True)
    assert later == pytest.approx([-(shares * np.log(shares)).sum()] * 3, rel=0.05)
    assert automl.best_loss == pytest.approx(first)
    assert np.mean(automl.predict(X) == y) > 0.85


def test_flaml_does_not_begin_an_svm_that_would_be_late():
    need("flaml")
    from nd_automl.plugins.flaml import NDEstimator, _Task

    task = _Task("multiclass", spaced("lda", "svm"), None, None)
    y = np.arange(60_000) % 3
    X = y[:, None] + np.random.default_rng(0).normal(size=(len(y), 2))
    NDEstimator(task, **{"nd:learner": "lda"}).fit(X, y, budget=20)
    svm = NDEstimator(task, **{"nd:learner": "svm"})
    assert svm.fit(X, y, budget=20) < 20  # given up before the deadline
    np.testing.assert_allclose(svm.predict_proba(X[:5]), 1 / 3)
    svm.fit(X[:300], y[:300], budget=20)
    assert np.mean(svm.predict(X[:3000]) == y[:3000]) > 0.6


def test_flaml_with_our_options_is_cloned_and_pickled_and_still_regresses():
    y = (X := plants()).pop("kind")
    automl = clone(registered(spaced("lda"), order=["fern", "moss", "reed", "sedge"]))
    automl.fit(X, y, task="classification", max_iter=20)
    assert {"nd", "lgbm"} <= set(automl.estimator_list)
    automl = clone(automl)
    automl.fit(X, y, task="classification", estimator_list=["nd"])
    again = pickle.loads(pickle.dumps(automl))
    np.testing.assert_array_equal(again.predict_proba(X), automl.predict_proba(X))
    assert again.model.estimator.recipe_.nodes[0].name == "lda" and again.model.estimator.order

    (automl := registered()).fit(X[["width"]], X["height"], task="regression", metric="r2")
    assert not {"nd", "lrl1"} & set(automl.estimator_list)


def coded(rows, seed):
    """The queue takes both a word of the text and a code."""
    table, rng = tickets(rows, seed), np.random.default_rng(seed)
    code = rng.integers(120, size=rows)
    table["message"] += [f" ref {seed}x{i}" for i in range(rows)]
    table["queue"] += np.where(np.random.default_rng(9).random(120) < 0.5, " A", " B")[code]
    return table.assign(site=[f"s{own}" for own in code])


@pytest.mark.parametrize("learners", [["nd"], "auto"])
@pytest.mark.parametrize("columns", [["message", "site", "age"], ["message"]])
def test_text_and_codes_reach_us_through_flaml(learners, columns):
    train, new, automl = coded(2000, 0), coded(300, 1), registered()
    automl.fit(
        train[columns], train["queue"], task="classification", estimator_list=learners,
        max_iter=2 if learners == ["nd"] else None, time_budget=12,
    )  # fmt: skip
    right = pickle.loads(pickle.dumps(automl)).predict(new[columns]) == new["queue"]
    assert automl.best_estimator == "nd" and right.mean() > (0.9 if columns[1:] else 0.4)


def test_flamls_own_learners_get_the_table_that_they_always_do():
    X, y = (table := coded(400, 0)).drop(columns="queue"), table["queue"]
    plain = need("flaml").AutoML(**(ours := registered()).get_params())
    for automl in plain, ours:
        automl.fit(X, y, task="classification", estimator_list=["lgbm", "rf"], max_iter=1)
    again = pickle.loads(pickle.dumps(ours))
    np.testing.assert_array_equal(again.predict_proba(X), plain.predict_proba(X))


@pytest.mark.parametrize("is_raw", [False, True])
def test_text_and_codes_reach_us_through_autogluon(is_raw, tmp_path):
    Predictor = need("autogluon.tabular").TabularPredictor
    from nd_automl.plugins.autogluon import NDModel, with_text

    predictor = Predictor("queue", path=str(tmp_path), verbosity=0).fit(
        coded(2000, 0), hyperparameters={NDModel: {"max_seconds": 4}}, fit_weighted_ensemble=False,
        feature_generator=with_text() if is_raw else "auto",
    )  # fmt: skip
    assert predictor.evaluate(coded(300, 1))["accuracy"] > 0.9
    model = predictor._trainer.load_model("NestedDichotomy").model
    assert ("text" in model.column_kinds_.values()) == is_raw == (model.n_features_in_ == 3)


@pytest.mark.parametrize("folds", [0, 2])
def test_autogluon_refits_without_searching_and_gives_its_seed(folds, tmp_path):
    Predictor = need("autogluon.tabular").TabularPredictor
    from nd_automl.plugins import autogluon

    bagging = {"fold_fitting_strategy": "sequential_local", "model_random_seed": 7}
    options = {"space": "fast", "max_seconds": 2} | ({} if folds else {"random_state": 7})
    predictor = Predictor("kind", path=str(tmp_path), verbosity=0).fit(
        plants(), hyperparameters={autogluon.NDModel: options}, fit_weighted_ensemble=False,
        num_bag_folds=folds, ag_args_ensemble=bagging,
    )  # fmt: skip
    with mock.patch.object(autogluon, "AutoNDClassifier", None):
        ((first, full),) = predictor.refit_full().items()
    first, full = map(predictor._trainer.load_model, (first, full))
    firsts = [first.load_child(name) for name in first.models] if folds else [first]
    full = full.load_child(full.models[0]) if folds else full
    assert [own.model.seed_ for own in firsts] == [7] * (folds or 1)
    assert full.model.recipe_ == firsts[0].model.recipe_ and full.model.leaf_rows_.sum() == 120


def test_autogluon_has_an_estimate_of_our_memory():
    need("autogluon.tabular")
    from nd_automl.plugins.autogluon import NDModel

    X, y = blobs(20, 20_000, 30)
    estimate = NDModel.estimate_memory_usage_static(
        X=pd.DataFrame(X), y=pd.Series(y), num_classes=20
    )
    tracemalloc.start()
    AutoNDClassifier(8, random_state=0).fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak / 3 < estimate < 10 * peak


def test_every_crossover_of_tpot_is_a_model_of_the_space(data):
    need("tpot")
    from nd_automl.plugins.tpot import node

    space = load_space("fast")
    pair = [
        ForbiddenEqualsClause(space[n], v) for n, v in (("learner", "knn"), ("structure", "ndc"))
    ]
    space.add(ForbiddenAndConjunction(*pair))
    ours, rng = node(5, space), np.random.default_rng(0)
    for _ in range(150):
        (child := ours.generate(rng)).crossover(ours.generate(rng), rng)
        Configuration(ours.space, child.hyperparameter_parser(child.hyperparameters))
        child.export_pipeline()


def test_smac(data, tmp_path):
    smac = need("smac")
    from nd_automl.plugins.smac import NDProblem

    problem = NDProblem(*data, space=spaced("lda", "logistic", structure=["encoding"]))
    scenario = smac.Scenario(
        problem.configspace, deterministic=True, n_trials=8, output_directory=tmp_path
    )
    facade = smac.HyperparameterOptimizationFacade(scenario, problem.target, logging_level=False)
    best = facade.optimize()
    model = problem.build(best)
    assert model.structure.encode()[1:] == [best[f"tree:leaf_{leaf}"] for leaf in (2, 3, 4)]
    scores = cross_val_score(model, *data, cv=problem.objective.folds, scoring="neg_log_loss")
    assert -scores.mean() == pytest.approx(facade.runhistory.get_cost(best))


def test_tpot(data):
    tpot = need("tpot")
    from nd_automl.plugins.tpot import node

    search = tpot.TPOTClassifier(
        search_space=node(space="fast"), population_size=4, generations=2, cv=2, n_jobs=1,
        processes=False, verbose=0, random_state=0,
    ).fit(*data)  # fmt: skip
    trials = search.evaluated_individuals
    best = trials.loc[trials["roc_auc_score"].astype(float).idxmax(), "Individual"]
    assert_has(search.fitted_pipeline_, best.hyperparameter_parser(best.hyperparameters))


@pytest.mark.parametrize("host", ["flaml", "autogluon", "smac", "tpot"])
def test_the_hosts_example_runs(host, tmp_path, monkeypatch, capsys):
    need("autogluon.tabular" if host == "autogluon" else host)
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"with_{host}.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.85


ODD_PAIR = {"taxonomy": {"odd": ["fern", "sedge"]}}  # the two ends of every column


def test_flaml_follows_a_taxonomy():
    automl = need("flaml").AutoML()
    importlib.import_module("nd_automl.plugins.flaml").register(automl, spaced("lda"), **ODD_PAIR)
    X = plants()
    y = X.pop("kind")
    automl.fit(X, y, task="classification", estimator_list=["nd"], max_iter=3, verbose=0)
    (pair,) = automl.model.estimator.hierarchy_.taxonomy.groups
    assert set(automl.classes_[[*map(int, pair.classes)]]) == {"fern", "sedge"}
    assert ((0,), (3,)) in automl.model.estimator.tree_.splits()


def test_autogluon_follows_a_taxonomy_through_its_own_numbering(tmp_path):
    Predictor = need("autogluon.tabular").TabularPredictor
    from nd_automl.plugins.autogluon import NDModel

    table = pd.concat([plants(), plants(1, ["alga"])], ignore_index=True)
    table["kind"] = pd.Categorical(table["kind"], ["sedge", "alga", "moss", "fern", "reed"])
    options = ODD_PAIR | {"labels": table["kind"], "space": "fast", "max_seconds": 2}
    predictor = Predictor("kind", path=str(tmp_path), verbosity=0).fit(
        table, hyperparameters={NDModel: options}, fit_weighted_ensemble=False
    )
    pair = sorted(predictor.transform_labels(pd.Series(["fern", "sedge"])))
    tree = predictor._trainer.load_model("NestedDichotomy").model.tree_
    assert len(tree.labels) == 4
    assert tuple((number,) for number in pair) in tree.splits()


def test_tpot_follows_a_taxonomy():
    tpot = need("tpot")
    from nd_automl.plugins.tpot import node

    X, y = plants()[["height", "width"]], plants()["kind"]
    search = tpot.TPOTClassifier(
        search_space=node(space="fast", labels=y, **ODD_PAIR), population_size=4, generations=1,
        cv=2, n_jobs=1, processes=False, verbose=0, random_state=0,
    ).fit(X, y)  # fmt: skip
    assert ((0,), (3,)) in search.fitted_pipeline_.tree_.splits()
