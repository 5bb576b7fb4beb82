import json
import os
import pickle
import zipfile
from urllib.parse import urlsplit

import optuna
import pytest

from nd_automl import AutoNDClassifier
from tests.conftest import cli
from tests.integration.conftest import missing


@pytest.fixture
def url():
    return os.environ.get("ND_AUTOML_TEST_POSTGRES") or missing("postgres")


def test_a_run_resumes_from_postgres_and_never_holds_its_password(url, run, tmp_path):
    password, folder = urlsplit(url).password, tmp_path / "run"
    words = [
        "fit",
        run.parent / "plants.csv",
        "--out",
        folder,
        "--space",
        "fast",
        "--json",
        "--storage",
    ]
    outcomes = [cli(*words, url, "--trials", n) for n in (4, 8)]
    outcomes += [
        cli("report", folder),
        cli("dashboard", folder),
        cli(*words, url.replace(password, password + "x")),
    ]
    assert [outcome.code for outcome in outcomes] == [0, 0, 0, 2, 2]
    name = json.loads((folder / "run.json").read_text())["study"]
    assert len(optuna.load_study(study_name=name, storage=url).trials) == 8

    archive = zipfile.ZipFile(folder / "model.skops")
    written = [file.read_bytes() for file in folder.rglob("*") if file.is_file()]
    written += [*map(archive.read, archive.namelist()), str(outcomes).encode()]
    assert not any(password.encode() in content for content in written)


def test_a_pickled_model_holds_no_password(url, data, tmp_path):
    model = AutoNDClassifier(None, n_trials=3, space="fast", storage=url, study_name=str(tmp_path))
    assert urlsplit(url).password.encode() not in pickle.dumps(model.fit(*data))
