import pickle
import threading
import time

import numpy as np
import optuna
import pytest
from optuna.samplers import NSGAIISampler, RandomSampler, TPESampler
from optuna.testing import pytest_samplers
from optuna.trial import TrialState
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import cross_val_score

from nd_automl import (
    DashboardCallback,
    NDObjective,
    NestedDichotomy,
    NestedDichotomyEnsemble,
    TreeSampler,
    register_learner,
)
from nd_automl.studies.storage import open_storage
from nd_automl.tree import Constraint, moves
from tests.conftest import blobs, spaced


def study_with(sampler=None, **options):
    return optuna.create_study(direction="maximize", sampler=sampler, **options)


class Broken(LinearDiscriminantAnalysis):
    def fit(self, X, y):
        raise RuntimeError("the real cause")


@pytest.mark.parametrize("sampler", [TPESampler, RandomSampler, NSGAIISampler, TreeSampler])
def test_build_returns_the_model_that_was_scored(sampler, data, tmp_path):
    space = spaced("logistic", "svm", "cart", "knn", scope=["binary", "flat"], features=[1.0, 0.5])
    objective = NDObjective(*data, space=space, random_state=3)
    study = study_with(
        sampler(seed=0),
        storage=open_storage(tmp_path / "journal"),
        pruner=optuna.pruners.NopPruner(),
    )
    study.optimize(objective, n_trials=12)
    for trial in study.trials[::2]:
        model = objective.build(trial)
        scores = cross_val_score(model, *data, cv=objective.folds, scoring="neg_log_loss")
        # A fold may rank the classes otherwise, and libsvm then stops at a slightly other point.
        slack = 1e-4 if trial.params["learner"] == "svm" else 1e-9
        assert scores.mean() == pytest.approx(trial.value, abs=slack)
        assert str(model.structure) == trial.user_attrs["tree"]


@pytest.mark.parametrize("scoring", ["accuracy", "f1_macro", "balanced_accuracy", "f1_weighted"])
def test_a_trial_breaks_ties_as_predict_does(scoring):
    X, y = np.tile([[0.0], [0.0], [1.0]], (12, 1)), np.tile(["z", "m", "a"], 12)
    folds = [(np.arange(24), np.r_[25:36])]  # z and m are equally likely, and m is the commoner
    space = spaced("stump", structure=["ward"], scope=["binary"])
    objective = NDObjective(X, y, space=space, cv=folds, scoring=scoring, groups=range(36))
    (study := study_with(RandomSampler(0))).optimize(objective, n_trials=1)
    scores = cross_val_score(objective.build(study.best_trial), X, y, cv=folds, scoring=scoring)
    assert study.best_value == pytest.approx(scores[0])


def test_a_pruner_sees_each_fold(data):
    study = study_with(RandomSampler(0), pruner=optuna.pruners.MedianPruner(n_startup_trials=2))
    study.optimize(NDObjective(*data, space="fast"), n_trials=12)
    assert len(study.trials[0].intermediate_values) == 3
    pruned = study.get_trials(states=[TrialState.PRUNED])
    assert pruned
    assert all(len(t.intermediate_values) < 3 and "tree" in t.user_attrs for t in pruned)


def test_three_classes_need_six_nodes_however_many_trials():
    objective, study = NDObjective(*blobs(3), space=spaced("stump")), study_with(RandomSampler(0))
    study.optimize(objective, n_trials=100)
    assert len({trial.user_attrs["tree"] for trial in study.trials}) == 3
    assert objective.evaluator.cache.n_fits == 6 * 3


def test_a_failing_configuration_is_recorded_and_the_search_goes_on(data):
    register_learner("broken", Broken)
    study = study_with(RandomSampler(0))
    study.optimize(NDObjective(*data, space=spaced("broken", "lda")), n_trials=8)
    assert {t.user_attrs.get("error") for t in study.trials} == {
        None,
        "RuntimeError: the real cause",
    }
    with pytest.raises(RuntimeError, match="the real cause"):
        study_with().optimize(NDObjective(*data, space=spaced("broken")), n_trials=40)


def test_a_study_that_minimises_or_has_other_data_is_refused(data):
    with pytest.raises(ValueError, match="maximize"):
        optuna.create_study().optimize(NDObjective(*data, space="fast"), n_trials=1)
    study = study_with()
    study.optimize(NDObjective(*data, space="fast"), n_trials=1)
    with pytest.raises(ValueError, match="other data"):
        study.optimize(NDObjective(data[0] + 1, data[1], space="fast"), n_trials=1)


def test_preprocessing_never_sees_validation_rows(data):
    objective = NDObjective(*data, space=spaced("logistic", **{"logistic:C": [1.0]}))
    study_with().optimize(objective, n_trials=1)
    training, _ = objective.evaluator.workers.state[0]
    np.testing.assert_allclose(
        training.parts["standard"].centre, data[0][objective.folds[0][0]].mean(axis=0)
    )


def test_the_sampler_moves_the_best_tree_and_continues_a_stored_study(tmp_path):
    X, y = blobs(9, rows=500)
    objective = NDObjective(X, y, space=spaced("stump"), scoring="accuracy")
    for _ in range(2):
        study = study_with(
            TreeSampler(seed=0),
            storage=open_storage(tmp_path / "j"),
            study_name="s",
            load_if_exists=True,
        )
        study.optimize(objective, n_trials=40)
    trials, n_moves = study.trials, 0
    shapes = [NestedDichotomy.parse(t.user_attrs["tree"]).to_splits(range(9)) for t in trials]
    for trial in trials[1:]:
        best = shapes[max(trials[: trial.number], key=lambda t: t.value).number]
        near = {
            moves.apply(best, m)
            for split in best
            for side in split
            for m in moves.spr(best, side, Constraint(len(best) + 1))
        }
        n_moves += shapes[trial.number] in near
    assert n_moves > 60
    assert len(set(shapes)) > 70
    assert study.best_value > max(trial.value for trial in trials[:6])

    ensemble = NestedDichotomyEnsemble.from_study(study, "stump", 3).fit(X, y)
    assert len(set(ensemble.trees_)) == 3
    assert str(ensemble.trees_[0]) == study.best_trial.user_attrs["tree"]


def test_several_metrics_give_a_front_whose_trials_can_be_built(data, tmp_path):
    space = spaced("lda", "random_forest", scope=["flat"])
    objective = NDObjective(*data, space=space, scoring=["accuracy", "predict_ms", "f1_weighted"])
    directions = ["maximize", "minimize", "maximize"]
    study = optuna.create_study(directions=directions, sampler=TreeSampler(seed=0))
    study.optimize(objective, n_trials=6, callbacks=[DashboardCallback(tmp_path)])
    for trial in study.best_trials:
        model = objective.build(trial)
        for value, metric in zip(trial.values[::2], ["accuracy", "f1_weighted"], strict=True):
            scores = cross_val_score(model, *data, cv=objective.folds, scoring=metric)
            assert scores.mean() == pytest.approx(value)
    with pytest.raises(ValueError, match="'maximize', 'minimize', 'maximize'"):
        study_with().optimize(objective, n_trials=1)


class Drowsy(LinearDiscriminantAnalysis):
    def predict_proba(self, X):
        time.sleep(0.02)
        return super().predict_proba(X)


def test_predict_ms_is_the_time_for_one_row():
    register_learner("drowsy", Drowsy)
    objective = NDObjective(*blobs(3), space=spaced("drowsy"), scoring=["accuracy", "predict_ms"])
    study = optuna.create_study(directions=["maximize", "minimize"])
    study.optimize(objective, n_trials=1)
    assert study.trials[0].values[1] >= 40  # two nodes


@pytest.mark.parametrize("sampler", [TreeSampler, TPESampler])
@pytest.mark.parametrize("given", [{}, {"learner": "knn"}, {"learner": "lda", "scope": "flat"}])
@pytest.mark.parametrize("key", ["tree", "structure"])
def test_a_tree_is_enqueued_as_newick(sampler, given, key, data):
    objective, study = NDObjective(*data, space="fast"), study_with(sampler(seed=0))
    study.enqueue_trial({key: "((3,0),(1,(2,4)));"} | given)
    study.optimize(objective, n_trials=1)
    assert ({"scope": "binary"} | given).items() <= study.best_params.items()
    assert NestedDichotomy.parse(study.best_trial.user_attrs["tree"]) == NestedDichotomy.parse(
        "((3,0),(1,(2,4)))"
    )


def test_an_enqueued_tree_with_other_classes_is_refused(data):
    study = study_with()
    study.enqueue_trial({"tree": "((0,1),(2,(3,(4,seven))))"})
    with pytest.raises(ValueError, match="seven"):
        study.optimize(NDObjective(*data, space="fast"), n_trials=1)


def test_the_sampler_repeats_no_model_and_stops_when_none_is_left(data):
    study = study_with(TreeSampler(seed=0), pruner=optuna.pruners.NopPruner())
    study.optimize(NDObjective(*blobs(9, rows=500), space="fast"), n_trials=60)
    assert (
        len({str(trial.user_attrs["recipe"]) for trial in study.trials}) >= 59
    )  # heuristics agree
    study = study_with(TreeSampler(seed=0))
    study.optimize(NDObjective(*blobs(3), space=spaced("stump")), n_trials=50)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 3 + ["PRUNED"]


def test_the_tree_search_of_a_preset_beats_its_heuristics_for_weak_nodes():
    objective = NDObjective(
        *blobs(12, rows=1200, features=8), space=spaced("stump"), scoring="accuracy"
    )
    study = study_with(TreeSampler(seed=0), pruner=optuna.pruners.NopPruner())
    study.optimize(objective, n_trials=10)
    scores = {trial.params["structure"]: trial.value for trial in study.trials}
    assert scores["search"] > max(scores[name] for name in ("ndc", "acnd", "rpnd", "bhc", "cbnd"))


def test_optunas_threads_fit_side_by_side_and_the_objective_pickles(data):
    meeting = threading.Barrier(2, timeout=20)

    class Meeting(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            meeting.wait()
            return super().fit(X, y)

    register_learner("meeting", lambda tol: Meeting(tol=tol))
    space = spaced("meeting", scope=["flat"], **{"meeting:tol": (1e-5, 1e-3)})
    objective, study = NDObjective(*data, space=space), study_with(TreeSampler(seed=0))
    study.optimize(objective, n_trials=2, n_jobs=2)
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 2
    assert pickle.loads(pickle.dumps(objective)).labels == objective.labels


class TestOptunasOwnSamplerTests(
    pytest_samplers.BasicSamplerTestCase, pytest_samplers.MultiObjectiveSamplerTestCase
):
    @pytest.fixture
    def sampler(self):
        return TreeSampler
