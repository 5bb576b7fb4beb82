"""The loop, with Optuna's samplers, pruners and callbacks in charge."""

import pickle
import threading

import joblib
import numpy as np
import optuna
import pytest
from ConfigSpace import Categorical
from optuna import samplers
from optuna.trial import TrialState
from sklearn import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss

from nd_automl import AutoNDClassifier, NestedDichotomy, TreeSampler, register_learner
from nd_automl.budget.refit import Refit
from nd_automl.model import Recipe
from nd_automl.studies.storage import open_storage
from tests.conftest import blobs, spaced
from tests.test_auto import auto, two_kinds_of_node


def sampled(model):
    return [trial for trial in model.study_.trials if "assembly" not in trial.params]


def stored(path):
    return optuna.load_study(study_name="nd-automl", storage=open_storage(path))


def state_of(sampler):
    return pickle.dumps([own for name, own in vars(sampler).items() if "lock" not in name])


class Last(samplers.RandomSampler):
    def sample_independent(self, study, trial, name, distribution):
        if name == "lda:shrinkage":
            return 0.5 / (1 + trial.number)
        return super().sample_independent(study, trial, name, distribution)


def test_a_given_sampler_proposes_every_trial_of_every_study():
    space = spaced("lda", scope=["binary", "flat"])
    model = auto(12, space=space, sampler=Last(0)).fit(*two_kinds_of_node(600, 0))
    trials = sampled(model) + [t for study in model.node_studies_ for t in study.trials]
    assert len(trials) > 12
    assert all(t.params["lda:shrinkage"] == 0.5 / (1 + t.number) for t in trials)


@pytest.mark.parametrize(
    "make",
    [TreeSampler, samplers.TPESampler, samplers.RandomSampler, samplers.NSGAIISampler,
     samplers.QMCSampler],
)  # fmt: skip
def test_a_sampler_works_and_is_left_as_it_was(make, data):
    sampler = make(seed=1)
    before = state_of(sampler)
    model = clone(auto(16, sampler=sampler)).fit(*data)
    assert state_of(sampler) == before
    assert [trial.state for trial in model.study_.trials] == [TrialState.COMPLETE] * 16
    assert model.score(*data) > 0.7


def test_a_grid_is_run_once_with_defaults_for_what_it_leaves_out(data):
    grid = {"learner": ["lda", "knn"], "scope": ["binary", "flat"]}
    model = auto(50, sampler=samplers.GridSampler(grid)).fit(*data)
    cells = sorted((t.params["learner"], t.params["scope"]) for t in model.study_.trials)
    assert cells == [("knn", "binary"), ("knn", "flat"), ("lda", "binary"), ("lda", "flat")]
    assert {t.params.get("lda:shrinkage") for t in model.study_.trials} == {None, 0.01}
    assert model.score(*data) > 0.7


@pytest.mark.parametrize("budget", [{"time_budget": 60}, {"time_budget": None, "n_trials": 50}])
def test_a_callback_stops_the_search(budget, data, tmp_path):
    stop = optuna.study.MaxTrialsCallback(5, states=None)
    model = AutoNDClassifier(**budget, space="fast", callbacks=[stop], storage=tmp_path / "j")
    assert model.fit(*data).score(*data) > 0.7
    assert len(model.study_.trials) == len(stored(tmp_path / "j").trials) == 5
    model.set_params(callbacks=[optuna.study.MaxTrialsCallback(7, states=None)])
    assert len(model.fit(*data).study_.trials) == 7  # the budget was not used up


def test_a_given_pruner_sees_the_folds(data):
    model = auto(12, pruner=optuna.pruners.ThresholdPruner(lower=-0.75)).fit(*data)
    pruned = [t for t in sampled(model) if t.state == TrialState.PRUNED]
    assert 0 < len(pruned) < len(sampled(model))
    for trial in sampled(model):
        early = [value for step, value in trial.intermediate_values.items() if step < 4]
        assert (min(early) < -0.75) == (trial in pruned)


def test_an_assemblys_parameters_give_the_shares_of_its_learners(data):
    model = auto(14, node_learners="flat").fit(*data)
    last = model.study_.trials[-1]
    params, weights = dict(last.params), Recipe.from_json(last.user_attrs["recipe"]).nodes[0].terms
    assert params.pop("assembly") == "flat blend"
    total = sum(weight for _, weight in weights)
    for name, share in params.items():
        own = sum(weight for learner, weight in weights if name == f"share:{learner.family}")
        assert share == pytest.approx(own / total, abs=1e-4)
    assert sum(params.values()) == pytest.approx(1, abs=1e-3)


def test_a_trial_that_is_cut_down_says_so(monkeypatch):
    monkeypatch.setattr("nd_automl.budget.time._UNTIMED_TRIAL_SECONDS", 0.2)
    model = auto(1, space=spaced("extra_trees", scope=["flat"])).fit(*blobs())
    ((learner, _),) = model.recipe_.nodes[0].terms
    assert (
        model.study_.best_params["cut:n_estimators"] == dict(learner.settings)["n_estimators"] < 100
    )


def test_every_trial_has_a_tree_that_the_space_allows():
    space = spaced("lda", "knn", scope=["binary", "flat"], structure=["cbnd"])
    model = auto(12, space=space).fit(*blobs(8, rows=400, features=8))
    assert {t.user_attrs["source"] for t in model.study_.trials} >= {"flat", "flat blend", "blend"}
    for trial in model.study_.trials:
        splits = NestedDichotomy.parse(trial.user_attrs["tree"]).to_splits(range(8))
        assert all(left.bit_count() == right.bit_count() for left, right in splits)


def test_a_tree_is_enqueued_in_the_storage_or_by_a_callback(data, tmp_path):
    first, later = "((0,4),(1,(2,3)))", "((0,1),(4,(2,3)))"
    storage = open_storage(tmp_path / "j")
    study = optuna.create_study(storage=storage, study_name="nd-automl", direction="maximize")
    study.enqueue_trial({"tree": first, "learner": "qda"})

    def enqueue(study, trial):
        if trial.number == 1:
            study.enqueue_trial({"tree": later})

    auto(12, storage=storage, callbacks=[enqueue]).fit(*data)
    trees = [NestedDichotomy.parse(t.user_attrs["tree"]) for t in study.trials]
    assert (trees[0], study.trials[0].params["learner"]) == (NestedDichotomy.parse(first), "qda")
    assert (NestedDichotomy.parse(later) in trees, len(trees)) == (True, 12)


def test_a_trial_is_stored_as_running_while_it_is_fitted(data, tmp_path):
    seen = []

    class Watching(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            seen.append([(t.state, t.params["learner"]) for t in stored(tmp_path / "j").trials])
            return super().fit(X, y)

    register_learner("watching", Watching)
    auto(1, space=spaced("watching", scope=["flat"]), storage=tmp_path / "j", cv=2).fit(*data)
    assert seen[0] == [(TrialState.RUNNING, "watching")]
    assert seen[-1] == [(TrialState.COMPLETE, "watching")]  # the refit


def test_a_trial_that_a_kill_left_running_is_run_in_its_place(data, tmp_path):
    auto(2, storage=tmp_path / "j").fit(*data)
    study = stored(tmp_path / "j")
    study.enqueue_trial({"learner": "knn", "knn:n_neighbors": 17})
    study.ask({n: d for n, d in study.trials[0].distributions.items() if n == "learner"})
    auto(4, storage=tmp_path / "j", node_learners="blend").fit(*data)
    assert [trial.state for trial in study.trials] == [TrialState.COMPLETE] * 4
    assert study.trials[2].params["knn:n_neighbors"] == 17


@pytest.mark.parametrize("make", [samplers.RandomSampler, samplers.QMCSampler, TreeSampler])
def test_a_seeded_sampler_does_not_begin_again_on_resuming(make, data, tmp_path):
    for count in (4, 8):
        options = {"space": spaced("lda", scope=["flat"]), "node_learners": "shared"}
        model = auto(count, sampler=make(seed=0), storage=tmp_path / "j", **options).fit(*data)
    assert len({t.params["lda:shrinkage"] for t in model.study_.trials}) == 8


def test_a_far_longer_search_validates_on_more_rows(tmp_path):
    X, y = blobs(rows=6000)
    options = {"space": spaced("lda", scope=["flat"]), "storage": tmp_path / "j", "random_state": 0}
    short = AutoNDClassifier(3, n_trials=2, **options).fit(X, y)
    longer = AutoNDClassifier(60, n_trials=8, **options).fit(X, y)
    fresh = AutoNDClassifier(60, n_trials=6, **options | {"storage": None}).fit(X, y)
    old = [trial.value for trial in short.study_.trials]
    assert [trial.value for trial in stored(tmp_path / "j").trials[:2]] == old
    assert longer.study_.trials[2].value == fresh.study_.trials[0].value != old[0]
    assert longer.best_score_ == longer.study_.best_value not in old


@pytest.mark.parametrize("pruner", [None, optuna.pruners.MedianPruner(n_startup_trials=2)])
def test_the_trials_are_the_same_for_any_number_of_workers(pruner, data, monkeypatch):
    monkeypatch.setattr("nd_automl.model.workers._CALL_SECONDS", -1)  # so that every fit is sent

    def search(n_jobs):
        with joblib.parallel_config(backend="threading"):
            model = auto(30, n_jobs=n_jobs, pruner=pruner).fit(*data)
        studies = [model.study_, *model.node_studies_]
        return model.recipe_, [(t.params, t.value) for study in studies for t in study.trials]

    assert search(1) == search(3) == search(9)


def test_the_fits_of_several_trials_are_in_flight_together(data):
    # Each trial has two fits, so six can meet only if three trials run at once.
    meeting = threading.Barrier(6, timeout=20)
    met = threading.Event()

    class Meeting(LinearDiscriminantAnalysis):
        def fit(self, X, y):
            if not met.is_set():
                meeting.wait()
                met.set()
            return super().fit(X, y)

    register_learner("meeting", lambda tol: Meeting(tol=tol))
    space = spaced("meeting", scope=["flat"], **{"meeting:tol": (1e-5, 1e-3)})
    stop = optuna.study.MaxTrialsCallback(4)
    with joblib.parallel_config(backend="threading"):
        AutoNDClassifier(60, space=space, cv=2, n_jobs=6, callbacks=[stop]).fit(*data)
    assert not meeting.broken


def test_test_rows_are_kept_out_of_the_search_and_then_join_the_model(data):
    X, y = data
    test = np.arange(len(y)) % 4 == 0
    model, without = auto().fit(X, y, test=test), auto().fit(X[~test], y[~test], test=X[test])
    np.testing.assert_array_equal(model.test_proba_, without.predict_proba(X[test]))
    flat = without.flat_estimator_.fit(X[~test], y[~test]).predict_proba(X[test])
    assert log_loss(y[test], without.flat_test_proba_) == log_loss(y[test], flat)
    assert (model.leaf_rows_.sum(), without.leaf_rows_.sum()) == (300, 225)
    with pytest.raises(ValueError, match="all rows of these classes"):
        auto().fit(X, y, test=y == 0)
    with pytest.raises(ValueError, match="features"):
        auto(callbacks=[pytest.fail]).fit(X, y, test=X[:, :2])


def test_brute_force_gets_the_results_of_its_trials_in_flight(data):
    space = spaced("knn", scope=["flat"], **{"knn:n_neighbors": [3, 5, 7, 9, 11, 13]})
    model = auto(20, space=space, sampler=samplers.BruteForceSampler(0)).fit(*data)
    assert sorted(t.params["knn:n_neighbors"] for t in model.study_.trials) == [3, 5, 7, 9, 11, 13]


@pytest.mark.parametrize("base", [TreeSampler, samplers.RandomSampler])
def test_partly_fixed_parameters_hold(base):
    fixed = {"structure": "acnd", "learner": "knn"}
    model = auto(12, sampler=samplers.PartialFixedSampler(fixed, base(seed=0))).fit(*blobs(3))
    assert all(fixed.items() <= trial.params.items() for trial in sampled(model))


@pytest.mark.parametrize("n_classes", [3, 5])
def test_a_structure_with_no_weight_is_never_imposed(n_classes):
    space = spaced("lda", scope=["binary", "flat"])
    space.add(Categorical("structure", ["ndc", "confusion", "encoding"], weights=[1, 0, 0]))
    model = auto(10, space=space).fit(*blobs(n_classes))
    assert {trial.params["structure"] for trial in sampled(model)} == {"ndc"}


def test_a_given_samplers_dear_first_trial_does_not_take_the_whole_budget(data):
    class Dear(samplers.RandomSampler):
        def sample_independent(self, study, trial, name, distribution):
            first = {"learner": "mlp", "mlp:epochs": 10**7}
            return (first if trial.number == 0 else {"learner": "lda"})[name]

    space = spaced(
        "mlp", "lda", scope=["flat"], **{"mlp:epochs": [10, 10**7], "lda:shrinkage": 0.1}
    )
    model = AutoNDClassifier(20, n_trials=2, space=space, sampler=Dear()).fit(*data)
    assert [trial.state.name for trial in model.study_.trials] == ["PRUNED", "COMPLETE"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sampler": "tpe"}, "sampler must be"),
        ({"callbacks": print}, "callbacks must be"),
        ({"sampler": samplers.GridSampler({"C": [1, 2]})}, r"space lacks: \['C'\]"),
        ({"pruner": optuna.pruners.ThresholdPruner(lower=1)}, "each was pruned"),
    ],
)
def test_a_mistake_in_the_options_is_named(options, message, data):
    with pytest.raises(ValueError, match=message):
        auto(**options).fit(*data)


def test_a_stored_study_that_minimises_is_refused(data, tmp_path):
    optuna.create_study(storage=open_storage(tmp_path / "j"), study_name="nd-automl")
    with pytest.raises(ValueError, match="maximize"):
        auto(storage=tmp_path / "j").fit(*data)


def test_a_resumed_search_pools_the_learners_of_its_earlier_sitting(data, tmp_path):
    options = {"storage": tmp_path / "j", "node_learners": "flat"}
    auto(8, callbacks=[optuna.study.MaxTrialsCallback(7)], **options).fit(*data)
    last = auto(8, **options).fit(*data).study_.trials[-1]
    unbroken = auto(8, node_learners="flat").fit(*data).study_.trials[-1]
    assert last.params["assembly"] == "flat blend"
    assert last.value == pytest.approx(unbroken.value, rel=0.03)


def test_a_blend_leans_on_the_pool_no_more_than_lets_it_beat_a_binary_trial():
    y = np.arange(600) % 4
    X = np.random.default_rng(0).normal(size=(600, 2)) + 2 * np.c_[y // 2, y % 2]
    # One flat stump cannot tell four classes apart, so half of that pool spoils a blend.
    space = spaced("stump", scope=["binary", "flat"])
    model = auto(12, space=space).fit(X, y)
    trials = model.study_.trials
    (blend,) = (trial for trial in trials if trial.params.get("assembly") == "blend")
    assert blend.value > max(trial.value for trial in trials[: blend.number]) - 0.005


def test_time_that_the_pools_refit_does_not_need_goes_back_to_the_sampler(data, monkeypatch):
    def keep_time(refit, *_):
        refit.budget.reserve = 0 if pools else 100 * (len(seen) >= 3)

    def watch(study, trial):
        seen.append(trial.user_attrs["source"])
        pools.extend(trial.params.keys() & {"assembly"})
        if pools and seen[-1] == "flat":
            study.stop()

    seen, pools = [], []
    monkeypatch.setattr(Refit, "keep_time", keep_time)
    options = {"space": "fast", "node_learners": "flat", "callbacks": [watch], "random_state": 0}
    AutoNDClassifier(60, pruner=optuna.pruners.NopPruner(), **options).fit(*data)
    assert seen == ["flat"] * 3 + ["flat blend", "flat"]
