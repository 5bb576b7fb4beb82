"""The tables of docs/benchmark-serving.md."""

import pandas as pd

from benchmarks.publish.common import markdown, results

TIMES = {
    "predict_ms_per_1000": "First call, on the test rows, scaled to 1,000",
    "batch_ms": "1,000 rows",
    "one_row_ms": "One row",
}


def against_flaml() -> dict[str, str]:
    runs = results("automl").query("seconds == 60").set_index(["system", "dataset"])[[*TIMES]]
    ours, flaml = runs.loc["blend"].align(runs.loc["flaml"])
    table = pd.DataFrame({
        "Ours, ms": ours.median(),
        "FLAML, ms": flaml.median(),
        "Ratio of the medians": ours.median() / flaml.median(),
        "Median ratio": (ours / flaml).median(),
        "We are quicker on": (ours < flaml).sum().astype(str) + f" of {len(ours)}",
    })  # fmt: skip
    return {"latency": markdown(table.rename(TIMES), 2)}


def tables() -> dict[str, str]:
    parts = dict(tuple(results("serving").groupby("part")))
    row, many, solver, stream = (parts[name] for name in ("row", "many", "solver", "stream"))
    search = parts["search"].set_index("name")
    free, held = search[search["limit"].isna()], search[search["limit"].notna()]

    def whole(column: pd.Series) -> pd.Series:
        return column.map("{:,.0f}".format)

    def pair(ours: pd.Series, other: pd.Series, digits: int) -> pd.Series:
        return ours.map(f"{{:.{digits}f}} / ".format) + other.map(f"{{:.{digits}f}}".format)

    made = {
        "one row": pd.DataFrame({
            "Classes": whole(row["classes"]),
            "Ours, ms": row["ours"],
            "Pipeline, ms": row["flat"],
            "Ratio": (row["ours"] / row["flat"]).map("{:.2f}".format),
        }).set_axis(row["name"] + ", " + row["form"]),
        "many classes": pd.DataFrame({
            "Classes": whole(many["classes"]),
            "Accuracy, ours / flat": pair(many["ours_accuracy"], many["flat_accuracy"], 3),
            "ms for 1,000 rows": pair(many["ours_ms"], many["flat_ms"], 1),
            "Times as fast": (many["flat_ms"] / many["ours_ms"]).map("{:.1f}".format),
            "Against the flat model cut to our accuracy": (
                (many["cut_ms"] / many["ours_ms"]).map("{:.1f}".format, na_action="ignore")
            ),
        }).set_axis(many["learner"] + ", " + many["name"].str.split().str[0]),
        "solver": pd.DataFrame({
            "Seconds, ours / theirs": pair(solver["ours_seconds"], solver["liblinear_seconds"], 1),
            "Accuracy": pair(solver["ours_accuracy"], solver["liblinear_accuracy"], 3),
        }).set_axis(solver["name"].tolist()),
        "limit": pd.DataFrame({
            "No limit: ms (estimate)": _timed(free),
            "Log-loss": free["log_loss"],
            "1 ms: ms (estimate)": _timed(held),
            "Its log-loss": held["log_loss"],
        }).loc[free.index].rename_axis(None),
        "onnx": pd.DataFrame({
            "Rows within 0.001": whole(free["onnx_close"]) + " of " + whole(free["rows"]),
            "One row, ms: ONNX / Python": pair(free["onnx_one_row_ms"], free["one_row_ms"], 2),
            "File, MB: ONNX / ours": pair(free["onnx_megabytes"], free["megabytes"], 1),
        }).rename_axis(None),
        "stream": pd.DataFrame({
            "File, MB": whole(stream["file_megabytes"]),
            "Peak memory, MB": whole(stream["peak_megabytes"]),
            "Seconds": whole(stream["seconds"]),
        }).set_axis(whole(stream["rows"]).rename("Rows")),
    }  # fmt: skip
    return {name: markdown(table) for name, table in made.items()}


def _timed(runs: pd.DataFrame) -> pd.Series:
    text = runs["one_row_ms"].map("{:.2f}".format) + runs["estimate_ms"].map(" ({:.2f})".format)
    if "refused" in runs:
        fastest = runs["refused"].astype(str).str.extract(r"took ([\d.]+)")[0]
        text = text.mask(fastest.notna(), "refused: " + fastest)
    return text
