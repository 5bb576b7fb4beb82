"""What is stored for optuna-dashboard. The browser tests look at the pages."""

import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import optuna
import pytest
from optuna.trial import create_trial
from optuna_dashboard import get_note, save_note

from nd_automl import (
    AutoNDClassifier,
    DashboardCallback,
    NDObjective,
    NestedDichotomy,
    NestedDichotomyEnsemble,
    attributes_of,
)
from nd_automl.dashboard import nodes, server
from nd_automl.dashboard.completed import copy_for_contour
from nd_automl.report import history, tree_map
from nd_automl.studies.attributes import packed, unpacked
from nd_automl.studies.storage import open_storage
from tests.conftest import blobs, cli, plants, spaced
from tests.test_report import AWKWARD


def note_of(study, trial):
    return get_note(optuna.Trial(study, trial._trial_id))


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    folder, (X, y) = tmp_path_factory.mktemp("searched"), blobs(8, 1200, class_sep=1.0)
    model = AutoNDClassifier(
        None, n_trials=40, space="fast", storage=folder / "journal", random_state=0,
        pruner=optuna.pruners.MedianPruner(), callbacks=[DashboardCallback(folder)],
    )  # fmt: skip
    model.fit(X, np.array([f"a long name for class {own}" for own in y]))
    return model, optuna.load_study(
        study_name="nd-automl", storage=open_storage(folder / "journal")
    )


def test_stored_trials_are_narrow_and_lose_nothing(searched):
    model, study = searched
    assert study.metric_names == ["neg_log_loss"]
    assert any("tree:leaf_3" in trial.params for trial in model.study_.trials)
    for stored, whole in zip(study.trials, model.study_.trials, strict=True):
        assert (
            max(len(word) for own in stored.user_attrs.values() for word in str(own).split()) < 60
        )
        assert not any(name.startswith("tree:") for name in stored.params)
        assert attributes_of(stored) == whole.user_attrs and unpacked(stored).params == whole.params
    assert NestedDichotomy.parse(study.best_trial.user_attrs["tree"]) == model.tree_


def test_no_stored_value_passes_mysqls_limit_with_5000_classes():
    labels = [f'"Überkategorie" {i}' for i in range(5000)]
    attrs = {"tree": str(NestedDichotomy.random(labels, 0)), "recipe": {"classes": labels}}
    stored = packed(create_trial(value=0.0, user_attrs=attrs))
    values = [*stored.user_attrs.values(), *stored.system_attrs.values()]
    assert max(len(json.dumps(own).encode()) for own in values) < 65_535
    assert attributes_of(stored) == attrs


def test_a_study_of_ones_own_with_many_classes_stays_within_it_too():
    X, y = np.random.default_rng(0).normal(size=(1200, 3)), np.arange(1200) % 400
    labels = np.array([f"{own:0200}" for own in y])
    objective = NDObjective(X, labels, space=spaced("lda", structure=["ward"]), cv=2)
    (study := optuna.create_study(direction="maximize")).optimize(objective, n_trials=1)
    values = [*study.best_trial.user_attrs.values(), *study.best_trial.system_attrs.values()]
    assert max(len(json.dumps(own)) for own in values) < 65_535
    assert (
        objective.build(study.best_trial).structure
        == NestedDichotomyEnsemble.from_study(study).fit(X, labels).trees_[0]
    )


def test_the_summary_names_the_best_and_links_to_the_hardest_nodes(searched):
    model, study = searched
    note, shares = get_note(study), model.node_table()["loss_share"].sort_values()[::-1]
    assert f"[trial {model.study_.best_trial.number}]" in note and "![tree]" in note
    assert re.findall(r"holds (\d+%)", note)[:3] == [f"{own:.0%}" for own in shares[:3]]
    linked = int(re.search(r"Its study\]\(/dashboard/studies/(\d+)", note)[1])
    name = study._storage.get_study_name_from_id(linked)
    hardest = optuna.load_study(study_name=name, storage=study._storage)
    assert hardest.user_attrs[nodes.SHARE] == pytest.approx(shares.iloc[0], abs=1e-4)
    assert f"log-loss is {-hardest.best_value:.4f}, against" in get_note(hardest)
    assert re.search(r"\*\*It is (not )?in the model", get_note(hardest))


def test_a_node_that_the_best_tree_lacks_is_marked(searched):
    _, study = searched
    other = optuna.create_study(storage=study._storage, study_name="nd-automl / node: a vs b #0")
    DashboardCallback().after_search(study, study.best_trial.number)
    assert "Nothing of it is in the model" in get_note(other)
    listed = [
        {"study_id": i, "study_name": name, "user_attrs": [{"key": nodes.SHARE, "value": share}]}
        for i, (name, share) in enumerate([("a", "0.1"), ("b", "null"), ("c", "0.6")], start=1)
    ] + [{"study_id": 0, "study_name": "main", "user_attrs": []}]
    shown = [own["study_name"] for own in server._ranked(listed, "main")[::-1]]
    assert shown == ["main", "60% of the loss: c", "10% of the loss: a", "Not in the model: b"]


def test_each_trial_is_compared_with_the_final_best(searched):
    model, study = searched
    best = model.study_.best_trial
    for stored, trial in zip(study.trials, model.study_.trials, strict=True):
        note = note_of(study, stored)
        if trial.state.name == "PRUNED":
            assert "pruned after fold" in note and "Against" not in note
            first = NestedDichotomy.parse(trial.user_attrs["tree"]).splits()[0][0]
            assert {*re.findall("a long name for class .", note)[: len(first)]} == {*first}
        elif trial.number != best.number:
            own, theirs = (
                {frozenset(a + b) for a, b in NestedDichotomy.parse(t.user_attrs["tree"]).splits()}
                for t in (trial, best)
            )
            assert f"[trial {best.number}]" in note
            assert (f"share {len(own & theirs) - 1} of their 6" in note) != (own == theirs)
            saved = float(re.search(r"(\S+)  all classes", note)[1])
            assert saved == pytest.approx(best.value - trial.value, abs=2e-4)
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}


def linked_copy(study):
    found = re.search(r"completed trials\]\(/dashboard/studies/(\d+)/analytics", get_note(study))
    name = found and study._storage.get_study_name_from_id(int(found[1]))
    return name and optuna.load_study(study_name=name, storage=study._storage)


def test_a_study_that_would_get_a_wrong_contour_has_a_copy_of_its_completed_trials(searched):
    _, main = searched
    DashboardCallback().after_search(main, main.best_trial.number)  # again, and adds nothing
    for study in [main, *(own for _, own, _ in nodes.studies_of(main))]:
        done = [own for own in study.trials if own.state.name == "COMPLETE"]
        copy = linked_copy(study)
        assert bool(copy) == (done != study.trials[: len(done)])
        if copy:
            assert [(t.params, t.value) for t in copy.trials] == [(t.params, t.value) for t in done]
    assert linked_copy(main).metric_names == ["neg_log_loss"]


def test_a_short_study_of_ones_own_ends_with_its_best_named_and_its_copy_whole():
    class Odd(optuna.pruners.BasePruner):
        def prune(self, study, trial):
            return trial.number % 2 == 1

    sampler = optuna.samplers.RandomSampler(0)
    study = optuna.create_study(direction="maximize", sampler=sampler, pruner=Odd())
    objective = NDObjective(*blobs(), space=spaced("lda", structure=["ward"]))
    study.optimize(objective, n_trials=9, callbacks=[DashboardCallback()])
    assert 0 < study.best_trial.number < 8
    assert f"The best model is [trial {study.best_trial.number}]" in get_note(study)
    assert [own.value for own in linked_copy(study).trials] == [t.value for t in study.trials[::2]]


def test_threads_copy_each_trial_once(tmp_path):
    study = optuna.create_study(storage=f"sqlite:///{tmp_path / 'db'}")
    study.add_trial(create_trial(state=optuna.trial.TrialState.PRUNED))
    study.add_trials(create_trial(value=own) for own in range(10))
    with ThreadPoolExecutor(4) as pool:
        notes = set(pool.map(copy_for_contour, [study] * 4, [study.trials[1:]] * 4))
    save_note(study, notes.pop())
    assert [own.value for own in linked_copy(study).trials] == [*range(10)]


def test_a_study_that_is_begun_again_gets_a_copy_of_its_own(tmp_path):
    storage, (X, y) = f"sqlite:///{tmp_path / 'db'}", blobs()
    for seed in 0, 1:
        sampler = optuna.samplers.RandomSampler(seed)
        study = optuna.create_study(
            storage=storage, study_name="own", direction="maximize", sampler=sampler
        )
        study.add_trial(create_trial(state=optuna.trial.TrialState.FAIL))
        time.sleep(seed)  # the names tell seconds apart
        objective = NDObjective(X, y, space=spaced("lda"))
        study.optimize(objective, n_trials=1, callbacks=[DashboardCallback()])
        assert [own.params for own in linked_copy(study).trials] == [study.best_params]
        optuna.delete_study(study_name="own", storage=storage)


def test_what_a_user_wrote_in_a_note_stays(searched):
    _, study = searched
    save_note(study, get_note(study) + "\n\nAsk Billing about this.")
    DashboardCallback().after_search(study, study.best_trial.number)
    assert (
        get_note(study).endswith("Ask Billing about this.")
        and get_note(study).count("## The best") == 1
    )


def tried(score, tree, **params):
    ranges = {name: optuna.distributions.CategoricalDistribution([v]) for name, v in params.items()}
    attrs = {"tree": tree, "source": "s", "learners": "l"}
    return create_trial(value=score, params=params, distributions=ranges, user_attrs=attrs)


def test_the_map_keeps_robinson_foulds_distances():
    trees = ["((a,b),(c,(d,e)))", "((a,b),(d,(c,e)))", "((a,c),(b,(d,e)))"]
    found = tree_map.of([tried(-i, tree, learner="lda") for i, tree in enumerate(trees)])
    places = np.array([[own["x"], own["y"]] for own in found["points"]])
    apart = np.linalg.norm(places[:, None] - places, axis=2)
    np.testing.assert_allclose(apart, [[0, 2, 4], [2, 0, 6], [4, 6, 0]], atol=0.01)


def test_what_mattered_compares_trials_that_differ_in_one_thing():
    a, b = "(a,(b,c))", "(b,(a,c))"
    found = history.what_mattered([
        tried(0.50, a, learner="knn", **{"knn:n": 1}),
        tried(0.52, b, learner="knn", **{"knn:n": 1}),
        tried(0.60, a, learner="knn", **{"knn:n": 9}),
        tried(0.90, a, learner="lda"),
    ])  # fmt: skip
    assert [own["gap"] for own in found] == pytest.approx([0.3, 0.1, 0.02])


def test_a_port_in_use_is_named_with_the_option(run):
    with socket.socket() as taken:
        taken.bind(("127.0.0.1", 0))
        taken.listen()
        done = cli("dashboard", run, "--port", taken.getsockname()[1])
    assert done.code == 2 and "Choose another with --port" in done.err


def test_each_edit_of_the_dashboards_script_finds_its_place():
    stock = (
        server.resources.files("optuna_dashboard").joinpath("public/bundle.js").read_text("utf-8")
    )
    assert all(re.search(pattern, stock) for pattern in server._EDITS)


def test_one_callback_gives_a_users_study_notes_and_pictures(tmp_path):
    y = (X := plants(labels=AWKWARD)).pop("kind")
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(0),
        pruner=optuna.pruners.NopPruner(),
    )
    study.optimize(
        NDObjective(X, y, space="fast"), n_trials=6, callbacks=[DashboardCallback(tmp_path)]
    )
    notes, values = (
        [note_of(study, own) for own in study.trials],
        [own.value for own in study.trials],
    )
    improved = [value > max(values[:i], default=-np.inf) for i, value in enumerate(values)]
    assert [note.startswith("![tree]") for note in notes] == improved
    assert len(list(tmp_path.iterdir())) == sum(improved)
    assert all(
        "Fold scores" in note and AWKWARD[0] in note and "\n````\n" in note for note in notes
    )
    assert "The best model" in get_note(study)
