import io
import json
import shutil
import zipfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from packaging.version import Version
from sklearn import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from nd_automl import (
    AutoNDClassifier,
    BestOfK,
    ECOCClassifier,
    Learner,
    NDObjective,
    NestedDichotomyClassifier,
    NestedDichotomyEnsemble,
    from_recipe,
    load,
    read_recipe,
    save,
    suggest_classifier,
    tags,
)  # fmt: skip
from nd_automl.persistence import codec
from nd_automl.studies.storage import open_storage
from tests.conftest import cli, plants, tickets

STORED = Path(__file__).parent / "stored" / "format-1"
LATEST = STORED.with_name("format-2")

MODELS = {
    "auto": AutoNDClassifier(None, n_trials=6, space="fast", class_weight={"fern": 2}),
    "per node": NestedDichotomyClassifier(
        {(("fern",), ("moss",)): "cart", "default": "svm"}, "((fern,moss),(reed,sedge))"
    ),
    "heuristic": NestedDichotomyClassifier(
        "stump", BestOfK(2), random_state=np.random.RandomState(0)
    ),
    "pipeline": NestedDichotomyClassifier(make_pipeline(StandardScaler(), SVC())),
    "forest": NestedDichotomyClassifier(RandomForestClassifier(3)),
    "neighbours": NestedDichotomyClassifier(KNeighborsClassifier()),
    "ensemble": NestedDichotomyEnsemble("qda", n_estimators=2),
    "ecoc": ECOCClassifier("boosting"),
}


@pytest.fixture
def table():
    return plants()[["height", "width"]], plants()["kind"]


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_predicts_exactly_what_it_did(name, table, tmp_path):
    X, y = table
    model = MODELS[name].fit(X, y)
    save(model, tmp_path / "model")
    loaded, method = (
        load(tmp_path / "model"),
        "decision_function" if name == "ecoc" else "predict_proba",
    )
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(model, method)(X))
    assert (type(loaded), loaded.predict(X).tolist()) == (type(model), model.predict(X).tolist())


def test_a_model_of_catalogue_learners_is_json_and_arrays_that_name_no_module(run):
    archive = zipfile.ZipFile(run / "model.skops")
    assert {Path(name).suffix for name in archive.namelist()} == {".json", ".npy"}
    assert not any(name in archive.read("model.json") for name in (b"nd_automl", b"sklearn"))


def test_a_pipeline_that_ends_in_our_classifier_loads(tmp_path):
    X, y = plants().drop(columns="kind"), plants()["kind"]
    columns = make_column_transformer((OneHotEncoder(), ["soil"]), remainder=StandardScaler())
    model = make_pipeline(columns, clone(MODELS["auto"])).fit(X, y)
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    assert [type(step) for step in loaded] == [type(step) for step in model]
    with pytest.raises(ValueError, match="earlier steps"):
        from_recipe(read_recipe(tmp_path / "model"))
    with pytest.raises(TypeError, match="got SVC"):
        save(make_pipeline(columns, SVC()).fit(X, y), tmp_path / "model")


DAYS = pd.date_range("2024-01-01", periods=4)


@pytest.mark.parametrize(
    "labels",
    [
        DAYS,
        DAYS.date,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS - DAYS[0],
        DAYS.to_period(),
        pd.cut([1, 2, 3, 4], 4),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_of_other_types_need_no_trust(labels, table, tmp_path):
    X, y = table[0], pd.Series(labels.take(np.arange(120) % 4))
    save(model := NestedDichotomyClassifier("lda").fit(X, y), tmp_path / "model")
    assert load(tmp_path / "model").predict(X).tolist() == model.predict(X).tolist()


def test_what_could_not_be_loaded_is_not_saved(table, tmp_path):
    model = make_pipeline(FunctionTransformer(lambda X: X), NestedDichotomyClassifier())
    with pytest.raises(TypeError, match="lambda"):
        save(model.fit(*table), tmp_path / "model")
    assert not list(tmp_path.iterdir())


TYPES = st.sampled_from(["i1", ">i4", "f2", "f8", "?", "U3", "M8[D]"])
SCALARS = st.none() | st.booleans() | st.integers(0, 2**200) | st.floats() | st.text()
VALUES = st.recursive(
    SCALARS | arrays(TYPES, array_shapes(min_side=0)),
    lambda own: st.lists(own) | st.tuples(own, own) | st.dictionaries(st.integers(), own),
    max_leaves=8,
)


@given(VALUES)
def test_any_plain_value_comes_back(value):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        codec.write(archive, value)
    np.testing.assert_equal(codec.read(zipfile.ZipFile(buffer), []), value)


def rewritten(source, target, member, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(old.read(name)) if name == member else old.read(name))


def test_a_tag_or_an_array_cannot_name_code(run, tmp_path):
    np.save(pickled := io.BytesIO(), np.array([print], dtype=object))
    changes = {
        "model.json": lambda text: text.replace(b'["columns",', b'["builtins.print",'),
        "arrays/float64.npy": lambda _: pickled.getvalue(),
    }
    for member, change in changes.items():
        rewritten(run / "model.skops", tmp_path / "model", member, change)
        with pytest.raises(ValueError, match="damaged"):
            load(tmp_path / "model")


def test_the_recipe_refits_the_same_model(table, tmp_path):
    X, y = table
    save(model := MODELS["auto"].fit(X, y), tmp_path / "model")
    recipe = json.loads(zipfile.ZipFile(tmp_path / "model").read("recipe.json"))
    np.testing.assert_allclose(
        from_recipe(recipe).fit(X, y).predict_proba(X), model.predict_proba(X)
    )
    assert {"scikit-learn", "numpy"} <= recipe["versions"].keys()


class Mine(LogisticRegression):
    loads = 0

    def __setstate__(self, state):
        Mine.loads += 1
        super().__setstate__(state)


def test_a_foreign_type_runs_only_if_the_caller_trusts_it(table, tmp_path):
    save(NestedDichotomyClassifier(Mine()).fit(*table), tmp_path / "model")
    before = Mine.loads
    with pytest.raises(ValueError, match=r"not trusted.*Mine"):
        load(tmp_path / "model")
    assert Mine.loads == before
    assert load(tmp_path / "model", trusted=[Mine]).score(*table) > 0.8


@pytest.mark.parametrize("share", [0, 0.5, 0.999])
def test_a_truncated_file_is_refused(share, run, tmp_path):
    content = (run / "model.skops").read_bytes()
    (tmp_path / "model").write_bytes(content[: int(share * len(content))])
    with pytest.raises(ValueError, match="damaged"):
        load(tmp_path / "model")


def test_a_later_format_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model", "w") as archive:
        archive.writestr("recipe.json", '{"format": 99}')
    with pytest.raises(ValueError, match="format 99"):
        read_recipe(tmp_path / "model")


@pytest.mark.parametrize("folder", [STORED, LATEST], ids=lambda folder: folder.name)
def test_a_stored_run_predicts_reports_and_resumes(folder, tmp_path):
    run = shutil.copytree(folder / "run", tmp_path / "run")
    predicted = pd.read_csv(io.StringIO(cli("predict", run, STORED / "plants.csv", "--proba").out))
    pd.testing.assert_frame_equal(predicted, pd.read_csv(folder / "predictions.csv"), atol=1e-8)
    assert cli("show", run).code == cli("report", run).code == 0
    assert (
        cli("fit", STORED / "plants.csv", "--out", run, "--space", "fast", "--trials", 8).code == 0
    )
    assert (
        len(
            optuna.load_study(
                study_name="nd-automl", storage=open_storage(run / "study.journal")
            ).trials
        )
        == 8
    )


def test_a_model_of_format_1_with_every_learner_predicts_what_it_did():
    X = pd.read_csv(STORED / "plants.csv").drop(columns="kind")
    proba = load(STORED / "every-learner.skops").predict_proba(X)
    np.testing.assert_allclose(proba, np.loadtxt(STORED / "every-learner.txt"), atol=1e-6)


@pytest.mark.parametrize(
    "learner",
    [
        Learner.of("sparse_linear", view="crossed"),
        Learner.of("sparse_linear", flat=True, trees=2),
        Learner.of("boosting", flat=True, trees=1, n_estimators=5),
        Learner.of("naive_bayes", flat=True),
        Learner.of("cosine_knn", flat=True),
        Learner.of("lda"),
    ],
    ids=str,
)
def test_a_model_of_every_kind_of_column_loads_and_refits(learner, tmp_path):
    X = tickets(400).assign(
        day=pd.date_range("2024-01-01", periods=400, freq="31h"),
        code=[f"c{i % 120}" for i in range(400)],
        zone=np.arange(400) % 7,
    )
    y = X.pop("queue")
    model = NestedDichotomyClassifier(learner, "ndc", column_kinds={"zone": "category"}).fit(X, y)
    save(model, tmp_path / "model")
    loaded, again = load(tmp_path / "model"), from_recipe(read_recipe(tmp_path / "model")).fit(X, y)
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    np.testing.assert_allclose(again.predict_proba(X), model.predict_proba(X), atol=1e-5)
    assert (loaded.describe(), loaded.column_kinds_) == (model.describe(), model.column_kinds_)


@pytest.mark.parametrize("name", ["ensemble", "ecoc", "own"])
@pytest.mark.parametrize("folder", [STORED, LATEST], ids=lambda folder: folder.name)
def test_the_other_stored_estimators_answer_as_they_did_and_save_again(folder, name, tmp_path):
    written = read_recipe(folder / f"{name}.skops")["versions"]["scikit-learn"]
    if name == "own" and Version(version("scikit-learn")).minor < Version(written).minor:
        pytest.skip("scikit-learn cannot read what a later release of it fitted")
    X = pd.read_csv(STORED / "plants.csv")[["height", "width"]]
    save(load(folder / f"{name}.skops"), tmp_path / "model")
    model = load(tmp_path / "model")
    answers = (model.decision_function if name == "ecoc" else model.predict_proba)(X[:20])
    np.testing.assert_allclose(answers, np.loadtxt(folder / f"{name}.txt"), atol=1e-6)


def test_a_model_of_format_2_with_every_tag_predicts_what_it_did():
    model, X = load(LATEST / "every-learner.skops"), pd.read_parquet(LATEST / "mixed.parquet")
    expected = np.loadtxt(LATEST / "every-learner.txt")
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
    assert model.predict_levels(X).shape == (len(X), 1)
    assert len(model.predict_set(X)) == len(X)
    documents = (zipfile.ZipFile(file).read("model.json") for file in LATEST.glob("*.skops"))
    stored = {tag for text in documents for tag, _ in json.loads(text)["objects"]}
    assert stored == tags.TYPES.keys(), "add a stored model that holds each new tag"


def test_a_failed_migration_leaves_the_run_as_it_was(tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    rewritten(
        STORED / "run" / "model.skops", run / "model.skops", "schema.json",
        lambda text: text.replace(b'"splits"', b'"spilts"'),
    )  # fmt: skip
    before = {file: file.read_bytes() for file in run.rglob("*") if file.is_file()}
    outcome = cli("predict", run, STORED / "plants.csv")
    assert (outcome.code, "damaged" in outcome.err) == (2, True)
    assert {file: file.read_bytes() for file in run.rglob("*") if file.is_file()} == before


def test_a_run_of_format_1_resumes_in_its_own_space_and_without_its_text(tmp_path):
    run = shutil.copytree(STORED / "default-run", tmp_path / "run")
    assert cli("predict", run, STORED / "noted-plants.csv", "--explain", 1).code == 0
    for count in (7, 10):
        outcome = cli("fit", STORED / "noted-plants.csv", "--out", run, "--trials", count)
        assert (outcome.code, "'note': this run began without it" in outcome.err) == (0, True)
    study = optuna.load_study(study_name="nd-automl", storage=open_storage(run / "study.journal"))
    offered = {t.distributions["learner"].choices for t in study.trials if "learner" in t.params}
    assert (len(study.trials), [len(choices) for choices in offered]) == (10, [10])


def test_a_users_study_of_format_1_goes_on(table, tmp_path):
    journal = shutil.copy(STORED / "own-study.journal", tmp_path)
    study = optuna.load_study(study_name="own", storage=open_storage(journal))
    objective = NDObjective(*table)
    study.enqueue_trial({"learner": "lda"})
    study.optimize(objective, n_trials=1)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 3
    assert objective.build(study.trials[0]).fit(*table).score(*table) > 0.8


def test_a_study_of_format_1_with_a_users_own_objective_goes_on(tmp_path):
    journal = shutil.copy(STORED / "own-objective.journal", tmp_path)
    study = optuna.load_study(study_name="own", storage=open_storage(journal))
    study.optimize(lambda trial: len(str(suggest_classifier(trial, range(4)))), n_trials=10)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE"] * 13
