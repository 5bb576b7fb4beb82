from xml.etree import ElementTree

import numpy as np
import optuna
import pandas as pd
import pytest
from optuna_dashboard import get_note
from sklearn.metrics import confusion_matrix

from nd_automl import (
    DashboardCallback,
    NDObjective,
    NestedDichotomyClassifier,
    plot_tree,
    write_report,
)
from nd_automl.report import findings
from tests.conftest import blobs, plants

AWKWARD = ("<script>alert(1)</script>", "a|b ```", "$x$", "灰色の土")


@pytest.fixture
def fitted():
    X = plants(labels=AWKWARD).rename(columns={"height": "<b>height</b>"})
    y = X.pop("kind")
    return NestedDichotomyClassifier("lda", "ndc").fit(X, y), X, y


def test_the_findings_match_independent_counts():
    X, y = blobs(rows=900)
    model = NestedDichotomyClassifier("lda", "((0,1),(2,(3,4)))").fit(X[:600], y[:600])
    X, y = X[600:], y[600:]
    found = findings.of(model, findings.Tested.of(model, X, y))
    matrix = confusion_matrix(y, model.predict(X))
    assert found["confusion"] == [[a, b, n] for (a, b), n in np.ndenumerate(matrix) if n]
    coarse = np.mean((model.predict_proba(X)[:, :2].sum(axis=1) > 0.5) == (y < 2))
    assert (found["granularity"][0], found["granularity"][-1]) == (
        [2, coarse],
        [5, model.score(X, y)],
    )
    groups = model.predict_group(X, 0.9)
    assert (
        found["groups"][1]["coverage"]
        == np.mean([c in g for c, g in zip(y, groups, strict=True)])
        > 0.85
    )


def test_separating_features_keep_their_column_names():
    y = np.arange(90) % 3
    noise = np.random.default_rng(0).normal(size=90)
    X = pd.DataFrame(
        {
            "noise": noise,
            "size": noise / 9 - (y == 0),
            "colour": np.array(["red", "red", "blue"])[y],
        }
    )
    root, inner = findings.separating_features(
        NestedDichotomyClassifier("lda", "(0,(1,2))").fit(X, y), X, y
    )
    assert root[0] == {"name": "size", "auc": pytest.approx(1, abs=0.01), "higher": "right"}
    assert inner[0] == {"name": "colour = blue", "auc": 1.0, "higher": "right"}


def test_labels_stay_text_in_the_page_the_svg_and_the_plot(fitted, tmp_path):
    model, X, y = fitted
    page = write_report(model, X, y, path=tmp_path / "r.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;b&gt;height&lt;/b&gt;" in page
    for picture in (model._repr_mimebundle_()["image/svg+xml"], model.tree_._repr_svg_()):
        assert set(AWKWARD) <= {element.text for element in ElementTree.fromstring(picture)}
    texts = plot_tree(model).texts
    assert set(AWKWARD) <= {text.get_text() for text in texts if not text.get_parse_math()}


def test_one_callback_gives_a_users_study_notes_and_pictures(fitted, tmp_path):
    _, X, y = fitted
    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.RandomSampler(0),
        pruner=optuna.pruners.NopPruner(),
    )
    study.optimize(
        NDObjective(X, y, space="fast"), n_trials=6, callbacks=[DashboardCallback(tmp_path)]
    )
    notes = [get_note(optuna.Trial(study, trial._trial_id)) for trial in study.trials]
    values = [trial.value for trial in study.trials]
    improved = [value > max(values[:i], default=-np.inf) for i, value in enumerate(values)]
    assert [note.startswith("![tree]") for note in notes] == improved
    assert len(list(tmp_path.iterdir())) == sum(improved)
    assert all(
        "Fold scores" in note and AWKWARD[0] in note and note.endswith("\n````\n") for note in notes
    )
