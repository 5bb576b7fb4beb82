"""The report and the dashboard in headless Chromium. Screenshots go to each test's tmp_path."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
import sys
import time
from functools import reduce
from unittest import mock
from urllib.request import urlopen

import numpy as np
import optuna
import pandas as pd
import pytest

from nd_automl import FoldPruner, NestedDichotomyClassifier, write_report
from nd_automl.dashboard import nodes
from nd_automl.studies.storage import open_storage
from tests.conftest import blobs, cli, plants
from tests.integration.conftest import missing, need

LABELS = ("<script>alert(1)</script>", "a|b", "$x$ **bold**", "灰色の土", "שלום " + "W" * 50)
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
]


@pytest.fixture
def page():
    api = need("playwright.sync_api")
    chromium = shutil.which("chromium") or missing("chromium")
    with api.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium, args=QUIET).new_page()
        page.set_viewport_size({"width": 1300, "height": 1100})
        page.dialogs, page.outside = [], []
        page.on("dialog", lambda dialog: (page.dialogs.append(dialog.message), dialog.dismiss()))
        local = ("file:", "http://127.0.0.1:")
        page.route(
            lambda url: not url.startswith(local),
            lambda r: (page.outside.append(r.request.url), r.abort()),
        )
        yield page
        assert not page.dialogs


def fit_words(folder, trials):
    plants(labels=LABELS).to_csv(folder / "t.csv", index=False)
    return [
        "fit",
        str(folder / "t.csv"),
        "--out",
        str(folder / "run"),
        "--space",
        "fast",
        "--trials",
        str(trials),
    ]


@contextlib.contextmanager
def serving(command, port):
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            for _ in range(600):
                with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def opened(page, report, width=1300):
    page.set_viewport_size({"width": width, "height": 900})
    page.goto(report.as_uri())


def overflow(page):
    """How far anything that shows reaches beyond the page's width."""
    return page.evaluate("""() => Math.max(document.documentElement.scrollWidth,
        ...[...document.querySelectorAll('table, svg, .row')].map(
            e => e.getBoundingClientRect().right)) - document.documentElement.clientWidth""")


@pytest.fixture(scope="module")
def odd_report(tmp_path_factory):
    cli(*fit_words(folder := tmp_path_factory.mktemp("odd"), 20))
    cli("report", folder / "run")
    return folder / "run" / "report.html"


@pytest.fixture(scope="module", params=["random", "chain"])
def large_report(request, tmp_path_factory):
    """Of 1,000 classes, with long labels."""
    rng, y = np.random.default_rng(0), np.arange(6000) % 1000
    X = rng.normal(size=(1000, 8))[y] + 0.4 * rng.normal(size=(6000, 8))
    labels = [f"Parts/Fasteners/Stainless_steel_hex_bolts_M{i:04}" for i in range(1000)]
    tree = reduce("({},{})".format, labels) if request.param == "chain" else "ward"
    model = NestedDichotomyClassifier("lda", tree).fit(X[:4000], np.array(labels)[y[:4000]])
    file = tmp_path_factory.mktemp("large") / "report.html"
    return write_report(model, X[4000:], np.array(labels)[y[4000:]], path=file, dataset="bolts")


@pytest.mark.parametrize("width", [1300, 360])
def test_the_report_needs_no_network_and_shows_labels_as_text(page, odd_report, width, tmp_path):
    opened(page, odd_report, width)
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert set(page.locator(".leaf b").all_inner_texts()) == set(LABELS)
    assert set(page.locator(".matrix bdi").all_inner_texts()) == set(LABELS)
    assert overflow(page) <= 0 and not page.outside and page.locator("svg").count() >= 6


@pytest.mark.parametrize("width", [1300, 360])
def test_a_thousand_classes_fold_are_found_and_open_from_groups(
    page, large_report, width, tmp_path
):
    opened(page, large_report, width)
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert overflow(page) <= 0 and 20 < page.locator(".row:visible").count() <= 61
    page.locator(".row button").first.click()
    assert page.locator(".row:visible").count() == 1
    page.fill("#search", "m0777")
    assert page.locator(".found:visible b").all_inner_texts()[0].endswith("M0777")
    assert page.locator("#count").inner_text().endswith(" found") and overflow(page) <= 0

    cells = "rs => rs.map(r => [...r.querySelectorAll('td')].reduce((n, c) => n + +c.innerText, 0))"
    totals = page.locator(".matrix:visible tr").evaluate_all(cells)
    assert sum(totals) == 2000
    has_link = page.locator(".matrix:visible tr").evaluate_all(
        "rs => rs.map(r => !!r.querySelector('a'))"
    )
    page.locator(".matrix:visible th a").first.click()
    assert (
        sum(page.locator(".matrix:visible tr").evaluate_all(cells)) == totals[has_link.index(True)]
    )
    assert overflow(page) <= 0


def test_print_has_the_whole_tree_and_matrix_within_the_sheet(page, large_report, tmp_path):
    opened(page, large_report, 718)  # A4, less its margins
    page.emulate_media(media="print")
    assert overflow(page) <= 0
    assert page.locator(".leaf").evaluate_all("rs => rs.filter(r => r.offsetHeight).length") == 1000
    assert page.locator(".matrix:visible").count() == 1


def test_without_javascript_the_results_show(page, large_report):
    plain = page.context.browser.new_context(java_script_enabled=False).new_page()
    plain.goto(large_report.as_uri())
    assert "2,000 test rows" in plain.locator(".answer").inner_text()
    assert plain.locator(".leaf").last.is_visible() and not plain.locator("#search").is_visible()
    plain.locator(".matrix:visible th a").first.click()
    assert "Inside" in plain.locator(".matrix:visible").inner_text()


@pytest.fixture(scope="module")
def searched(tmp_path_factory):
    """A run with pruned trials before completed ones, node studies, and long names."""
    folder, (X, y) = tmp_path_factory.mktemp("searched"), blobs(10, 1500, class_sep=1.0)
    names = [*LABELS[:-1], *(f"a_long_name_with_no_space_{i}" for i in range(11 - len(LABELS)))]
    pd.DataFrame(X).add_prefix("x").assign(y=np.array(names)[y]).to_csv(
        folder / "t.csv", index=False
    )
    with mock.patch.object(FoldPruner, "prune", lambda _, study, trial: trial.number % 4 == 1):
        assert (
            cli(
                "fit", folder / "t.csv", "--out", folder / "run", "--space", "fast", "--time", 8
            ).code
            == 0
        )
    return folder / "run"


@pytest.fixture
def dashboard(searched, port, tmp_path):
    run = shutil.copytree(searched, tmp_path / "run")
    with serving([sys.executable, "-m", "nd_automl", "dashboard", str(run)], port) as address:
        yield address


def test_the_dashboard_ranks_the_studies_and_fits_the_screen(page, dashboard, tmp_path):
    page.goto(dashboard)
    (cards := page.locator("h5")).first.wait_for()
    main, *others = cards.all_inner_texts()
    shares = [int(re.search(r"(\d+)% of the loss", card)[1]) for card in others if "%" in card]
    assert main == "0. nd-automl" and shares[1:] and shares == sorted(shares, reverse=True)
    assert not any("Completed since" in card for card in others)

    page.goto(f"{dashboard}/dashboard/studies/0")
    for title in "Map of the trees tried", "What mattered", "The hardest nodes", "the learner":
        page.get_by_text(title).first.wait_for()
    page.screenshot(path=tmp_path / "main.png", full_page=True)
    assert not re.search("Objective 0|tree:leaf", page.inner_text("body"))

    page.goto(f"{dashboard}/dashboard/studies/0/smartSelection")
    page.get_by_text("UserAttribute settings").wait_for()
    assert page.locator("table").first.evaluate("t => t.scrollWidth <= t.parentElement.clientWidth")
    page.goto(f"{dashboard}/dashboard/studies/0/trials?numbers=0,2")
    page.locator("pre").first.wait_for()
    page.screenshot(path=tmp_path / "two.png")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1300

    page.goto(f"{dashboard}/dashboard/studies/0/note")
    page.get_by_text("Its study").first.click()
    page.get_by_text("How that entered the model").wait_for()


def contour(page):
    """The scores that the open page draws, by learner and scope."""
    axes = page.locator(".MuiCard-root", has_text="Contour").get_by_role("combobox")
    for axis, name in zip([-2, -1], ["learner", "scope"], strict=True):
        axes.nth(axis).click()
        page.get_by_role("option", name=name, exact=True).click()
    plot = "document.querySelector('#graph-contour')"
    page.wait_for_function(f"() => {plot}.data?.[0]?.y.includes('binary')")
    drawn = page.evaluate(f"{plot}.data[0]")
    scores = pd.DataFrame(drawn["z"], drawn["y"], drawn["x"], dtype=float)
    return scores.unstack().dropna().to_dict()


def last_scores(run):
    study = optuna.load_study(study_name="nd-automl", storage=open_storage(run / "study.journal"))
    assert study.trials[1].state.name == "PRUNED"
    done = [own for own in study.trials if own.state.name == "COMPLETE" and "learner" in own.params]
    return {(own.params["learner"], own.params["scope"]): own.value for own in done}


def test_the_contour_has_each_trials_own_score(page, dashboard, searched):
    page.goto(f"{dashboard}/dashboard/studies/0/analytics")
    assert contour(page) == last_scores(searched)


def test_in_the_stock_dashboard_the_note_leads_to_a_right_contour(page, searched, port, tmp_path):
    run = shutil.copytree(searched, tmp_path / "run")
    stock = [sys.executable, "-c", "from optuna_dashboard._cli import main; main()"]
    with serving(
        [*stock, run / "study.journal", "--artifact-dir", run / "artifacts"], port
    ) as address:
        page.goto(f"{address}/dashboard/studies/0/analytics")
        assert contour(page) != last_scores(run), "The fault is gone, so the copies can go too."
        page.goto(f"{address}/dashboard/studies/0/note")
        page.get_by_text("that of its completed trials").wait_for()
        page.screenshot(path=tmp_path / "note.png")
        page.get_by_text("that of its completed trials").click()
        assert contour(page) == last_scores(run)
        page.screenshot(path=tmp_path / "contour.png", full_page=True)


def test_after_renaming_the_pictures_show_and_the_run_resumes(page, dashboard, searched, tmp_path):
    page.goto(dashboard)
    page.get_by_label("rename study").first.click()
    page.get_by_label("Study name").fill("plants")
    page.wait_for_timeout(1500)  # the field passes its text on after a pause
    page.get_by_role("button", name="Rename", exact=True).click()
    page.get_by_text(re.compile(r"\d\. plants")).click()
    page.get_by_text("Map of the trees tried").wait_for()
    study = page.url
    for own in "trials?numbers=0", "note":
        page.goto(f"{study}/{own}")
        page.wait_for_function("() => document.querySelector('img[alt=tree]')?.naturalWidth > 0")
    again = ["fit", searched.parent / "t.csv", "--out", tmp_path / "run", "--space", "fast"]
    assert "had its budget" in cli(*again, "--time", 8).err
    storage = open_storage(tmp_path / "run" / "study.journal")
    assert nodes.studies_of(optuna.load_study(study_name="plants", storage=storage))


def test_the_dashboard_shows_trials_while_a_search_writes(page, port, tmp_path):
    cli(*fit_words(tmp_path, 4))
    with serving(
        [sys.executable, "-m", "nd_automl", "dashboard", str(tmp_path / "run")], port
    ) as address:
        with subprocess.Popen(
            [sys.executable, "-m", "nd_automl", *fit_words(tmp_path, 20)]
        ) as search:
            while search.poll() is None:
                assert json.load(urlopen(f"{address}/api/studies/0"))["trials"]
                time.sleep(0.2)
        assert search.returncode == 0
        page.goto(f"{address}/dashboard/studies/0/trials?numbers=0")
        picture = page.locator("img[alt=tree]")
        picture.wait_for()
        page.wait_for_function("document.querySelector('img[alt=tree]').naturalWidth > 0")
        page.screenshot(path=tmp_path / "dashboard.png")
        assert picture.bounding_box()["width"] > 200
        note = page.locator("pre").last.inner_text()
        assert all(text in note for text in (*LABELS, "Fold scores", "Source"))


def test_the_stock_dashboard_opens_the_journal(run, port):
    program = shutil.which("optuna-dashboard", path=sys.prefix + "/bin") or missing(
        "optuna-dashboard"
    )
    with serving([program, str(run / "study.journal")], port) as address:
        assert len(json.load(urlopen(f"{address}/api/studies/0"))["trials"]) == 6
