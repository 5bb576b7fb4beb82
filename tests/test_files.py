"""Files as people publish them, and the advice that is given where one is refused."""

import gzip
import io
import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from importlib import resources
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from nd_automl import atomic
from nd_automl.tables import Options, read_for_training
from nd_automl.tables.sources import read_cells
from tests.conftest import QUICK, cli, plants
from tests.test_tables import CSV, HEAD, LINES, assert_is_plants, read

INPUTS = Path(__file__).parent / "inputs"
TITLE = "Plants of the fen, 2024\nSource: a survey\n\n"


@pytest.mark.parametrize("file", sorted(INPUTS.iterdir()), ids=lambda file: file.name)
def test_a_published_file_is_read_with_no_option(file):
    table = read_for_training(str(file), Options())
    assert table.X.shape == (36, 4 if "dates" in file.name else 3)
    assert pd.Series(table.y).value_counts().to_dict() == {"clay": 12, "loam": 12, "sand": 12}
    first = [0.2, 1.3, 0] if "fractions" in file.name else [8.1, 4.9, 5.4]
    assert table.X.iloc[0, -3:].tolist() == first
    if "dates" in file.name:
        assert table.X["taken"].iloc[0] == pd.Timestamp("2024-03-05", tz="UTC")
    if "spellings" in file.name:
        assert "'LOAM' (1) as 'loam'" in "".join(table.notes)


@pytest.mark.parametrize(
    "content",
    [TITLE + CSV, "Plants,,,\n,,,\n" + CSV, (TITLE + CSV).replace(",", ";"), "0,1,2,3\n" + CSV],
)
def test_a_title_is_passed_over_and_named(content, tmp_path):
    assert_is_plants(table := read(tmp_path, content))
    assert "Title rows passed over: 1" in table.notes[0]


def test_a_title_in_a_workbook_is_passed_over(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        plants().to_excel(book, index=False, startrow=2)
        book.sheets["Sheet1"]["A1"] = "Plants"
    assert_is_plants(read(tmp_path, None, "t.xlsx"))


def test_a_short_first_row_of_data_is_no_title(tmp_path):
    table = read(
        tmp_path,
        "\n".join(["fern,,,", *(",".join(own.split(",")[::-1]) for own in LINES)]),
        header=False,
        target="1",
    )
    assert len(table.y) == 121


def test_spellings_with_many_rows_stay_classes(tmp_path):
    labels = ("hid", "hId", "hed", "hEd")
    assert set(read(tmp_path, plants(labels=labels).to_csv(index=False)).y) == set(labels)


def test_arff_with_all_that_weka_reads(tmp_path):
    rows = [
        f"{i}.5\t'2024-01-{i + 1:02} 10:30'\t'50% {i % 2}'\t{'ab'[i % 2]}, {{{1 + i % 3}}} % a note"
        for i in range(12)
    ]
    head = [
        "@RELATION\tt % a note",
        "@ATTRIBUTE\tsize\tINTEGER [0,20]",
        "@attribute 'seen at' date \"yyyy-MM-dd HH:mm\"",
        "@attribute cover {'50% 0','50% 1'}",
        "@attribute kind{a,b}",
        "@DATA",
    ]
    table = read(tmp_path, "\n".join(head + rows), "t.arff")
    assert table.X.iloc[1].tolist() == [1.5, pd.Timestamp("2024-01-02 10:30Z"), "50% 1"]
    assert table.weights.tolist() == [1, 2, 3] * 4 and table.y.tolist() == ["a", "b"] * 6


def test_the_weights_of_arff_reach_the_fit(tmp_path):
    head = "@relation t\n@attribute x real\n@attribute y {a,b}\n@data\n"
    noise = np.random.default_rng(0).normal(size=200)
    rows = [f"{x:.3f},{'ab'[i % 2]},{{{1 + 8 * (i % 2)}}}" for i, x in enumerate(noise)]
    (file := tmp_path / "t.arff").write_text(head + "\n".join(rows))
    assert cli("fit", file, "--out", tmp_path / "run", *QUICK).code == 0
    proba = pd.read_csv(io.StringIO(cli("predict", tmp_path / "run", file, "--proba").out))
    assert proba["p_b"].mean() == pytest.approx(0.9, abs=0.03)


def test_parquet_with_durations_and_bytes_and_as_a_folder(tmp_path):
    table = plants().assign(
        height=lambda own: pd.to_timedelta(own["height"], "s").dt.round("ms"),
        soil=lambda own: own["soil"].str.encode("utf-8").astype(object),
    )
    table.to_parquet(tmp_path / "t.parquet")
    found = read(tmp_path, None, "t.parquet")
    assert_is_plants(replace(found, X=found.X.round(2)))
    table.to_parquet(tmp_path / "parts.parquet", partition_cols=["kind"], index=False)
    (tmp_path / "parts.parquet" / "_SUCCESS").touch()
    found = read(tmp_path, None, "parts.parquet")
    assert sorted(zip(found.y, found.X["height"].round(2), strict=True)) == sorted(
        zip(plants()["kind"], plants()["height"], strict=True)
    )


@pytest.mark.filterwarnings("ignore:Version 1 of dataset")
@pytest.mark.parametrize(("number", "rows"), [(2, 11), (61, 150), (292, 85)])
def test_openml_by_the_replies_that_scikit_learn_has_recorded(number, rows, tmp_path, monkeypatch):
    folder = resources.files("sklearn.datasets") / f"tests/data/openml/id_{number}"

    def reply(request, **_):
        url = request.get_full_url()
        pattern = (
            "*jdf-{}.*"
            if "/features/" in url
            else "*jdq-{}.*"
            if "/qualities/" in url
            else "*jd-{}.*"
        )
        file = next(
            Path(str(folder)).glob("*.arff.gz" if "download" in url else pattern.format(number))
        )
        answer = io.BytesIO(gzip.decompress(file.read_bytes()))
        answer.info = dict
        return answer

    monkeypatch.setenv("SCIKIT_LEARN_DATA", str(tmp_path))
    with mock.patch("sklearn.datasets._openml.urlopen", reply):
        cells = read_cells(f"openml:{number}", Options())
    assert len(cells.rows) == rows and len(cells.names) > 4 and cells.names[-1] in ("class", "Y")


def dated(form):
    days = pd.date_range("2024-01-01", periods=120, freq="3D").strftime(form)
    return plants().assign(day=days)[["day", *plants()]].to_csv(index=False)


REFUSED = {
    "a units row": "\n".join([HEAD, "cm,-,cm,name", *LINES]),
    "a long title": "Plants,of,the,fen,in,2024\n" + CSV,
    "a title and no header": TITLE + "\n".join(LINES),
    "a footer": CSV + "Total: 120\n",
    "a long row": CSV.replace(LINES[5], LINES[5] + ",x"),
    "a note among numbers": CSV.replace(LINES[5], "tall," + LINES[5].partition(",")[2]),
    "days first": dated("%d/%m/%Y"),
    "months first": dated("%m-%d-%Y %H:%M"),
    "short years": dated("%d-%b-%y"),
    "units": plants()
    .assign(width=lambda own: own["width"].map("{} cm".format))
    .to_csv(index=False),
    "marks in doubt": plants()
    .assign(height=[f"{i % 9 + 1},{i:03}" for i in range(120)], width=1)
    .to_csv(index=False),
    "a column twice": CSV.replace("width", "height"),
    "a header in doubt": "\n".join(["1.5,peat,2.5,alga", *LINES]),
}


def advice_in(message):
    """Each option that is given with its value, or needs none."""
    valued = r"--(?:skip-rows \d+|skip-lines [\d,]*\d|decimal [.,]"
    valued += r"|(?:categorical|drop|date-format|keep|delimiter) (?:'[^']*'|%\S*[A-Za-z]))"
    return [shlex.split(own) for own in re.findall(rf"{valued}|--(?:no-)?header", message)]


@pytest.mark.parametrize("case", REFUSED)
def test_following_a_messages_advice_gets_the_file_read(case, tmp_path):
    (file := tmp_path / "t.csv").write_text(REFUSED[case], "utf-8")
    refusal = cli("fit", file, "--out", tmp_path / "run", *QUICK)
    assert refusal.code == 2 and advice_in(refusal.err), refusal.err
    for number, advice in enumerate(advice_in(refusal.err)):
        run = tmp_path / str(number)
        done = cli("fit", file, "--out", run, "--trials", 1, "--space", "fast", *advice)
        assert done.code == 0, (advice, done.err)
        assert cli("predict", run, file).code == 0, advice


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (CSV.replace("séchée", "торф").encode("koi8-r"), ["--encoding", "koi8-r"]),
        (CSV.replace(",", ":").encode(), ["--delimiter", ":"]),
        (REFUSED["a long title"].encode(), ["--skip-rows", 1]),
        (REFUSED["a units row"].encode(), ["--skip-lines", 2]),
    ],
)
def test_predict_remembers_how_the_training_file_was_read(content, options, tmp_path):
    (file := tmp_path / "t.csv").write_bytes(content)
    assert cli("fit", file, "--out", tmp_path / "run", *QUICK, *options).code == 0
    text = CSV.replace("séchée", "торф") if "koi8-r" in options else CSV
    (clean := tmp_path / "clean.csv").write_text(text, "utf-8")
    same, other = (cli("predict", tmp_path / "run", own, "--proba") for own in (file, clean))
    assert same.out == other.out and same.out.count("\n") == 121


@pytest.mark.parametrize(
    ("content", "hint"),
    [
        (CSV.replace("width", "widht"), "Is 'widht' meant to be 'width'?"),
        (plants().drop(columns="width").to_csv(index=False), None),
        ("\n".join(LINES), "--no-header"),
        ("a,b,c,d\ne,f,g,h\n" + CSV, "--skip-rows 2"),
        (CSV.replace(",", "~").replace(" ", ""), "--delimiter '~'"),
    ],
)
def test_the_hint_for_a_missing_column_is_the_one_that_helps(content, hint, run, tmp_path):
    (file := tmp_path / "t.csv").write_text(content, "utf-8")
    refusal = cli("predict", run, file)
    assert refusal.code == 2 and (hint or "lacks: ['width']") in refusal.err
    assert refusal.err.count(" --") == str(hint).startswith("--")
    for advice in advice_in(refusal.err):
        assert cli("predict", run, file, *advice).out.count("\n") == 121


def test_every_command_prints_on_a_windows_1252_console(tmp_path):
    plants(labels=("灰色", "торф", "a", "b")).to_csv(tmp_path / "土.csv", index=False)
    commands = [
        ["fit", "土.csv", "--out", "土", *map(str, QUICK)],
        ["show", "土"],
        ["report", "土"],
        ["export", "土", "--out", "土.onnx"],
        ["predict", "土", "土.csv", "--explain", "1"],
        ["predict", "土", "土.csv"],
    ]
    code = f"from nd_automl.cli import main; assert not any(map(main, {commands!a}))"
    environment = os.environ | {"PYTHONIOENCODING": "cp1252", "PYTHONPATH": str(INPUTS.parents[1])}
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, env=environment, capture_output=True
    )
    assert done.returncode == 0, done.stderr


def test_a_file_that_windows_holds_open_for_a_moment_is_still_replaced(tmp_path, monkeypatch):
    (file := tmp_path / "model").write_bytes(b"old")
    refusals, replace = [PermissionError(13, "Access is denied")] * 7, Path.replace
    monkeypatch.setattr(atomic.time, "sleep", lambda _: None)

    def held(draft, target):
        if refusals:
            raise refusals.pop()
        return replace(draft, target)

    monkeypatch.setattr(Path, "replace", held)
    with pytest.raises(PermissionError, match="model"):
        atomic.write_whole(file, b"new")
    assert file.read_bytes() == b"old"
    atomic.write_whole(file, b"new")
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"new"]
