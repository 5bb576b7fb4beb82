"""Real processes, killed. The README's command tries a few moments, and CI tries more."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from nd_automl import load
from tests.conftest import cli, plants

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")

TRIALS = 30
KILLS = 12 if os.environ.get("CI") else 3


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


def start(folder, trials=TRIALS, **options):
    command = [sys.executable, "-m", "nd_automl", *map(str, words(folder, trials))]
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
    assert (process.returncode, "Traceback" in err) == (130, False)
    assert load(folder / "run").best_score_ == json.loads(out)["best_score"]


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
