"""`nd-automl predict` on a file in many pieces gives what it gives on the whole."""

import gzip
import tracemalloc

import pandas as pd
import pytest

from nd_automl.tables import delimited, sources
from tests.conftest import QUICK, cli, plants, tickets

ROWS = plants(600).assign(note=['two\nlines, "quoted"', '5" wide 😊', ""] * 200)
ROWS.loc[:400, "soil"] = "clay"  # so that the first pieces are ASCII


def saved(frame, encoding="utf-8", **options):
    return frame.to_csv(index=False, **options).encode(encoding)


FILES = {
    "plain.csv": saved(ROWS),
    "windows.csv": saved(
        ROWS.drop(columns="note"), "cp1252", sep=";", decimal=",", lineterminator="\r\n"
    ),
    "excel.txt": saved(ROWS, "utf-16", sep="\t"),
    "marked.csv": saved(ROWS, "utf-8-sig"),
    "packed.csv.gz": gzip.compress(saved(ROWS)),
    "joined.csv": saved(ROWS[:300]) + b"\n,,,,\n" + saved(ROWS[300:]),
    "typed.parquet": ROWS.to_parquet(),
}


@pytest.fixture
def in_pieces(monkeypatch):
    def run(*words):
        with monkeypatch.context() as patch:
            patch.setattr(sources, "PIECE_BYTES", 1500)
            patch.setattr(delimited, "_FEWEST_LINES", 5)
            return cli("predict", *words)

    return run


@pytest.mark.parametrize("name", FILES)
def test_a_file_as_users_save_it(name, run, tmp_path, in_pieces):
    (tmp_path / name).write_bytes(FILES[name])
    (tmp_path / "clean.csv").write_bytes(FILES["plain.csv"])
    options = "--coverage", 0.9, "--confidence", 0.99
    outcome = in_pieces(run, tmp_path / name, *options)
    assert outcome.out == cli("predict", run, tmp_path / "clean.csv", *options).out
    assert (len(outcome.out.splitlines()), outcome.err) == (
        601,
        cli("predict", run, tmp_path / name).err,
    )


def test_a_file_without_a_header_and_with_lines_to_skip(run, tmp_path, in_pieces):
    (file := tmp_path / "rows.csv").write_bytes(b"Title\n" + saved(plants(600), header=False))
    words = run, file, "--no-header", "--skip-rows", 1, "--skip-lines", "2,450"
    assert in_pieces(*words).out == (whole := cli("predict", *words).out)
    assert len(whole.splitlines()) == 599
    assert in_pieces(*words, "--explain", 555).out == cli("predict", *words, "--explain", 555).out


def test_one_column_of_text_keeps_its_gaps(tmp_path, in_pieces):
    tickets().drop(columns="age").to_csv(tmp_path / "train.csv", index=False)
    assert cli("fit", tmp_path / "train.csv", "--out", tmp_path / "run", *QUICK).code == 0
    lines = [f"{text}, too\n" + "\n" * (i % 2) for i, text in enumerate(tickets(301)["message"])]
    (tmp_path / "new.csv").write_text("message\n" + "".join(lines))
    words = tmp_path / "run", tmp_path / "new.csv"
    assert in_pieces(*words).out == (whole := cli("predict", *words).out)
    assert len(whole.splitlines()) == 452


@pytest.mark.parametrize(
    ("line", "message"),
    [("tall,clay,1.5,fern", "Row 601, column 'height'"), ('"1,5",clay,"1,5",fern', "Row 601")],
)
def test_a_late_mistake_names_its_row_and_leaves_the_old_output(
    line, message, run, tmp_path, in_pieces
):
    (tmp_path / "rows.csv").write_bytes(saved(plants(599)) + line.encode())
    (out := tmp_path / "out.csv").write_text("old")
    outcome = in_pieces(run, tmp_path / "rows.csv", "--out", out)
    assert (outcome.code, message in outcome.err, out.read_text()) == (2, True, "old")


def test_pieces_that_disagree_are_refused_by_their_cause(run, tmp_path, in_pieces, monkeypatch):
    monkeypatch.setattr(delimited, "_LONGEST_OPEN", 4000)
    first = "height;soil;width\n" + "1.234;séché;2\n" * 300
    for rest, cause in [
        (b"0,5;clay;2\n" * 300, "--decimal"),
        ("1;séché;2\n".encode("cp1252") * 3000, "--encoding"),
        (b'1;"clay;2\n' + b"1;clay;2\n" * 3000, "row 302 opens a quote"),
    ]:
        (tmp_path / "rows.csv").write_bytes(first.encode() + rest)
        assert cause in in_pieces(run, tmp_path / "rows.csv").err


def test_a_piece_whose_vectors_are_all_gaps(tmp_path, in_pieces):
    rows = plants(1200).assign(vector=lambda own: own[["height", "width"]].to_numpy().tolist())
    rows[:120].to_parquet(tmp_path / "train.parquet")
    fit = "fit", tmp_path / "train.parquet", "--target", "kind", "--out", tmp_path / "run"
    assert cli(*fit, *QUICK).code == 0
    rows.assign(vector=rows["vector"].mask(rows.index < 600)).to_parquet(tmp_path / "new.parquet")
    words = tmp_path / "run", tmp_path / "new.parquet"
    assert in_pieces(*words).out == cli("predict", *words).out != ""


def test_memory_does_not_grow_with_the_file(run, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "PIECE_BYTES", 50_000)
    peaks = []
    for copies in 10, 10, 60:  # the first also imports
        pd.concat([plants(600)] * copies).to_csv(tmp_path / "rows.csv", index=False)
        tracemalloc.start()
        assert cli("predict", run, tmp_path / "rows.csv", "--out", tmp_path / "out.csv").code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.5 * peaks[1]
