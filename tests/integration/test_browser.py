"""The report and the dashboard in headless Chromium. Screenshots go to each test's tmp_path."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
import time
from urllib.request import urlopen

import pytest

from tests.conftest import cli, plants
from tests.integration.conftest import missing, need

LABELS = ("<script>alert(1)</script>", "a|b", "$x$ **bold**", "灰色の土")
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


def test_the_report_needs_no_network_and_shows_labels_as_text(page, tmp_path):
    cli(*fit_words(tmp_path, 20))
    cli("report", tmp_path / "run")
    page.goto((tmp_path / "run" / "report.html").as_uri())
    page.screenshot(path=tmp_path / "report.png", full_page=True)
    assert set(LABELS) <= set(page.locator("svg text").all_text_contents())
    assert {text.strip() for text in page.locator(".matrix tbody th").all_text_contents()} == set(
        LABELS
    )
    assert (page.locator("svg").count(), page.outside) == (7, [])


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
        note = page.locator("pre").first.inner_text()
        assert all(text in note for text in (*LABELS, "Fold scores", "Source"))


def test_the_stock_dashboard_opens_the_journal(run, port):
    program = shutil.which("optuna-dashboard", path=sys.prefix + "/bin") or missing(
        "optuna-dashboard"
    )
    with serving([program, str(run / "study.journal")], port) as address:
        assert len(json.load(urlopen(f"{address}/api/studies/0"))["trials"]) == 6
