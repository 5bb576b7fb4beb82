"""Copies, identifiers, drift and giveaways: each is found where it is, and nowhere else."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

from benchmarks.structures import dated, led, noise, patients, stores
from nd_automl import AutoNDClassifier, NDObjective, compare, load, save, score_trees
from nd_automl.audit.examine import examine
from nd_automl.audit.holdout import copied_rows, hold_out
from nd_automl.audit.noise import Mean
from nd_automl.model import Dataset
from tests.conftest import QUICK, blobs, cli, spaced, tickets

NOTHING = {"copies": 0, "identifiers": [], "codes": [], "giveaways": [], "forward": None}
MEMORISING = {"n_trials": 8, "space": spaced("knn", "lda", scope=["flat"]), "random_state": 0}


def parts(table):
    return table.iloc[:, :-1], table.iloc[:, -1]


def audit(table, time_column=None, **options):
    return examine(Dataset.check(*parts(table), random_state=0, **options), time_column)


def twice(table):
    return pd.concat([table, table]).sample(frac=1, random_state=0)


def divided(folds, units):
    units = np.asarray(units)
    return any(np.isin(units[held], units[train]).any() for train, held in folds)


def fit(table, folder, *options):
    table.to_csv(folder / "data.csv", index=False)
    done = cli("fit", folder / "data.csv", "--out", folder / "run", *QUICK, "--json", *options)
    assert done.code == 0, done.err
    return json.loads(done.out), done.err


def accuracy_on(table, folder):
    X, y = parts(table)
    return np.mean(load(folder / "run").predict(X) == y)


@pytest.mark.parametrize(
    "rows",
    [
        np.tile(np.arange(300), 2),
        np.repeat(np.arange(300), 20),
        np.r_[:300, :30],
        np.random.default_rng(0).integers(300, size=400),
        np.r_[:300, np.random.default_rng(0).integers(10, size=300)],
    ],
    ids=["twice", "twenty times", "a tenth", "bootstrap", "oversampled"],
)
@pytest.mark.parametrize("form", ["frame", "array", "sparse", "text", "numbered"])
def test_copies_are_grouped_with_their_originals(rows, form):
    X, y = parts((tickets(300) if form == "text" else noise(300)).iloc[rows])
    if form == "text":
        X = X[["message"]] + " when you can"
    if form == "numbered":
        X = X.assign(row=np.arange(len(X)), seen=pd.date_range("2024", periods=len(X)))
    X = {"array": np.asarray, "sparse": sparse.csr_matrix}.get(form, lambda X: X)(X)
    np.testing.assert_array_equal(Dataset.check(X, y).problem.groups, pd.factorize(rows)[0])


@given(
    st.sampled_from([60, 500, 3000]),
    st.integers(1, 24),
    st.sampled_from([2, 3, 10, 200]),
    st.booleans(),
    st.integers(0, 1000),
)
def test_nothing_fires_on_independent_rows_however_often_they_repeat(
    rows, width, levels, told, seed
):
    rng = np.random.default_rng(seed)
    y, X = rng.permutation(rows) % 4, rng.integers(levels, size=(rows, width))
    if told:
        X = np.where(rng.random(X.shape) < 0.3, X, rng.integers(levels, size=(4, width))[y])
    assert audit(pd.DataFrame(X).assign(y=y)).to_json() == NOTHING


@pytest.mark.parametrize("seed", range(8))
def test_nothing_fires_on_generated_tables_without_structure(seed):
    X, y = blobs(8, 500, seed=seed)
    for table in noise(seed=seed), led(seed=seed), dated(seed=seed), tickets(seed=seed):
        assert audit(table).to_json() == NOTHING
    assert examine(Dataset.check(X, y)).to_json() == NOTHING
    assert audit(stores(seed=seed)).to_json() == NOTHING | {"codes": ["outlet"]}


def test_a_date_that_means_nothing_is_seldom_taken_for_drift():
    # A forest alone does worse on the latest rows of one such table in ten.
    assert not any(audit(dated(seed=seed)).forward for seed in range(40, 46))


def test_of_led_twice_only_the_pairs_are_kept_together():
    groups = audit(twice(led())).dataset.problem.groups
    assert set(np.bincount(groups)) == {2}


@pytest.mark.parametrize("cv", [3, KFold(4, shuffle=True, random_state=0)])
def test_no_fold_divides_copies_unless_the_rows_are_said_to_be_independent(cv):
    X, y = parts(twice(noise()))
    folds = NDObjective(X, y, cv=cv).folds
    assert not divided(folds, X.index)
    assert sorted(np.concatenate([held for _, held in folds])) == [*range(800)]
    assert score_trees(["((a,b),(c,d))"], "cart", X, y, cv=cv)[0] < 0.33
    assert score_trees(["((a,b),(c,d))"], "cart", X, y, cv=cv, groups=range(800))[0] > 0.6


def test_copies_join_given_groups_but_do_not_chain_them_all_into_one():
    X, y = parts(twice(noise()))
    small, large = np.r_[np.arange(760), np.arange(40)], np.arange(800) % 5
    folds = NDObjective(X, y, groups=small).folds
    assert not divided(folds, small) and not divided(folds, X.index)
    assert len(folds := NDObjective(X, y, groups=large).folds) == 3 and not divided(folds, large)


def test_noise_with_every_row_twice_scores_as_chance(tmp_path):
    model = AutoNDClassifier(None, **MEMORISING).fit(*parts(twice(noise())))
    assert model.audit_["copies"] == 400 and model.best_score_ < -1.36
    X, y = parts(noise(2000, seed=1))
    assert log_loss(y, model.predict_proba(X)) < 1.41

    found, said = fit(twice(noise()), tmp_path)
    low, high = found["test"]["accuracy_interval"]
    assert low < 0.25 < high and "400 rows are copies" in said
    assert high - low > 1.9 * 1.96 * (0.25 * 0.75 / 80) ** 0.5 * 0.9  # 160 rows count as 80


def test_the_advice_on_copies_works(tmp_path):
    found, said = fit(twice(noise()), tmp_path, "--independent")
    assert found["audit"]["copies"] == 0 and "copies" not in said


@pytest.mark.parametrize(
    ("name", "spell"),
    [
        ("patient_id", str),
        ("ref", str),
        ("patient", lambda own: int(own[3:])),
        ("ref", lambda own: int(own[3:])),
        ("speaker", lambda own: "Mx " + "".join("abcdefghij"[int(d)] for d in own[3:])),
    ],
)
def test_an_identifier_groups_the_rows_and_is_no_feature(name, spell):
    X, y = parts(patients())
    X[name] = X.pop("patient_id").map(spell)
    with pytest.warns(UserWarning, match=f"'{name}' repeats and fixes the class.*'category'"):
        objective = NDObjective(X, y)
    assert objective.audit == NOTHING | {"identifiers": [name]}
    assert not divided(objective.folds, X[name])
    told = NDObjective(X, y, column_kinds={name: "category"})
    assert told.audit["identifiers"] == [] and divided(told.folds, X[name])


@pytest.mark.filterwarnings("ignore:'patient_id' repeats")
def test_the_score_is_that_of_new_patients(tmp_path):
    X, y = parts(patients())
    model = AutoNDClassifier(None, **MEMORISING).fit(X, y)
    new, labels = parts(patients(600, 1, seed=1))
    assert -model.best_score_ == pytest.approx(log_loss(labels, model.predict_proba(new)), abs=0.12)
    save(model, tmp_path / "model")
    without = load(tmp_path / "model").predict_proba(new.drop(columns="patient_id"))
    np.testing.assert_array_equal(without, model.predict_proba(new))
    assert compare(X, y, "cart", n_random_trees=0, search_seconds=0.1)["accuracy"].max() < 0.45


@pytest.mark.parametrize("visits", [2, 6])
@pytest.mark.parametrize("numbered", [False, True])
def test_the_command_line_tests_on_new_patients(visits, numbered, tmp_path):
    table = patients(900 // visits, visits)
    if numbered:
        table["patient_id"] = table["patient_id"].str[3:].astype(int)
    found, said = fit(table, tmp_path)
    low, high = found["test"]["accuracy_interval"]
    # One 95% interval in twenty misses, and the new rows' accuracy has an error of its own.
    assert low - 0.05 < accuracy_on(patients(1000, 1, seed=1), tmp_path) < high + 0.05
    assert high < 0.75  # far below the score on patients that the model has seen
    assert "--keep 'patient_id'" in said and "'patient_id': it holds the groups" in said
    assert found["features"] == 6


def test_the_advice_on_identifiers_works(tmp_path):
    found, _ = fit(patients(), tmp_path, "--keep", "patient_id")
    assert found["test"]["accuracy"] > 0.9 and found["audit"]["giveaways"] == ["patient_id"]


def test_a_test_file_of_known_patients_is_said_to_be(tmp_path):
    patients()[600:].to_csv(tmp_path / "test.csv", index=False)
    _, said = fit(patients()[:600], tmp_path, "--test", tmp_path / "test.csv")
    assert "120 test rows are of groups that DATA has too" in said


def test_the_row_number_of_a_frame_that_is_sorted_by_class_is_left_out():
    X, y = parts(noise().sort_values("label"))
    with pytest.warns(UserWarning, match="left out: {'id': 'identifier'}"):
        model = AutoNDClassifier(None, **MEMORISING).fit(X.assign(id=range(400)), y)
    assert model.best_score_ < -1.3 and model.column_kinds_ == {"id": "identifier"}


def test_a_code_that_recurs_stays_a_feature(tmp_path):
    found, said = fit(stores(), tmp_path)
    assert found["test"]["accuracy"] > 0.85 and "--groups 'outlet'" in said
    for name in "store_id", "ProductCode", "tailnum":  # even where it fixes the class
        own = audit(patients().rename(columns={"patient_id": name}))
        assert own.identifiers == [] and own.giveaways == [name]


def test_a_number_whose_size_sets_the_class_is_a_giveaway_and_no_identifier():
    X, _ = parts(noise(1000))
    age = np.random.default_rng(0).integers(20, 80, 1000)
    table = X.assign(age=age, y=age // 20)
    assert audit(table).to_json() == NOTHING | {"giveaways": ["age"]}
    with pytest.warns(UserWarning, match="'age' alone predicts the class"):
        NDObjective(*parts(table))


@pytest.mark.parametrize("form", [str.upper, ord, lambda own: ord(own) + np.random.rand() / 2])
def test_a_giveaway_is_named_beside_the_scores(form, tmp_path):
    table = noise()
    table.insert(0, "outcome", table["label"].map(form))
    table.loc[:3, "outcome"] = table["outcome"][10]
    assert fit(table, tmp_path)[0]["audit"]["giveaways"] == ["outcome"]
    assert "alone predicts the class: outcome" in cli("show", tmp_path / "run").out


@pytest.mark.parametrize("cv", [3, 6])
def test_drifting_rows_are_validated_forward(cv):
    X, y = parts(dated(drift=4))
    X.insert(0, "born", X["day"].sample(frac=1, random_state=0).to_numpy())
    with pytest.warns(UserWarning, match="drift along 'day'.*time_column=False"):
        folds = NDObjective(X, y, cv=cv).folds
    days = X["day"].to_numpy()
    assert len(folds) == cv and all(days[a].max() < days[b].min() for a, b in folds)
    assert NDObjective(X, y, time_column=False).audit == NOTHING


def test_a_named_time_column_is_followed_and_is_part_of_the_study(tmp_path):
    X, y = parts(noise())
    X["week"] = np.arange(400) % 50
    model = AutoNDClassifier(None, **MEMORISING, time_column="week", storage=tmp_path / "j")
    assert model.fit(X, y).audit_["forward"] == "week"
    assert len(model.study_.best_trial.user_attrs["fold_scores"]) == 3
    with pytest.raises(ValueError, match="other time column"):
        model.set_params(time_column=None).fit(X, y)
    for options, message in [
        ({"time_column": "month"}, "not among"),
        ({"time_column": "week", "cv": KFold()}, "number of folds"),
    ]:
        with pytest.raises(ValueError, match=message):
            NDObjective(X, y, **options)
    with pytest.raises(ValueError, match="no earlier and later"):
        NDObjective(X.assign(week=1), y, time_column="week")


@pytest.mark.parametrize("lasting", [False, True])
def test_rows_that_are_tested_as_the_latest_follow_all_training_and_share_no_group(lasting):
    table = dated(drift=4)
    groups = np.arange(1500) % 40 if lasting else table["day"].rank(method="first") // 7
    split = hold_out(audit(table, "day", groups=groups), 0, np.inf)
    assert split.latest.sum() > 40 and not split.random.any()
    assert table["day"][~split.held].max() < table["day"][split.latest].min()
    assert not divided([(~split.held, split.latest)], groups)


def test_the_reported_score_is_that_of_later_rows(tmp_path):
    found, said = fit(dated(drift=4), tmp_path)
    assert found["time"]["is_test"] and found["time"]["forward"] and "--no-time-column" in said
    assert found["test"] == found["time"]["latest"]
    later = accuracy_on(dated(drift=4, start=1, seed=1), tmp_path)
    assert found["test"]["accuracy"] < later + 0.2
    assert "These scores are of the 30" in cli("show", tmp_path / "run").out


def test_the_advice_on_time_works(tmp_path):
    assert fit(dated(drift=4), tmp_path, "--no-time-column")[0]["time"] is None
    (other := tmp_path / "other").mkdir()
    assert fit(dated(), other, "--time-column", "DAY")[0]["time"]["forward"]


def test_without_drift_the_latest_rows_are_tested_too(tmp_path):
    found, _ = fit(dated(), tmp_path)
    time = found["time"]
    assert not time["is_test"] and time["latest"]["accuracy"] > 0.85
    assert found["test"]["rows"] == time["latest"]["rows"] + time["random"]["rows"]
    assert found["test"]["rows"] == pytest.approx(300, abs=5)
    assert "no worse beyond noise" in cli("show", tmp_path / "run").out


@pytest.mark.parametrize("first", [100, 400])
def test_a_date_of_two_values_does_not_take_most_rows_from_the_search(first):
    X, y = parts(dated(1000))
    X["day"] = pd.to_datetime(np.where(np.arange(1000) < first, "2024-01-01", "2024-06-01"))
    assert hold_out(audit(X.assign(y=y)), 0, np.inf).held.sum() == 200


def test_with_groups_that_last_a_fifth_of_them_is_tested_early_and_late():
    groups = np.arange(2000) % 200
    split = hold_out(audit(dated(2000), groups=groups), 0, np.inf)
    scored = split.random | split.latest
    assert 250 < scored.sum() < 450 and split.held.sum() < scored.sum() + 200
    assert not divided([(~split.held, scored)], groups)


def test_columns_of_large_whole_numbers_are_no_row_numbers():
    X = pd.DataFrame(np.random.default_rng(0).integers(10**9, size=(400, 4)))
    problem = Dataset.check(X[:200], np.arange(200) % 3).problem
    assert copied_rows(problem, X[50:]).tolist() == [True] * 150 + [False] * 200


def test_a_shuffled_files_numbering_by_class_is_left_out(tmp_path):
    table = noise().sort_values("label")
    table.insert(0, "index", 3 * np.arange(400))
    found, said = fit(table.sample(frac=1, random_state=0), tmp_path)
    assert found["test"]["accuracy"] < 0.4 and "Left out 'index'" in said


@pytest.mark.parametrize(
    "spell",
    [
        lambda day: day.dt.strftime("%Y-%m"),
        lambda day: day.dt.strftime("%b %Y"),
        lambda day: day.dt.strftime("%Y%m%d").astype(int),
        lambda day: (day - pd.Timestamp(0)).dt.total_seconds(),
        lambda day: day.astype("M8[s]").mask(day.index % 4 == 0, np.datetime64("9999-12-31", "s")),
    ],
)
def test_drift_is_found_however_the_date_is_written(spell):
    X, y = parts(dated(drift=1.5))
    decoys = {
        f"due {i}": X["day"].sample(frac=1).to_numpy() + np.timedelta64(999, "D") for i in range(3)
    }
    assert audit(X.assign(day=spell(X["day"]), **decoys, y=y)).forward.name == "day"


def test_a_date_format_of_digits_is_honoured(tmp_path):
    table = dated(300).assign(day=lambda own: own["day"].dt.strftime("%Y%m%d"))
    assert "Date columns (1): day" in fit(table, tmp_path, "--date-format", "%Y%m%d")[1]


@pytest.mark.parametrize("name", ["day", "patient_id"])
def test_a_dropped_column_still_splits_the_rows(name, tmp_path):
    table = dated(drift=4) if name == "day" else patients()
    found, _ = fit(table, tmp_path, "--drop", name)
    assert found["audit"]["forward"] == name or found["audit"]["identifiers"] == [name]
    table.drop(columns=name).to_csv(tmp_path / "new.csv", index=False)
    for file in "new.csv", "data.csv":
        assert cli("predict", tmp_path / "run", tmp_path / file).code == 0


def test_an_identifier_may_have_stray_labels_and_a_value_for_unknown():
    table, rng = patients(), np.random.default_rng(1)
    table["label"] = table["label"].mask(rng.random(720) < 0.05, rng.choice([*"abcd"], 720))
    table["patient_id"] = table["patient_id"].mask(rng.random(720) < 0.2, "unknown")
    assert audit(table).identifiers == ["patient_id"]


def test_stacked_exports_are_copies_though_a_column_names_each():
    stacked = pd.concat([noise(200).assign(source=own) for own in ("jan", "feb", "mar")])
    assert audit(stacked[["source", *noise()]]).n_copies == 400


def test_a_test_file_from_within_a_drifting_period_is_said_to_be(tmp_path):
    dated(300, drift=4, seed=1).to_csv(tmp_path / "test.csv", index=False)
    fit(dated(drift=4), tmp_path, "--test", tmp_path / "test.csv")
    assert "earlier than DATA's latest" in cli("show", tmp_path / "run").out


def test_a_class_that_begins_late_is_in_the_model_and_in_the_test():
    table = dated()
    table.loc[table["day"].nlargest(30).index, "label"] = "new"
    split, is_new = hold_out(audit(table, "day"), 0, np.inf), table["label"] == "new"
    assert (is_new & ~split.held).sum() == 1 and (is_new & split.latest).sum() == 29


@pytest.mark.parametrize(
    ("make", "taken", "fresh", "expected"),
    [
        (noise, 400, 0, "400 of its 400"),
        (noise, 70, 30, "70 of its 100"),
        (led, 400, 0, "400 of its 400"),
        (noise, 20, 80, 80),
        (led, 0, 200, 200),
    ],
)
def test_a_test_file_may_not_hold_datas_own_rows(make, taken, fresh, expected, tmp_path):
    table, file = make(400), tmp_path / "test.csv"
    own = table.sample(taken, random_state=0)
    pd.concat([own, make(400, seed=1)[:fresh]]).to_csv(file, index=False)
    if isinstance(expected, int):
        assert fit(table, tmp_path, "--test", file)[0]["test"]["rows"] == expected
        return
    table.to_csv(tmp_path / "data.csv", index=False)
    done = cli("fit", tmp_path / "data.csv", "--test", file, "--out", tmp_path / "run")
    assert done.code == 2 and expected in done.err and not (tmp_path / "run").exists()


def test_intervals_are_wilsons_and_students_and_cover_with_groups():
    rng = np.random.default_rng(0)
    for hits in 0, 7, 40:
        interval = Mean.of(1.0 * (np.arange(40) < hits)).share_interval(40)
        assert interval == pytest.approx(
            [*stats.binomtest(hits, 40).proportion_ci(method="wilson")]
        )
    rows = rng.normal(size=30)
    assert Mean.of(rows).interval() == pytest.approx(
        stats.ttest_1samp(rows, 0).confidence_interval()
    )
    groups, covered = np.repeat(np.arange(20), 10), []
    for _ in range(500):
        right = rng.random(200) < rng.beta(0.7, 0.3, 20)[groups]
        low, high = Mean.of(1.0 * right, groups).share_interval(200)
        covered.append(low < 0.7 < high)
    assert np.mean(covered) > 0.93


def test_every_score_has_its_interval_and_a_guess_beside_it(tmp_path):
    table, test = noise(), noise(seed=1)
    test.to_csv(tmp_path / "test.csv", index=False)
    found, _ = fit(table, tmp_path, "--test", tmp_path / "test.csv")
    shares = table["label"].value_counts(normalize=True)
    assert found["baseline"]["log_loss"] == pytest.approx(-np.log(shares[test["label"]]).mean())
    assert found["baseline"]["accuracy"] == (test["label"] == shares.idxmax()).mean()
    shown, page = cli("show", tmp_path / "run").out, cli("report", tmp_path / "run")
    page = (tmp_path / "run" / "report.html").read_text("utf-8")
    for name in "test", "flat", "baseline":
        for score in "accuracy", "log_loss":
            text = "{:.3f} to {:.3f}".format(*found[name][f"{score}_interval"])
            assert text in shown and text in page
    assert "It beats" not in shown + page and "within the noise" in shown


def test_a_clear_lead_is_claimed(run):
    assert "It beats guessing the class shares" in cli("show", run).out


@pytest.mark.filterwarnings("ignore")
def test_on_a_few_rows_of_noise_the_model_is_near_a_guess():
    (X, y), labels = parts(noise(2000, seed=99)), np.array(list("abcd"))[np.arange(15) % 4]
    search = AutoNDClassifier(None, n_trials=15, space="fast", random_state=0)
    models = (search.fit(parts(noise(15, seed))[0], labels) for seed in range(8))
    losses = [log_loss(y, model.predict_proba(X)) for model in models]
    assert np.mean(losses) < np.log(4) + 0.05 and max(losses) < 1.65


@pytest.mark.filterwarnings("ignore")
def test_a_few_rows_that_do_tell_are_believed():
    X, y = blobs(4, 1000, class_sep=6)
    rows = np.concatenate([np.flatnonzero(y == own)[:4] for own in range(4)])
    model = AutoNDClassifier(None, n_trials=15, space="fast", random_state=0).fit(X[rows], y[rows])
    assert log_loss(y, model.predict_proba(X)) < 0.25
