import io
import json
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nd_automl import load
from nd_automl.persistence import RunFolder
from tests.conftest import QUICK, TOPICS, cli, plants, tickets

EXAMPLES = Path(__file__).parents[1] / "examples"


def predictions(run, frame, tmp_path, *options, **saving):
    frame.to_csv(tmp_path / "new.csv", index=False, **saving)
    outcome = cli("predict", run, tmp_path / "new.csv", *options)
    assert outcome.code == 0, outcome.err
    return pd.read_csv(io.StringIO(outcome.out), keep_default_na=False, dtype={"prediction": str})


def test_fit_reports_held_out_scores_and_saves_a_model_of_all_rows(run):
    found = json.loads(cli("show", run, "--json").out)
    assert [found[key] for key in ("rows", "features", "classes", "trials")] == [120, 3, 4, 6]
    assert (found["test"]["rows"], found["test"]["accuracy"] > 0.8) == (24, True)
    assert load(run).node_table()["rows"][0] == 120
    assert all(label in cli("show", run).out for label in ("fern", "sedge", "best flat model"))


def test_a_test_file_gives_the_saved_models_own_score(run, tmp_path):
    test = plants(200).iloc[120:]
    test.to_csv(tmp_path / "test.csv", index=False)
    outcome = cli(
        "fit",
        run.parent / "plants.csv",
        "--test",
        tmp_path / "test.csv",
        "--out",
        tmp_path / "r",
        "--json",
        *QUICK,
    )
    proba = predictions(tmp_path / "r", test, tmp_path, "--proba")
    truth = [proba[f"p_{label}"][row] for row, label in enumerate(test["kind"])]
    assert json.loads(outcome.out)["test"]["log_loss"] == pytest.approx(-np.log(truth).mean())
    assert "Target: 'kind' (the last column" in outcome.err


def test_noise_scores_at_chance(tmp_path):
    rng = np.random.default_rng(0)
    pd.DataFrame(rng.normal(size=(900, 20))).add_prefix("x").assign(
        y=rng.integers(3, size=900)
    ).to_csv(tmp_path / "n.csv", index=False)
    test = json.loads(
        cli("fit", tmp_path / "n.csv", "--out", tmp_path / "r", "--json", *QUICK).out
    )["test"]
    assert abs(test["accuracy"] - 1 / 3) < 0.1
    assert test["log_loss"] > np.log(3) - 0.02


def test_predict_matches_columns_by_name(run, tmp_path):
    clean = predictions(run, plants(), tmp_path, "--proba")
    other = plants().drop(columns="kind").iloc[:, ::-1].rename(columns=str.upper).assign(note="x")
    pd.testing.assert_frame_equal(
        predictions(run, other, tmp_path, "--proba", sep=";", decimal=","), clean
    )
    pd.testing.assert_frame_equal(
        predictions(run, plants(), tmp_path, "--proba", "--no-header", header=False), clean
    )
    assert (clean["prediction"] == plants()["kind"]).mean() > 0.9


def test_predict_keeps_the_training_types_and_every_row(run, tmp_path):
    odd = plants().head(3).assign(soil=[1, 2, 3], height=None, kind=None)
    assert len(predictions(run, odd, tmp_path)) == 3
    plants().drop(columns="width").to_csv(tmp_path / "less.csv", index=False)
    outcome = cli("predict", run, tmp_path / "less.csv")
    assert (outcome.code, "['width']" in outcome.err) == (2, True)


def test_predict_gives_groups_and_paths(run, tmp_path):
    table = predictions(run, plants(), tmp_path, "--confidence", "0.999999999")
    assert all(
        own in group.split(" | ")
        for own, group in zip(table["prediction"], table["group"], strict=True)
    )
    assert table["group_size"].max() > 1
    path = cli("predict", run, tmp_path / "new.csv", "--explain", 1).out.splitlines()
    assert f"  {table['prediction'][0]}  (not" in path[-1]


def test_labels_stay_text_in_a_terminal_and_a_spreadsheet(tmp_path):
    frame = plants(180, ("=1+1", "-1", "A+", "[red]", "@x", "\x1b[2Jclear"))
    frame.to_csv(tmp_path / "t.csv", index=False)
    outcome = cli("fit", tmp_path / "t.csv", "--out", tmp_path / "r", *QUICK)
    assert "\x1b" not in outcome.out + outcome.err
    assert "[red]" in outcome.out
    written = set(predictions(tmp_path / "r", frame, tmp_path)["prediction"])
    assert {"'=1+1", "-1", "A+", "[red]", "'@x"} < written


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["fit", "missing.csv"], "missing.csv"),
        (["fit", "sklearn:nope"], "digits"),
        (["fit", "sklearn:iris", "--target", "nope"], "no column 'nope'"),
        (["fit", "sklearn:iris", "--time", "0"], "positive"),
        (["fit", "sklearn:iris", "--space", "nope"], "interpretable"),
        (["fit", "sklearn:iris", "--scoring", "nope"], "nope"),
        (["compare", "sklearn:iris", "--learner", "nope"], "catalogue"),
        (["fit", "sklearn:iris", "--test", "sklearn:iris"], "same rows"),
        (["show", "."], "no model"),
        (["dashboard", "."], "not a run folder"),
    ],
)
def test_a_mistake_exits_2_and_leaves_nothing(words, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    outcome = cli(*words)
    assert (outcome.code, message in outcome.err, list(tmp_path.iterdir())) == (2, True, [])


def test_a_folder_of_other_files_or_in_use_is_refused(tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert "other files" in cli("fit", "sklearn:iris", "--out", tmp_path).err
    assert [file.name for file in tmp_path.iterdir()] == ["thesis.txt"]
    with RunFolder(tmp_path / "run").writing(None, "nd-automl"):
        assert "Another command" in cli("fit", "sklearn:iris", "--out", tmp_path / "run").err


def test_no_output_overwrites_the_run_or_the_data(run):
    data = run.parent / "plants.csv"
    for file in (data, run / "model.skops", run / "run.json"):
        assert (
            cli("predict", run, data, "--out", file).code
            == cli("report", run, "--out", file).code
            == 2
        )


def test_a_mistaken_command_does_not_block_the_corrected_one(tmp_path):
    words = ["fit", "sklearn:iris", "--out", tmp_path, *QUICK]
    assert cli(*words, "--storage", f"sqlite:///{tmp_path}/no/such.db").code == 2
    assert [cli(*words, "--scoring", "roc_auc").code for _ in range(2)] == [2, 2]
    assert cli(*words).code == 0
    assert "other node learners" in cli(*words, "--node-learners", "select").err
    assert "other seed" in cli(*words, "--seed", 1).err


def test_predict_names_empty_rows_and_reads_a_single_column(tmp_path):
    plants()[["height", "kind"]].rename(columns={"height": "plant height"}).to_csv(
        tmp_path / "t.csv", index=False
    )
    cli("fit", tmp_path / "t.csv", "--out", tmp_path / "r", *QUICK)
    (tmp_path / "one.csv").write_text("plant height\n0.1\n9.2\n")
    assert cli("predict", tmp_path / "r", tmp_path / "one.csv").out.split() == [
        "prediction",
        "fern",
        "sedge",
    ]
    (tmp_path / "gap.csv").write_text("plant height,kind\n0.1,\n,\n9.2,\n")
    assert "[3]" in cli("predict", tmp_path / "r", tmp_path / "gap.csv").err


def test_a_table_of_text_is_fitted_shown_and_predicted(tmp_path):
    frame = tickets()[["message", "queue"]]
    frame.loc[::5, "message"] += ", isn't it?\nRegards"
    frame.to_csv(tmp_path / "t.csv", index=False)
    run = tmp_path / "r"
    outcome = cli("fit", tmp_path / "t.csv", "--out", run, "--trials", 9)
    assert "Text columns (1): message." in outcome.err
    new = tickets(40, seed=1)
    assert predictions(run, new[["message"]], tmp_path)["prediction"].tolist() == [*new["queue"]]
    path = cli("predict", run, tmp_path / "new.csv", "--explain", 1).out
    assert any(f"message: {word}" in path for word in TOPICS["billing"])
    (tmp_path / "typed.csv").write_text(
        'message\nhelp; a refund, please\n""\n\nmy parcel; late, again\n'
    )
    typed = cli("predict", run, tmp_path / "typed.csv").out.split()
    assert (len(typed), typed[1], typed[4]) == (5, "billing", "delivery")
    assert cli("report", run).code == 0
    for shown in (cli("show", run).out, (run / "report.html").read_text("utf-8")):
        assert sum(word in shown for words in TOPICS.values() for word in words) > 8
    resumed = cli(
        "fit", tmp_path / "t.csv", "--out", run, "--categorical", "message", "--keep", "message"
    )
    assert "other column kinds" in resumed.err


def test_compare_prints_a_table_and_draws(run, tmp_path):
    outcome = cli(
        "compare", run.parent / "plants.csv", "--cv", 2, "--json", "--plot", tmp_path / "p.svg"
    )
    assert min(row["accuracy"] for row in json.loads(outcome.out).values()) > 0.6
    assert "all-pairs" in (tmp_path / "p.svg").read_text()


def test_importing_and_help_load_no_heavy_library():
    code = "import sys, nd_automl.cli; nd_automl.cli.parser();"
    code += "print({'numpy', 'sklearn', 'optuna'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.parametrize(
    "name",
    [
        "quick_start",
        "own_study",
        "custom_space",
        "taxonomy",
        "text_table",
        "hosts/with_sklearn",
        "serve",
        "hosts/with_optuna",
    ],
)
def test_the_examples_run(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / f"{name}.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.85


@pytest.mark.parametrize("budget", [("--trials", 6), ("--time", 2)])
def test_the_same_command_on_a_finished_run_changes_nothing(budget, run, tmp_path):
    words = [
        "fit",
        run.parent / "plants.csv",
        "--out",
        tmp_path / "run",
        "--space",
        "fast",
        "--json",
    ]

    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    first = cli(*words, *budget)
    assert cli("report", tmp_path / "run").code == 0
    before = files()
    for again in (budget, (budget[0], 1)):
        assert (cli(*words, *again)[:2], files()) == (first[:2], before)
    assert "other metric" in cli(*words, *budget, "--scoring", "accuracy").err
