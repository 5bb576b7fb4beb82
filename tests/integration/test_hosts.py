import importlib
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import RandomizedSearchCV, cross_val_score

from nd_automl import NestedDichotomyClassifier
from nd_automl.heuristics import HEURISTICS
from nd_automl.plugins.sklearn import param_distributions
from tests.conftest import plants, spaced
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
    assert {"nd", "lgbm"} <= set(automl._settings["estimator_list"])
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
    assert_has(search.fitted_pipeline_, best.hyperparameters)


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
