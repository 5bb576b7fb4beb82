import pickle
import time

import numpy as np
import optuna
import pytest
from sklearn import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import balanced_accuracy_score, f1_score, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

from nd_automl import AutoNDClassifier, register_learner
from nd_automl.report import sentences
from nd_automl.studies.storage import open_storage
from tests.conftest import blobs, cli, plants, spaced
from tests.test_objective import Broken


def auto(n_trials=8, **options):
    return AutoNDClassifier(
        None, n_trials=n_trials, **{"space": "fast", "random_state": 0} | options
    )


@pytest.mark.parametrize("mode", ["shared", "select", "blend", "flat"])
def test_the_best_trial_is_the_model_and_scores_the_same_again(mode, data):
    cv = StratifiedKFold(3)
    model = auto(14, node_learners=mode, cv=cv).fit(*data)
    again = cross_val_score(model.best_estimator_, *data, cv=cv, scoring="neg_log_loss")
    assert again.mean() == pytest.approx(model.best_score_) == model.study_.best_value
    assert len(model.study_.trials) == 14
    assert str(model.tree_) == model.study_.best_trial.user_attrs["tree"]


def test_one_and_two_jobs_give_the_same_model(data):
    one, two = (auto(14, n_jobs=n).fit(*data) for n in (1, 2))
    assert one.recipe_ == two.recipe_
    np.testing.assert_array_equal(
        one.predict_proba(data[0]), pickle.loads(pickle.dumps(two)).predict_proba(data[0])
    )


def two_kinds_of_node(rows, seed):
    """Classes 0 and 1 differ by a noisy line in many columns; 2 and 3, only in their spread."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % 4
    X = rng.normal(size=(rows, 12)) * np.where(y == 3, 1.8, 1)[:, None] + 0.5 * (y == 1)[:, None]
    return np.c_[X, 30 * (y > 1) + rng.normal(size=rows)], y


def test_a_node_leaves_the_shared_learner_on_evidence_and_has_its_own_study(tmp_path):
    X, y = two_kinds_of_node(600, 0)
    space = spaced("logistic", "qda", **{"qda:pooling": [0.001], "qda:shrinkage": [0.0001]})
    options = {"space": space, "storage": tmp_path / "journal", "node_learners": "select"}
    model = auto(12, **options).fit(X, y)
    learners = model.node_table().set_index("left")["learner"]
    assert (learners[(0,)], learners[(2,)]) == ("logistic", "qda")
    names = optuna.get_all_study_names(open_storage(tmp_path / "journal"))
    assert sorted(name.partition(" #")[0] for name in names) == [
        "nd-automl", "nd-automl / node: 0 vs 1", "nd-automl / node: 0, 1 vs 2, 3",
        "nd-automl / node: 2 vs 3",
    ]  # fmt: skip
    X_new, y_new = two_kinds_of_node(4000, 1)
    shared = auto(12, space=space, node_learners="shared").fit(X, y)
    assert log_loss(y_new, model.predict_proba(X_new)) < log_loss(
        y_new, shared.predict_proba(X_new)
    )


def test_two_classes_have_one_node_and_no_tree_search():
    model = auto().fit(*blobs(2))
    assert len(model.node_table()) == 1
    assert not any("structure" in trial.params for trial in model.study_.trials)


def test_one_row_classes_keep_their_columns_with_one_warning():
    X, _ = blobs(rows=92)
    with pytest.warns(UserWarning, match=r"\[2, 3\]") as warned:
        model = auto(cv=5).fit(X, np.repeat(range(4), [50, 40, 1, 1]))
    assert (len(warned), model.predict_proba(X).shape, np.isfinite(model.best_score_)) == (
        1,
        (92, 4),
        True,
    )


@pytest.mark.parametrize(
    ("scoring", "metric"),
    [
        ("balanced_accuracy", balanced_accuracy_score),
        ("f1_macro", lambda *a: f1_score(*a, average="macro")),
    ],
)
def test_searching_for_a_metric_improves_it(scoring, metric):
    X, y = blobs(4, rows=12_000, weights=[0.85, 0.05, 0.05, 0.05], class_sep=0.4)
    usual, aimed = (
        auto(space=spaced("lda"), scoring=s).fit(X[:2000], y[:2000])
        for s in ("neg_log_loss", scoring)
    )
    assert (
        metric(y[2000:], aimed.predict(X[2000:])) > metric(y[2000:], usual.predict(X[2000:])) + 0.02
    )


class Slow(LinearDiscriminantAnalysis):
    def fit(self, X, y):
        time.sleep(0.5)
        return super().fit(X, y)


def test_a_trial_that_runs_out_of_time_never_competes(data):
    register_learner("slow", Slow)
    model = AutoNDClassifier(
        5, space=spaced("stump", "slow"), node_learners="shared", random_state=0
    ).fit(*data)
    slow = [trial for trial in model.study_.trials if trial.params["learner"] == "slow"]
    assert slow
    assert all(trial.value is None for trial in slow)
    assert set(model.node_table()["learner"]) == {"stump"}


def test_if_every_trial_fails_the_real_cause_is_raised(data):
    register_learner("broken", Broken)
    with pytest.raises(RuntimeError, match="the real cause"):
        auto(space=spaced("broken")).fit(*data)
    assert auto(space=spaced("broken", "lda")).fit(*data).score(*data) > 0.6


def test_ctrl_c_keeps_the_best_model_so_far(data):
    def interrupt(study, trial):
        if trial.number == 2:
            raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="Interrupted"):
        model = auto(50, callbacks=[interrupt]).fit(*data)
    assert (model.interrupted_, len(model.study_.trials), model.score(*data) > 0.6) == (
        True,
        3,
        True,
    )


def test_a_stored_study_is_extended_and_not_repeated(data, tmp_path):
    storage = f"sqlite:///{tmp_path}/study.db"
    first = auto(6, storage=storage).fit(*data)
    assert auto(6, storage=storage).fit(*data).recipe_ == first.recipe_
    longer = auto(12, storage=storage).fit(*data)
    trials = optuna.load_study(study_name="nd-automl", storage=storage).trials
    assert [t.value for t in trials[:6]] == [t.value for t in first.study_.trials]
    assert (len(trials), longer.best_score_ >= first.best_score_) == (12, True)


@pytest.mark.parametrize("part", ["data", "labels", "metric", "space"])
def test_resuming_with_something_else_is_refused_before_any_trial(part, data, tmp_path):
    X, y = data
    auto(2, storage=tmp_path / "j").fit(X, y)
    before = (tmp_path / "j").read_text().count('"state"')
    changes = {"metric": {"scoring": "accuracy"}, "space": {"space": "interpretable"}}.get(part, {})
    with pytest.raises(ValueError, match=f"other {part}"):
        auto(4, storage=tmp_path / "j", **changes).fit(X + (part == "data"), y + (part == "labels"))
    assert (tmp_path / "j").read_text().count('"state"') == before


@pytest.mark.parametrize(
    "url",
    [
        "x://me:s3cret@localhost/db",
        "x://me:s3cret@a/b@localhost/db",
        "x://localhost/db?password=s3cret",
    ],
)
def test_a_password_is_never_shown(url, data):
    model = auto(storage=url)
    with pytest.raises(ValueError, match="Cannot open") as error:
        model.fit(*data)
    shown = [repr(model), repr(make_pipeline(clone(model))), model._repr_html_(), str(error.value)]
    assert "s3cret" not in "".join(shown)
    assert clone(model).storage == url


def test_resuming_with_another_lambda_as_the_metric_is_refused(data, tmp_path):
    def fit(n_trials, scoring):
        options = {"space": "fast", "storage": tmp_path / "j", "random_state": 0}
        return AutoNDClassifier(None, n_trials=n_trials, scoring=scoring, **options).fit(*data)

    fit(2, lambda model, X, y: np.mean(model.predict(X) == y))
    assert len(fit(3, lambda model, X, y: np.mean(model.predict(X) == y)).study_.trials) == 3
    with pytest.raises(ValueError, match="other metric"):
        fit(4, lambda model, X, y: np.mean(model.predict(X) >= y))


class Counted(GaussianNB):
    rows = ()

    def fit(self, X, y):
        Counted.rows += (len(y),)
        return super().fit(X, y)


def test_a_cap_on_rows_in_the_space_holds_at_the_refit_and_is_reported(tmp_path):
    register_learner("counted", Counted)
    spaced("counted", **{"counted:max_rows": [50]}).to_yaml(tmp_path / "space.yaml")
    plants(300).to_csv(tmp_path / "t.csv", index=False)
    Counted.rows = ()
    words = ["--space", tmp_path / "space.yaml", "--trials", 3, "--out", tmp_path / "run"]
    done = cli("fit", tmp_path / "t.csv", *words)
    assert done.code == 0, done.err
    assert max(Counted.rows) == 50
    assert "is fitted on at most 50 of the 300 rows" in done.out
    cli("report", tmp_path / "run")
    assert "fitted on at most 50 of the 300" in (tmp_path / "run/report.html").read_text("utf-8")


def test_the_summary_names_the_learners_that_took_fewer_rows():
    found = {"rows": 9000, "data_rows": 9000, "capped": {"flat lda": None, "flat svm": None}}
    assert sentences.fitted(found) == "on all 9,000 rows of the data"
    found["capped"]["flat svm"] = 4000
    assert sentences.fitted(found).endswith("9,000 rows of the data: flat svm on at most 4,000")
    assert sentences.fitted(found | {"spared": 500, "capped": {}}).startswith("on 8,500 of the")
