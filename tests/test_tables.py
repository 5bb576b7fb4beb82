import gzip

import numpy as np
import pandas as pd
import pytest

from nd_automl.tables import Options, read_for_testing, read_for_training
from tests.conftest import plants, tickets

CSV = plants().to_csv(index=False)
HEAD, *LINES = CSV.splitlines()
SEMI = plants().to_csv(index=False, sep=";", decimal=",")


def read(tmp_path, content, name="t.csv", **options):
    if content is not None:
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return read_for_training(str(tmp_path / name), Options(**options))


def assert_is_plants(table):
    assert table.X.assign(y=table.y).to_numpy().tolist() == plants().to_numpy().tolist()


def with_cell(line, column, text):
    cells = [row.split(",") for row in CSV.splitlines()]
    cells[line - 1][column] = text
    return "\n".join(map(",".join, cells))


SAVED = {
    "semicolons": CSV.replace(",", ";"),
    "tabs": CSV.replace(",", "\t"),
    "bom": CSV.encode("utf-8-sig"),
    "utf-16": CSV.encode("utf-16"),
    "windows-1252": CSV.encode("cp1252"),
    "decomposed accents": CSV.replace("é", "e\u0301", 5).replace(" ", "\u00a0", 3),
    "crlf": CSV.replace("\n", "\r\n"),
    "empty rows": "\n" + CSV.replace("\n", "\n\n,,,\n", 5),
    "padded": CSV.replace(",", " , "),
    "quoted": plants().to_csv(index=False, quoting=1),
    "decimal commas": SEMI,
    "quoted decimal commas": plants().to_csv(index=False, decimal=","),
    "no header": "\n".join(LINES),
    "trailing commas": CSV.replace("\n", ",\n"),
    "pandas index": plants().to_csv(),
    "header twice": "\n".join([HEAD, *LINES[:50], HEAD, *LINES[50:]]),
    "runs of spaces": "\n".join(
        "  " + line.replace("tourbe séchée", '"tourbe séchée"').replace(",", "   ")
        for line in LINES
    ),
}


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_is_the_clean_table(how, tmp_path):
    assert_is_plants(read(tmp_path, SAVED[how]))


def test_gzip_parquet_and_excel(tmp_path):
    assert_is_plants(read(tmp_path, gzip.compress(CSV.encode()), "t.csv.gz"))
    plants().to_parquet(tmp_path / "t.parquet")
    assert_is_plants(read(tmp_path, None, "t.parquet"))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"about": ["plants"]}).to_excel(book, sheet_name="Notes")
        plants().to_excel(book, sheet_name="Data", index=False)
    with pytest.raises(ValueError, match=r"--sheet.*Notes.*Data"):
        read(tmp_path, None, "t.xlsx")
    assert_is_plants(read(tmp_path, None, "t.xlsx", sheet="Data"))


@pytest.mark.parametrize("row", ["{0},'{1}',{2},{3}", "{{0 {0}, 1 '{1}', 2 {2}, 3 {3}}}"])
def test_dense_and_sparse_arff(row, tmp_path):
    head = (
        "@relation p\n@attribute height numeric\n@attribute soil {'tourbe séchée',clay}\n"
        "@attribute width real\n@attribute kind {fern,moss,reed,sedge}\n@data\n"
    )
    assert_is_plants(
        read(tmp_path, head + "\n".join(row.format(*r) for r in plants().to_numpy()), "t.arff")
    )


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (
            "\n".join([HEAD, "cm,-,mm,-", *LINES]),
            "Row 2, column 'height'.*--skip-lines 2",
            {"skip_lines": [2]},
        ),
        (
            "\n".join(["400,410,420,kind", *LINES]).replace("410", "clay"),
            "--header or --no-header",
            {"header": True},
        ),
    ],
    ids=["units", "numeric header"],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(content, message, options, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)
    assert_is_plants(read(tmp_path, content, **options))


def test_a_comma_before_three_digits_is_not_guessed(tmp_path):
    content = "x;y\n" + "1,250;a\n2,500;b\n" * 3
    with pytest.raises(ValueError, match="--decimal"):
        read(tmp_path, content)
    assert [read(tmp_path, content, decimal=mark).X["x"].iloc[0] for mark in ",."] == [1.25, 1250]


def test_dates_are_read_only_where_their_order_is_known(tmp_path):
    content = "day,y\n" + "01/02/2024,a\n03/04/2024,b\n" * 3
    with pytest.raises(ValueError, match="--date-format"):
        read(tmp_path, content)
    assert read(tmp_path, content, date_format="%d/%m/%Y").X["day"].iloc[0].month == 2


@pytest.mark.parametrize("marker", ["?", "n/a", "#DIV/0!", ""])
def test_a_gap_in_a_number_column_is_missing_and_counted(marker, tmp_path):
    table = read(tmp_path, with_cell(5, 0, marker))
    assert np.isnan(table.X["height"].iloc[3])
    assert "Missing values: height (1)." in table.notes


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (with_cell(5, 2, "tall"), "Row 5, column 'width': 'tall'"),
        (with_cell(5, 2, "1,2"), "row 5 has 5 cells"),
        (with_cell(5, 3, '"moss') + "\n", "row 5 opens a quote"),
        (with_cell(1, 2, "height"), "more than one column 'height'"),
        (plants().assign(width=lambda t: t["width"].astype(str) + "%").to_csv(index=False), "unit"),
        (plants()[["kind", "height"]].to_csv(index=False), "looks continuous"),
        ("x,y\n" + "".join(f"{i % 7},{i}\n" for i in range(50_000)), "50,000 distinct"),
        ("", "no rows"),
        (with_cell(5, 3, '"').replace("reed\n", '"\n', 2), "opens a quote"),
        (
            plants()
            .assign(width=lambda t: ["<LOD" if i % 5 < 3 else w for i, w in enumerate(t["width"])])
            .to_csv(index=False),
            "'<LOD' is not a number",
        ),
    ],
    ids=range(10),
)
def test_a_faulty_file_is_refused_with_its_place(content, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, content)


def test_rows_with_no_label_are_counted_but_na_is_a_label(tmp_path):
    table = read(tmp_path, with_cell(5, 3, "").replace("fern", "NA").replace("moss", "None"))
    assert (len(table.y), set(table.y)) == (119, {"NA", "None", "reed", "sedge"})
    assert "Rows left out for having no label: 1." in table.notes


@pytest.mark.parametrize(
    "values", [range(100, 460, 3), [f"P-{i}" for i in range(120)], [1, 1, None, *range(4, 121)]]
)
def test_an_identifier_in_a_sorted_file_is_left_out(values, tmp_path):
    frame = plants().sort_values("kind")
    frame.insert(0, "sample", values)
    table = read(tmp_path, frame.to_csv(index=False))
    assert "sample" not in table.X
    assert any("'sample'" in note and "identifier" in note for note in table.notes)
    assert "sample" in read(tmp_path, None, keep=["sample"]).X


def test_a_cell_may_span_lines(tmp_path):
    assert read(tmp_path, with_cell(5, 1, '"wet\nclay"')).X["soil"].iloc[3] == "wet\nclay"


def test_numeric_labels_lose_only_real_gaps_and_respellings(tmp_path):
    def classes(*labels):
        return set(read(tmp_path, plants(labels=labels).to_csv(index=False)).y)

    assert classes("none", "1", "2") == {"none", "1", "2"}
    assert classes("NA", "1", "1.0", "2") == {"1", "2"}


def test_a_later_file_is_not_read_by_the_training_files_decimal_mark(tmp_path):
    training = read(tmp_path, SEMI.replace("fern", "True"))
    (tmp_path / "new.csv").write_text("height,soil,width,kind\n1.131,clay,2,TRUE\n")
    with pytest.raises(ValueError, match="--decimal"):
        read_for_testing(str(tmp_path / "new.csv"), training, Options())
    test = read_for_testing(str(tmp_path / "new.csv"), training, Options(decimal="."))
    assert (test.X["height"].tolist(), test.y.tolist()) == ([1.131], ["True"])


def test_the_groups_are_never_the_default_target(tmp_path):
    table = read(
        tmp_path, plants().assign(site=np.arange(120) % 6).to_csv(index=False), groups="site"
    )
    assert (table.schema.target, len(set(table.groups))) == ("kind", 6)


def test_columns_can_be_dropped_or_made_categories(tmp_path):
    table = read(tmp_path, CSV, target="soil", drop=["width"], categorical=["kind"])
    assert table.schema.kinds == {"height": "number", "kind": "category"}


def test_free_text_is_used_and_an_option_overrides_the_guess(tmp_path):
    frame = tickets().assign(serial=[f"SN-{i}" for i in range(200)], tone=["a bit", "very"] * 100)
    table = read(tmp_path, frame.to_csv(index=False), target="queue")
    assert table.schema.kinds == {"message": "text", "age": "number", "tone": "category"}
    assert any("'serial': an identifier" in note for note in table.notes)
    told = read(tmp_path, None, target="queue", text=["tone", "serial"], categorical=["message"])
    assert told.schema.column_kinds == {"message": "category", "serial": "text", "tone": "text"}


def test_prose_may_be_long_and_hold_quotes_commas_and_line_breaks(tmp_path):
    frame = tickets()[["message", "queue"]]
    frame.loc[:3, "message"] = [
        "'tis late, isn't it",
        "Hi, all\nbye",
        'a "b"\nc',
        "long " * 40_000 + "end",
    ]
    assert read(tmp_path, frame.to_csv(index=False)).X["message"].tolist() == [*frame["message"]]


@pytest.mark.parametrize(
    "saving", [{}, {"sep": ";", "decimal": ","}, {"na_rep": "NA", "quoting": 2}]
)
def test_thousands_of_columns_are_read_as_pandas_wrote_them(saving, tmp_path):
    numbers = np.random.default_rng(0).normal(size=(30, 2000)).round(4)
    numbers[3, ::7] = np.nan
    frame = pd.DataFrame(numbers).add_prefix("x").assign(y=list("abc") * 10)
    np.testing.assert_array_equal(read(tmp_path, frame.to_csv(index=False, **saving)).X, numbers)


def test_an_embedding_in_parquet_becomes_number_columns(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(120, 3))
    plants().assign(vector=list(vectors)).to_parquet(tmp_path / "t.parquet")
    table = read(tmp_path, None, "t.parquet", target="kind")
    np.testing.assert_array_equal(table.X[["vector[0]", "vector[1]", "vector[2]"]], vectors)


@pytest.mark.parametrize("cell", ["Hello,\nmy card", "a|b|c|d|e"])
def test_marks_within_prose_are_not_taken_for_the_files_own(cell, tmp_path):
    frame = tickets()[["message", "queue"]].rename(columns={"message": "bug id description"})
    frame.iloc[: 1 if "," in cell else 100, 0] += cell
    assert read(tmp_path, frame.to_csv(index=False)).X.iloc[:, 0].tolist() == [*frame.iloc[:, 0]]
