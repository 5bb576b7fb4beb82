"""Real processes, killed. The README's command tries a few moments, and CI tries more."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from functools import partial

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB

from nd_automl import (
    AutoNDClassifier,
    DashboardCallback,
    NestedDichotomyClassifier,
    load,
    register_learner,
    save,
)
from tests.conftest import QUICK, THOROUGH, blobs, cli, plants, spaced, thorough

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

TRIALS = 30
KILLS = 12 if THOROUGH else 3


def words(folder, trials=TRIALS):
    return [
        "fit",
        folder / "t.csv",
        "--out",
        folder / "run",
        "--trials",
        trials,
        "--space",
        "fast",
        "--json",
    ]


def start(folder, trials=TRIALS, *more, **options):
    command = [sys.executable, "-m", "nd_automl", *map(str, words(folder, trials)), *more]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def stored_trials(folder):
    """The finished trials, from the whole lines of the journal, read without Optuna."""
    journal = folder / "run" / "study.journal"
    lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
    begun, finished = [], []
    for entry in map(json.loads, lines):
        if "study_id" in entry and "state" in entry:
            begun.append(entry)
        if entry.get("state"):  # 0 is running
            finished.append(begun[entry.get("trial_id", -1)] | {"state": entry["state"]})
    return finished


def wait_for(process, folder, count):
    while process.poll() is None and len(stored_trials(folder)) < count:
        time.sleep(0.01)


@pytest.fixture
def folder(tmp_path):
    noisy = plants(240)
    noisy["height"] += np.random.default_rng(1).normal(0, 3, 240)  # so that nodes get studies
    noisy.to_csv(tmp_path / "t.csv", index=False)
    return tmp_path


def test_the_same_command_resumes_after_kill_9(folder):
    rng, kept = np.random.default_rng(0), []
    # The last moments fall among the node studies and the saving.
    for count in np.linspace(1, TRIALS + 12, KILLS).astype(int):
        with start(folder) as process:
            wait_for(process, folder, count)
            time.sleep(rng.uniform(0, 0.03))
            process.kill()
        assert stored_trials(folder)[: len(kept)] == kept
        kept = stored_trials(folder)
    with (folder / "run" / "study.journal").open("a") as journal:
        journal.write('{"op_code":4,"worker_id":"torn')
    assert json.loads(cli(*words(folder)).out)["trials"] == TRIALS
    trials = stored_trials(folder)
    assert trials[: len(kept)] == kept
    assert sum(trial["study_id"] == 0 for trial in trials) == TRIALS < len(trials)
    tried = {json.dumps(t["params"], sort_keys=True) for t in trials if t["study_id"] == 0}
    assert len(tried) == TRIALS
    assert all(t["state"] == 1 for t in trials if t["study_id"] == 0)
    assert json.loads(cli(*words(folder, TRIALS + 4)).out)["trials"] == TRIALS + 4


def test_ctrl_c_saves_the_best_model_so_far(folder):
    with start(
        folder, 10_000, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as process:
        wait_for(process, folder, 4)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=60)
    assert (process.returncode, "Traceback" in err) == (130, False), err
    assert load(folder / "run").best_score_ == json.loads(out)["best_score"]


def children_of(pid):
    listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid=,args="], capture_output=True, text=True)
    rows = (line.split(None, 2) for line in listed.stdout.splitlines())
    return {int(own): command for own, parent, command in rows if int(parent) == pid}


def are_alive(pids):
    words = ["ps", "-o", "stat=", "-p", ",".join(map(str, pids))]
    return any(
        "Z" not in state
        for state in subprocess.run(words, capture_output=True, text=True).stdout.split()
    )


@pytest.mark.skipif(not shutil.which("ps"), reason="needs ps")
@pytest.mark.parametrize("sent", ["SIGTERM", pytest.param("SIGKILL", marks=thorough)])
def test_a_terminated_search_leaves_no_worker_and_no_data(sent, folder):
    (temporary := folder / "tmp").mkdir()
    with start(
        folder, 10_000, "--jobs", "2", env=os.environ | {"TMPDIR": str(temporary)}
    ) as process:
        wait_for(process, folder, 4)
        children = children_of(process.pid)
        assert len(children) >= 2 and list(temporary.glob("*/data"))
        process.send_signal(getattr(signal, sent))
        out, err = process.communicate(timeout=60)
    for _ in range(100):
        time.sleep(0.1 * are_alive(children))
    assert not are_alive(children) and not list(temporary.glob("nd-automl*"))
    if sent == "SIGTERM":
        assert (process.returncode, "Traceback" in err) == (130, False), err
        assert load(folder / "run").best_score_ == json.loads(out)["best_score"]


def test_sigterm_in_python_keeps_the_best_model_so_far():
    def terminate(study, trial):
        if trial.number == 2:
            signal.raise_signal(signal.SIGTERM)

    with pytest.warns(UserWarning, match="Interrupted"):
        model = AutoNDClassifier(30, space="fast", callbacks=[terminate]).fit(*blobs())
    assert model.interrupted_ and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


@pytest.mark.parametrize("seed", range(4 * KILLS))
def test_ctrl_c_at_any_step_of_the_bookkeeping_leaves_a_model_and_a_study(seed, tmp_path):
    steps = np.random.default_rng(seed).integers(1, 3000)

    def count(frame, event, _):
        nonlocal steps
        steps -= event == "call" and "optuna" in frame.f_code.co_filename
        if not steps:
            sys.setprofile(None)
            signal.raise_signal(signal.SIGTERM)

    def arm(study, trial):
        if trial.number == 0 and steps:
            sys.setprofile(count)

    journal, (X, y) = tmp_path / "journal", blobs(3, 90)
    options = {"space": "fast", "storage": str(journal), "callbacks": [arm, DashboardCallback()]}
    model = AutoNDClassifier(None, n_trials=50, random_state=0, **options)
    with pytest.warns(UserWarning, match="Interrupted"):
        model.fit(X, y)
    assert model.best_score_ == model.study_.best_value
    wanted = len(model.study_.trials) + 1
    assert not model.set_params(n_trials=wanted).fit(X, y).interrupted_


class Dying(GaussianNB):
    """Kills its worker: once if it can make the file, and with no file always."""

    def __init__(self, file=None, coordinator=0):
        super().__init__()
        self.file, self.coordinator = file, coordinator

    def fit(self, X, y):
        with contextlib.suppress(FileExistsError):
            if os.getpid() != self.coordinator:
                self.file and self.file.touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
        return super().fit(X, y)


def test_a_fit_whose_worker_is_killed_is_made_again(tmp_path):
    X, y = blobs()
    model = NestedDichotomyClassifier(Dying(tmp_path / "died", os.getpid()), "ward", n_jobs=2)
    expected = NestedDichotomyClassifier(GaussianNB(), "ward").fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(model.fit(X, y).predict_proba(X), expected)
    assert (tmp_path / "died").exists()


@thorough
def test_a_learner_that_always_kills_its_worker_fails_and_the_search_goes_on():
    register_learner("dying", partial(Dying, None, os.getpid()))
    space = spaced("lda", "dying", structure=["ward"])
    model = AutoNDClassifier(None, n_trials=3, space=space, n_jobs=2, node_learners="shared")
    trials = model.fit(*blobs()).study_.trials
    errors = {trial.params["learner"] for trial in trials if "error" in trial.user_attrs}
    assert errors == {"dying"} and model.study_.best_params["learner"] == "lda"
    assert any("worker died" in trial.user_attrs.get("error", "") for trial in trials)


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o400])
def test_rewriting_a_model_keeps_its_mode_and_a_link_to_it(mode, run, tmp_path):
    save(model := load(run), file := tmp_path / "model")
    file.chmod(mode)
    (link := tmp_path / "latest").symlink_to(file)
    before = file.stat().st_ino
    save(model, link)
    assert link.is_symlink() and file.stat().st_ino != before
    assert file.stat().st_mode & 0o777 == mode


@pytest.mark.parametrize("damage", [b"\0\0\0", b'{"op_code":4,"wor', b"[]", b"\xff\xfe"])
def test_a_damaged_journal_is_named_with_its_line_and_the_advice_works(damage, run, tmp_path):
    copy, data = shutil.copytree(run, tmp_path / "run"), run.parent / "plants.csv"
    lines = (journal := copy / "study.journal").read_bytes().split(b"\n")
    middle = len(lines) // 2
    journal.write_bytes(damaged := b"\n".join([*lines[:middle], damage, *lines[middle + 1 :]]))
    again = ["fit", data, "--out", copy, *QUICK]
    for command in again, ["dashboard", copy]:
        done = cli(*command)
        assert done.code == 2 and f"{journal} is damaged at line {middle + 1}" in done.err
    assert journal.read_bytes() == damaged
    assert cli("predict", copy, data).out == cli("predict", run, data).out != ""
    journal.write_bytes(b"\n".join([*lines[:middle], b""]))
    assert cli(*again).code == 0


def test_a_failed_write_leaves_the_previous_model_whole(run, tmp_path):
    shutil.copytree(run, tmp_path / "run")
    before = (tmp_path / "run" / "model.skops").read_bytes()
    code = (
        "import sys, resource, nd_automl; model = nd_automl.load(sys.argv[1]);"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000));"
        "nd_automl.save(model, sys.argv[1])"
    )
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "run" / "model.skops"],
        capture_output=True,
        text=True,
    )
    assert "File too large" in done.stderr
    assert (tmp_path / "run" / "model.skops").read_bytes() == before
    assert not list((tmp_path / "run").glob("*.partial"))
