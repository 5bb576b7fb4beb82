from argparse import Namespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import confusion_matrix

from nd_automl import (
    AutoNDClassifier,
    NestedDichotomyClassifier,
    plot_tree,
    read_recipe,
    write_report,
)
from nd_automl.cli.fit import _origin
from nd_automl.report import findings
from nd_automl.report.layout import Layout
from nd_automl.report.page import gather
from nd_automl.tree.splits import members
from tests.conftest import blobs, cli, plants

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
    assert "<script>alert" not in page and page.count("<script") == 1
    assert "&lt;b&gt;height&lt;/b&gt;" in page
    for picture in (model._repr_mimebundle_()["image/svg+xml"], model.tree_._repr_svg_()):
        assert set(AWKWARD) <= {element.text for element in ElementTree.fromstring(picture)}
    texts = plot_tree(model).texts
    assert set(AWKWARD) <= {text.get_text() for text in texts if not text.get_parse_math()}


def test_the_page_opens_with_the_answer_and_its_sentences_are_true(run, tmp_path):
    data = run.parent / "plants.csv"
    cli("report", run, "--out", tmp_path / "r.html")
    page, found = (tmp_path / "r.html").read_text("utf-8"), read_recipe(run)["findings"]
    top = page[page.index("<h1>") : page.index("<h2>")]
    assert "plants.csv" in top and f"nd-automl fit {data}" in top and found["date"] in top
    assert "{:.1%} to {:.1%}".format(*found["test"]["accuracy_interval"]) in top

    X, y = blobs(12, 1500, class_sep=1.0)
    model = AutoNDClassifier(None, n_trials=4, space="fast").fit(X[:1000], y[:1000])
    page = write_report(model, X[1000:], y[1000:], path=tmp_path / "r.html").read_text("utf-8")
    missed = pd.Series(y[1000:][model.predict(X[1000:]) != y[1000:]]).value_counts()
    assert f": {missed[:3].sum()} of its {missed.sum()} mistakes." in page
    shares = model.node_table()["loss_share"].nlargest(page.count(' hard"'))
    assert len(shares) and f" {shares.sum():.0%} of the loss of all 11." in page


def test_the_confusions_open_down_to_every_class():
    X, y = blobs(40, 2000, 8)
    model = NestedDichotomyClassifier("lda", "ward").fit(X[:1200], y[:1200])
    X, y = X[1200:], y[1200:]
    layout = Layout(gather(model, findings.of(model, findings.Tested.of(model, X, y)), X, y))
    whole, single = confusion_matrix(y, model.predict(X)), []
    for matrix in layout.matrices:
        parts = [members(part) for part in matrix.parts]
        single += [part[0] for part in parts if len(part) == 1]
        for part, counts in zip(parts, matrix.counts, strict=True):
            assert counts[: len(parts)] == [whole[np.ix_(part, own)].sum() for own in parts]
            assert sum(counts) == whole[part].sum()
    assert sorted(single) == [*range(40)]


def test_a_password_is_not_in_the_stored_command():
    url = "postgresql://ann:secret@localhost/db"
    args = Namespace(data="t.csv", storage=url, words=["fit", "t.csv", f"--storage={url}"])
    assert "secret" not in _origin(args)["command"]
